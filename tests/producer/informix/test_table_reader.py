import random
from base64 import b64encode
from contextlib import closing
from itertools import product

import pytest

from oni_producer.informix.database import SourceDatabase
from oni_producer.informix.query_text import comparison
from oni_producer.load.rows import NotNowError
from oni_producer.load.table_reader import TableReader
from oni_producer.model.events import Transaction
from oni_producer.sources.live import InformixSource
from oni_shared.errors import DataError
from oni_shared.informix.errors import InformixError
from oni_shared.schema import Column, Table
from oni_shared.types import parse_type
from oni_tools.verify.sources import ServerRows
from tests.support.large_objects import store
from tests.support.random_values import (
    DATETIME_TYPES,
    PLAIN_TYPES,
    interval_types,
    random_type,
    random_value,
)
from tests.support.records import events_in


@pytest.fixture
def reading(informix):
    """Gives a reader and the selected tables."""
    readers = []

    def start(**source):
        database = SourceDatabase(informix.config(**source))
        readers.append(TableReader(database))
        return readers[-1], *database.selected.values()

    yield start
    for reader in readers:
        reader.close()


def create(informix, name, types, rows, key=""):
    table = Table("", name, tuple(Column(f"c{n}", parse_type(t)) for n, t in enumerate(types)))
    columns = ", ".join(f"c{n} {type_}" for n, type_ in enumerate(types))
    informix.execute(f"CREATE TABLE {name} ({columns}{key and f', UNIQUE ({key})'})")

    def insert():
        for row in rows:
            bound = []
            terms = [comparison(table, f"c{n}", value, bound) for n, value in enumerate(row)]
            values = ", ".join(term.partition(" = ")[2] or "NULL" for term in terms)
            try:
                informix.execute(f"INSERT INTO {name} VALUES ({values})", *bound)
            except InformixError as error:
                if error.code != -268:
                    raise

    return insert


def chunked(reader, table, most_rows):
    rows, token = [], ""
    while token is not None:
        chunk, token = reader.chunk(table, token, most_rows)
        assert len(chunk) <= most_rows
        rows += chunk
    return rows


@pytest.mark.parametrize("informix", ["en_US.utf8"], indirect=True)
def test_images_of_every_type_are_those_of_the_stream(informix, reading):
    rng = random.Random(7)
    texts = ["char(9)", "nchar(9)", "varchar(9,0)", "nvarchar(9,0)", "lvarchar(9)"]
    types = [*PLAIN_TYPES, *DATETIME_TYPES, *interval_types("(9)"), *interval_types("(2)")]
    types += [random_type(rng) for _ in range(100)]
    types = [type_ for type_ in types if "serial" not in type_]
    rows = [[random_value(rng, type_) for type_ in types] for _ in range(15)]
    awkward = [[text] * len(texts) for text in ("a\0", "\0a", "a\0 ", "a\0b", "", " ", None)]
    inserts = create(informix, "t", types, rows), create(informix, "u", texts, awkward)
    with closing(InformixSource(SourceDatabase(informix.config()))) as source:
        position, streamed = source.first_position(0), []
        for insert in inserts:
            insert()
        with closing(events_in(source.read(position))) as events:
            while len(streamed) < len(rows) + len(awkward):
                if isinstance(event := next(events), Transaction):
                    streamed += [change.after for change in event.changes]
    with closing(ServerRows(informix.config(), 0)) as reader:
        assert repr([row for t in reader.tables for row in reader.scan(t)]) == repr(streamed)
    assert set(streamed[len(rows)].values()) == {"a\0"}


@pytest.mark.parametrize("informix", ["en_US.utf8"], indirect=True)
def test_chunks_of_any_key_give_each_row_once(informix, reading):
    rng = random.Random(3)
    keys = [[type_] for type_ in PLAIN_TYPES] + [["boolean", "boolean", "integer"]]
    keys += [[random_type(rng) for _ in range(rng.randint(1, 3))] for _ in range(25)]
    keys = [types for types in keys if "serial" not in str(types)]
    for number, types in enumerate(keys):
        choices = [[None, *(random_value(rng, t, nulls=0) for _ in range(3))] for t in types]
        rows = list(product(*choices))
        rows = rng.sample(rows, min(len(rows), 16))
        create(informix, f"t{number}", types, rows, ", ".join(f"c{n}" for n in range(len(types))))()
    reader, *tables = reading()
    for table in tables:
        whole, token = reader.chunk(table, "", 1000)
        assert (len(whole), token) == (
            *informix.query(f"SELECT COUNT(*) FROM {table.name}")[0],
            None,
        )
        assert chunked(reader, table, 1) == chunked(reader, table, 3) == whole, table
        assert sorted(map(repr, reader.by_keys(table, whole[1:] * 2))) == sorted(
            map(repr, whole[1:])
        )


@pytest.mark.parametrize("twins", [("b", "b"), ("b", "b "), (None, None)])
def test_a_key_that_is_not_unique_is_refused_wherever_a_chunk_ends(informix, reading, twins):
    create(informix, "t", ["varchar(5,0)"], [[value] for value in ("a", *twins, "c")])()
    reader, table = reading(tables=[{"name": "t", "key": ["c0"]}])
    for most_rows in (1, 2, 3, 9):
        with pytest.raises(DataError, match=r"several rows have the same \(c0\)"):
            chunked(reader, table, most_rows)


def test_large_objects_come_with_their_rows_and_shorten_a_chunk(informix, reading):
    informix.execute("CREATE TABLE t (id INT PRIMARY KEY, photo BLOB, n INT)")
    photo = random.Random(1).randbytes(500_000)
    for number in range(4):
        informix.execute("INSERT INTO t (id) VALUES (?)", number)
    for number in range(3):
        store(informix, "t", "photo", photo, f"id = {number}")
    reader, table = reading()
    assert len(reader.chunk(table, "", 100).rows) == 2
    photos = [*[b64encode(photo).decode()] * 3, None]
    expected = [{"id": n, "photo": photo, "n": None} for n, photo in enumerate(photos)]
    with closing(ServerRows(informix.config(), 0)) as server:
        assert list(server.scan(table)) == expected
    assert reader.by_keys(table, [{"id": 2}, {"id": 9}]) == [expected[2]]


def test_a_scan_fetches_as_it_goes_and_survives_other_calls(private_informix, standin):
    create(private_informix, "d", ["integer"], [[n] for n in range(60)])()
    private_informix.execute("CREATE TABLE t (n INT, s CHAR(100))")
    private_informix.execute("INSERT INTO t SELECT a.c0, 'x' FROM d a, d b")
    with closing(ServerRows(private_informix.config(), 0)) as reader:
        digits, table = reader.tables
        rows = reader.scan(table)
        assert next(rows)["s"] == "x"
        assert reader.by_keys(digits, [{"c0": 5}]) == [{"c0": 5}]
        standin.drop_connections()
        with pytest.raises(NotNowError):
            list(rows)
        assert sum(1 for _ in reader.scan(table)) == 3600


def test_a_locked_row_is_for_later_and_text_in_another_code_set_is_named(informix, reading):
    create(informix, "t", ["varchar(5,0)"], [["é"]], "c0")()
    reader, table = reading(encoding="utf-8")
    with pytest.raises(DataError, match=r"informix\.t, column c0.*source\.encoding"):
        reader.chunk(table, "", 5)

    informix.connect(autocommit=False).execute("DELETE FROM t")
    with pytest.raises(NotNowError, match="locked"):
        reader.chunk(table, "", 5)
