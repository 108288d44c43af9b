"""IBM's driver reads the stand-in's CDC stream, and judges our read and our parser by it."""

import random
from contextlib import closing
from datetime import date
from itertools import product

import pytest

from oni_producer.cdc.assembly import Assembler
from oni_producer.cdc.buffer import BufferPool
from oni_producer.cdc.changes import ChangeDecoder
from oni_producer.model.catalog import CatalogTable
from oni_producer.model.position import Position
from oni_producer.model.selection import select_tables
from oni_shared.config.source import SourceConfig
from oni_shared.informix.login import Login
from oni_shared.informix.opening import connect
from oni_shared.informix.sqlhosts import Endpoint
from tests.judge import ibm
from tests.producer.cdc.reading import transactions
from tests.standin import Standin
from tests.standin.large_objects import LargeObjects
from tests.support import cdc_records as records
from tests.support.canonical import canonical
from tests.support.random_values import DATETIME_TYPES, random_value
from tests.support.records import events_in

READ_BYTES = 333
# IBM's record parser knows no INTERVAL, and no DATETIME that starts at FRACTION.
MIXED_TYPES = (
    "varchar(20,0)", "smallint", "integer", "bigint", "int8", "float", "smallfloat", "date",
    "boolean", "char(7)", "lvarchar(300)", "money(10,2)", "nchar(4)", "nvarchar(9,0)",
    *(spelling for spelling in DATETIME_TYPES if not spelling.startswith("datetime fraction")),
)  # fmt: skip
DECIMAL_TYPES = (
    *(f"decimal({p},{s})" for p in range(1, 33) for s in range(min(p, 3) + 1)),
    *(f"decimal({p})" for p in range(1, 33)),
)
TABLES = {
    name: {"id": "integer"} | {f"c{n}": spelling for n, spelling in enumerate(types)}
    for name, types in {"mixed": MIXED_TYPES, "decimals": DECIMAL_TYPES, "narrow": ()}.items()
}


@pytest.fixture
def server():
    with Standin() as server:
        yield server


@pytest.fixture
def read_requests(monkeypatch):
    """The descriptor, size and chunk size of each read that the stand-in receives."""
    requests, answer = [], LargeObjects._read

    def note_and_answer(self, *request):
        requests.append(request)
        return answer(self, *request)

    monkeypatch.setattr(LargeObjects, "_read", note_and_answer)
    return requests


def connected(server, database=None):
    endpoints = [Endpoint(server.name, "127.0.0.1", server.port)]
    login = Login("source", server.database, server.name, endpoints, server.user, server.password)
    return closing(connect(login, database))


def call(connection, function, *values):
    marks = ",".join("?" * len(values))
    [(result,)] = connection.query(f"EXECUTE FUNCTION informix.{function}({marks})", values)
    assert result >= 0, function
    return result


def cdc_name(server, table):
    return f"{server.database}:{server.user}.{table}"


def bound_value(rng, spelling):
    value = random_value(rng, spelling)
    if isinstance(value, str) and spelling == "date":
        return date.fromisoformat(value)
    return value.encode("latin-1", "ignore").decode("latin-1") if isinstance(value, str) else value


def write_history(server):
    """Log every kind of change, and return the position before the first."""
    rng = random.Random(5)
    with connected(server) as source, connected(server, "syscdcv1") as cdc:
        for table, columns in TABLES.items():
            source.execute(f"CREATE TABLE {table} ({', '.join(map(' '.join, columns.items()))})")
            call(cdc, "cdc_set_fullrowlogging", cdc_name(server, table), 1)
        start = server.position()
        for table, key in product(("mixed", "decimals"), range(30)):
            values = [key, *(bound_value(rng, t) for t in list(TABLES[table].values())[1:])]
            source.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(values))})", values)
        for statement in (
            *("UPDATE mixed SET id = id + 100 WHERE id < 5", "DELETE FROM mixed WHERE id < 10"),
            *("BEGIN WORK", "INSERT INTO narrow VALUES (1)", "ROLLBACK WORK"),
            *("BEGIN WORK", "INSERT INTO narrow VALUES (2)", "SAVEPOINT s"),
            *("INSERT INTO narrow VALUES (3)", "ROLLBACK TO SAVEPOINT s", "COMMIT WORK"),
            *("TRUNCATE narrow", "INSERT INTO narrow VALUES (4)"),
        ):
            source.execute(statement)
    return start


def read_with_ours(server, start):
    """The session's id, and the stream up to the history's last commit."""
    with connected(server, "syscdcv1") as cdc:
        session = call(cdc, "cdc_opensess", server.name, 0, 1, 100, 1, 1)
        for number, (table, columns) in enumerate(TABLES.items(), 1):
            names = ",".join(columns)
            call(cdc, "cdc_startcapture", session, 0, cdc_name(server, table), names, number)
        call(cdc, "cdc_activatesess", session, start)
        stream, reader = b"", cdc.reader_of(session, READ_BYTES)
        while not is_complete(stream):
            stream += reader.read(60)
        call(cdc, "cdc_closesess", session)
    return session, stream


def is_complete(stream):
    kinds = [kind for kind, _ in records.split(stream) if kind != records.TIMEOUT]
    return records.TRUNCATE in kinds and kinds[-2:] == [records.INSERT, records.COMMTX]


def read_with_ibms(server, start, last_commit):
    """The session's id, and each record's bytes with its fields as IBM's classes parse them."""
    url = (
        f"jdbc:informix-sqli://127.0.0.1:{server.port}/syscdcv1:INFORMIXSERVER={server.name};"
        f"user={server.user};password={server.password}"
    )
    tables = [f"{cdc_name(server, name)}\t{','.join(TABLES[name])}" for name in TABLES]
    (session,), *lines = ibm.run(
        "Stream", url, server.name, start, READ_BYTES, last_commit, lines=tables
    )
    parsed = [(bytes.fromhex(raw), dict(f.split("=") for f in fields)) for raw, *fields in lines]
    return int(session), [record for record in parsed if record[1]["type"] != "TIMEOUT"]


def ibms_transactions(parsed):
    """Each committed transaction's header fields, and its rows as (table, kind, values)."""
    begins, rows = {}, {}
    for fields in parsed:
        kind, txid, lsn = fields["type"], int(fields["txid"]), int(fields["lsn"])
        if kind == "BEGIN":
            begins[txid], rows[txid] = (lsn, int(fields["time"]), int(fields["user"])), []
        elif kind == "DISCARD":
            rows[txid] = [row for row in rows[txid] if int(row["lsn"]) < lsn]
        elif kind == "COMMIT":
            header = (txid, *begins[txid], lsn, int(fields["time"]))
            yield header, [ibms_row(row) for row in rows[txid]]
        elif kind not in ("METADATA", "ROLLBACK"):
            rows[txid].append(fields)


def ibms_row(fields):
    table = list(TABLES)[int(fields["table"]) - 1]
    row = {
        name[1:]: None if digits == "NULL" else bytes.fromhex(digits).decode()
        for name, digits in fields.items()
        if name.startswith(".")
    }
    return table, fields["type"], meanings(table, row)


def meanings(table, row):
    def meaning(spelling, value):
        # IBM's parser reads a NULL BOOLEAN as false. Bytes recorded from a server settle that one.
        return value in (True, "true") if spelling == "boolean" else canonical(spelling, value)

    return {name: meaning(TABLES[table][name], value) for name, value in row.items()}


def our_transactions(stream, start):
    catalog = [
        CatalogTable(
            id=number,
            owner="informix",
            name=table,
            columns=[{"name": name, "type": spelling} for name, spelling in columns.items()],
        )
        for number, (table, columns) in enumerate(TABLES.items(), 1)
    ]
    decoder = ChangeDecoder(catalog, select_tables(catalog, SourceConfig().tables), "latin-1")
    assembler = Assembler(decoder, BufferPool(2**20, None), Position(start, 0), live=True)
    for tx in transactions(events_in(assembler.feed(stream))):
        header = (tx.txid, tx.begin_lsn, tx.started, tx.uid, tx.commit_lsn, tx.committed)
        yield header, [row for change in tx.changes for row in our_rows(change)]


def our_rows(change):
    table, kind = change.table.name, change.op.name
    if kind == "UPDATE":
        images = {"BEFORE_UPDATE": change.before, "AFTER_UPDATE": change.after}
    else:
        images = {kind: change.before or change.after or {}}
    return [(table, kind, meanings(table, row)) for kind, row in images.items()]


def test_ibms_driver_asks_alike_gets_the_same_bytes_and_finds_the_same_changes(
    server, read_requests
):
    start = write_history(server)
    our_session, stream = read_with_ours(server, start)
    ours = [record for record in records.split(stream) if record[0] != records.TIMEOUT]
    our_reads = len(read_requests)
    session, theirs = read_with_ibms(server, start, records.lsn_of(*ours[-1]))

    assert min(our_session, session) > 0xFFFF
    assert set(read_requests[:our_reads]) == {(our_session & 0xFFFF, READ_BYTES, 32000)}
    assert set(read_requests[our_reads:]) == {(session & 0xFFFF, READ_BYTES, 32000)}

    assert [raw for raw, _ in theirs] == [raw for _, raw in ours]
    assert {fields["type"] for _, fields in theirs} == {
        *("METADATA", "BEGIN", "COMMIT", "ROLLBACK", "DISCARD", "TRUNCATE"),
        *("INSERT", "DELETE", "BEFORE_UPDATE", "AFTER_UPDATE"),
    }
    expected = list(ibms_transactions(fields for _, fields in theirs))
    assert list(our_transactions(stream, start)) == expected
