"""What is particular to an Informix target, which changes values without a word if it may."""

from base64 import b64encode
from collections import Counter
from contextlib import closing
from types import SimpleNamespace

import pytest

from oni_shared.config import Config
from oni_shared.errors import ConfigError, OniError
from oni_shared.schema import Column, Table
from oni_shared.types import parse_type
from oni_sinks.dialects.base import PARAM, TableName
from oni_sinks.dialects.informix import Informix
from oni_sinks.dialects.informix_values import SmartObject
from oni_sinks.dialects.storage import MisfitError
from oni_sinks.dialects.values import converter, risks
from oni_sinks.drivers import catalog, make_target
from oni_sinks.drivers.base import Fault, TargetError
from oni_sinks.planning.steps import Verb, Write
from oni_sinks.state import checkpoint, registry
from oni_sinks.state.ledger import Ledger
from oni_sinks.writing.refusals import RefusedChangeError
from oni_sinks.writing.replica import Replica
from oni_sinks.writing.rows import RowWriter
from tests.support.direct import Direct
from tests.support.fixtures import on
from tests.support.informix import ANSI, UNLOGGED
from tests.support.random_values import DATETIME_TYPES, interval_types
from tests.support.targets import TARGETS
from tests.support.verifying import reports
from tests.support.workload import Workload

REFUSED = object()


@pytest.fixture
def sink(direct):
    with closing(make_target("informix", direct.config)) as target:
        target.connect()
        yield target


@pytest.mark.parametrize(
    ("source", "column", "value", "bound"),
    [
        ("varchar(4)", "varchar(4)", "éé", "éé"),
        ("varchar(4)", "varchar(4)", "ééa", REFUSED),
        ("serial", "serial", 0, REFUSED),
        ("integer", "smallint", -32768, REFUSED),
        ("bigint", "bigint", "-2147483648", "-2147483648"),
        ("bigint", "decimal(20,0)", "-2147483648", "-2147483648"),
        ("decimal(9,4)", "decimal(3)", "12.3000", "12.3000"),
        ("decimal(9,4)", "decimal(3)", "12.3400", REFUSED),
        ("float", "decimal(16)", 1e-200, REFUSED),
        ("float", "float", "NaN", REFUSED),
        ("smallfloat", "smallfloat", 0.1, 0.10000000149011612),
        ("datetime year to minute", "datetime year to day", "2026-04-02 00:00", "2026-04-02"),
        ("datetime year to minute", "datetime year to day", "2026-04-02 00:01", REFUSED),
        ("date", "datetime year to month", "2026-04-02", REFUSED),
        ("datetime hour to minute", "datetime hour to fraction(2)", "07:05", "07:05:00.00"),
        ("datetime second to fraction(3)", "datetime second to fraction(1)", "05.120", REFUSED),
        ("datetime month to day", "datetime year to day", "04-02", REFUSED),
        ("interval day to hour", "interval minute(4) to second", "-1 02", "-1560:00"),
        ("interval day to hour", "interval minute(3) to second", "1 02", REFUSED),
        ("interval day to hour", "interval day to day", "1 02", REFUSED),
        ("interval year to month", "interval month(3) to month", "1-06", "18"),
        ("interval year to month", "interval day to second", "1-06", REFUSED),
        ("lvarchar", "text", "é", b"\xc3\xa9"),
        ("byte", "blob", "AA==", SmartObject("FILETOBLOB", b"\0")),
    ],
)
def test_a_value_is_bound_exactly_or_refused(source, column, value, bound):
    def bind():
        return converter(Informix(), parse_type(source), Informix().storage(column))(value)

    if bound is REFUSED:
        with pytest.raises(MisfitError):
            bind()
    else:
        assert bind() == bound


def test_a_created_column_draws_no_warning():
    dialect = Informix()
    others = ("char(9)", "varchar(255)", "text", "serial8", "decimal(9)", "money", "smallfloat")
    for type_ in map(parse_type, (*DATETIME_TYPES, *interval_types("(3)"), *others)):
        assert not risks(type_, dialect.storage(dialect.column_type(type_))), type_


def test_text_is_widened_as_far_as_the_key_and_the_row_allow():
    types = {"k": "char(200)", "n": "serial", "v": "varchar(200)", "l": "lvarchar(20000)"}
    columns = tuple(Column(name, parse_type(type_)) for name, type_ in types.items())
    created = Informix().column_types(Table("o", "t", columns, primary_key=("k",)))
    assert list(created.values()) == ["CHAR(200)", "INTEGER", "LVARCHAR(400)", "LVARCHAR(20000)"]


@on("informix")
def test_large_objects_arrive_whole(sink, target):
    types = {"id": "integer", "t": "text", "y": "byte", "c": "clob", "b": "blob"}
    source = Table("o", "t", tuple(Column(name, parse_type(t)) for name, t in types.items()))
    name = TableName(catalog.default_schema(sink), "t")
    sink.execute(sink.dialect.create_table(name, source))
    layout = catalog.describe(sink, name, catalog.foreign_keys(sink))
    replica = Replica(sink.dialect, source, layout)
    text, content = "日本語\n" * 20_000, bytes(range(256)) * 300
    rows = [(1, text, content, text, content), (2, "", b"", "", b""), (3, *[None] * 4)]
    images = [[b64encode(v).decode() if type(v) is bytes else v for v in row] for row in rows]
    inserts = [(None, dict(zip(types, row, strict=True)), 0) for row in images]
    RowWriter(sink).write(Write(Verb.INSERT, replica, inserts))
    sink.commit()
    assert target.rows(SimpleNamespace(name="t", columns=types)) == Counter(rows)


@on("informix")
def test_a_row_without_a_key_is_told_from_one_with_trailing_blanks(direct):
    table = direct.capture.table("t", {"v": "varchar(9,0)"})
    direct.capture.insert(table, ["a"], ["a  "], ["a "])
    direct.apply()
    with direct.capture.begin() as transaction:
        transaction.delete(table, ["a "])
    direct.apply()
    direct.assert_rows(table, ["a"], ["a  "])


def test_a_latin_1_target_takes_its_own_text_and_names_the_column_of_any_other(
    tmp_path, informix_url, unique_name
):
    with closing(TARGETS["informix"](informix_url, unique_name, "en_US.819")) as target:
        direct = Direct(tmp_path, target)
        table = direct.capture.table("t", {"name": "nvarchar(9,0)"})
        direct.capture.insert(table, ["Müller"])
        direct.apply()
        direct.capture.insert(table, ["日本"])
        with pytest.raises(RefusedChangeError, match=r"column name is nvarchar\(9,0\).*lacks"):
            direct.apply()
        direct.assert_rows(table, ["Müller"])


@pytest.mark.parametrize("mode", ["batched", "statements"])
def test_an_ansi_target_is_written_and_left_with_no_lock(tmp_path, standin, unique_name, mode):
    url = standin.add_user("app", "secret")
    with closing(TARGETS["informix"](url, unique_name, mode=ANSI)) as target:
        direct = Direct(tmp_path, target)
        direct.sink["apply"] = mode
        workload = Workload(direct.capture, 1, holds=target.holds)
        workload.run(200)
        direct.apply(batch=7)
        direct.apply(again_from=0)
        direct.assert_replicated(workload)
        assert not standin.engine.transactions


@on("informix")
@pytest.mark.parametrize(
    ("key", "storage"), [(("id", "day"), "FRAGMENT BY ROUND ROBIN IN one, two"), ((), "")]
)
def test_rows_are_verified_by_key_and_by_rowid_only_without_one(target, key, storage):
    types = {"id": "decimal(5,2)", "day": "date", "t": "text", "b": "blob"}
    columns = tuple(Column(name, parse_type(type_)) for name, type_ in types.items())
    table = Table("informix", "docs", columns, configured_key=key)
    target.query(f"CREATE TABLE docs ({', '.join(map(' '.join, types.items()))}) {storage}")
    rows = []
    for number, day in ((1, "MDY(1, 2, 2003)"), (2, "NULL")):
        insert = f"INSERT INTO docs VALUES ({number}.5, {day}, ?, FILETOBLOB('f', 'client'))"
        target.connection.execute(insert, [b"note"], {"f": bytes([number])})
        content, date = b64encode(bytes([number])).decode(), "2003-01-02" if number == 1 else None
        rows.append({"id": f"{number}.50", "day": date, "t": "note", "b": content})
    source = SimpleNamespace(is_export=True, tables=[table], scan=lambda _: iter(rows))
    config = Config(target={"informix": target.settings})
    assert reports(config, "informix", source)["docs"].agrees
    rows[1]["b"] = rows[0]["b"]
    assert not reports(config, "informix", source)["docs"].agrees


def test_an_unlogged_database_is_refused(tmp_path, informix_url, unique_name):
    with closing(TARGETS["informix"](informix_url, unique_name, mode=UNLOGGED)) as target:
        with pytest.raises(TargetError, match="has no logging") as refusal:
            make_target("informix", Direct(tmp_path, target).config).connect()
        assert refusal.value.fault is Fault.CONFIGURATION


def test_the_source_is_refused_as_its_own_target():
    login = {"database": "books", "host": "127.0.0.1", "user": "u", "password": "p"}
    make_target("informix", Config(source=login, target={"informix": login | {"port": 9089}}))
    with pytest.raises(ConfigError, match="the source's own database"):
        make_target("informix", Config(source=login, target={"informix": login}))


@on("informix")
def test_the_keys_of_the_sinks_own_tables_fit_an_index_and_are_never_cut(sink):
    for table in (checkpoint.TABLE, registry.TABLE):
        ledger = Ledger(sink, table, "g" * 97)
        ledger.ensure()
        columns = catalog.describe(sink, ledger.name, catalog.foreign_keys(sink)).columns
        assert sum((c.storage.length or 4) + 3 for c in columns if c.name in table.key) <= 380
    ledger.insert([{"target_table": "t" * 126}])
    with pytest.raises(OniError, match="at most 126 bytes"):
        ledger.insert([{"target_table": "t" * 127}])


@on("informix")
def test_errors_are_classed_and_no_row_follows_one_that_failed(sink, target):
    def fault(action, *arguments):
        with pytest.raises(TargetError) as failure:
            action(*arguments)
        return failure.value.fault

    target.query("CREATE TABLE t (id INTEGER PRIMARY KEY) LOCK MODE ROW")
    insert = f"INSERT INTO t VALUES ({PARAM})"
    assert fault(sink.execute_many, insert, [[1], [1], [2]]) is Fault.DATA
    assert sink.query("SELECT id FROM t") == [(1,)]
    assert fault(sink.execute, "DELETE FROM missing") is Fault.CONFIGURATION
    sink.commit()
    sink.execute("DELETE FROM t")
    with sink.aside() as other:
        other.execute("SET LOCK MODE TO NOT WAIT")
        assert fault(other.execute, "DELETE FROM t") is Fault.TRANSIENT
    sink._connection.close()
    assert fault(sink.execute, insert, [3]) is Fault.OFFLINE
