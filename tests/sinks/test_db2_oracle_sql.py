"""Neither engine runs here. H2's compatibility modes and sqlfluff judge what they understand."""

import re
from dataclasses import replace

import pytest
from click.testing import CliRunner
from sqlfluff.core import Linter

from oni_shared.schema import Column, Table
from oni_shared.types import parse_type
from oni_sinks.dialects import dialect_named
from oni_sinks.dialects.base import PARAM, TableName
from oni_sinks.dialects.storage import MisfitError
from oni_sinks.dialects.values import converter
from oni_sinks.rewrite.spelling import Speller
from oni_sinks.state import checkpoint, fillers, registry
from oni_tools.ddl.cli import ddl
from tests.support.h2 import Refusal, run_in_h2
from tests.support.statements import statements_of

DB2, ORACLE = dialect_named("db2"), dialect_named("oracle")
both = pytest.mark.parametrize("dialect", [DB2, ORACLE], ids=["db2", "oracle"])
FRACTION = "datetime year to fraction(5)"
# These rest on the vendor's manual alone.
UNJUDGED = {
    "db2": {"session 1", "session 2", "savepoint", "rollback to"},
    "oracle": {"begin 1", "literal float32", "literal float64"},
}
NUMBERS = ("-99999999999999.99", "0.01")
# Each value, then the text that H2 prints for it if that differs.
VALUES = {
    "integer": [(-2147483647, "-2147483647")],
    "bigint": ["9223372036854775807"],
    "smallfloat": [(0.1, "0.1")],
    "float": [(1.7976931348623157e308, "1.7976931348623157E308")],
    "money(16,2)": NUMBERS,
    "decimal(32,10)": ["-1234567890123456789012.3456789012"],
    FRACTION: ["0001-01-01 00:00:00.00001", "9999-12-31 23:59:59.99999"],
    "datetime hour to fraction(3)": ["23:59:59.999"],
    "varchar(40)": ["it's \\ ? :1 é 日本 😀", "a", "A", "a ", "2026-04-01 09:15:30"],
}
OWN_VALUES = {
    "db2": {
        "boolean": [(True, "TRUE"), (False, "FALSE")],
        "date": ["0001-01-01", "9999-12-31"],
        "varchar(9)": ["", " "],
        "interval day(9) to second": ["-3 02:19:23"],
        "lvarchar(32000)": ["é" * 16000],
    },
    "oracle": {
        "boolean": [(True, "1"), (False, "0")],
        "date": [("9999-12-31", "9999-12-31 00:00:00")],
        "char(3)": [("", " ")],
        "varchar(9)": ["a\0b"],
        "interval hour(9) to minute": [("-25:01", "INTERVAL '-1 01:01:00' DAY TO SECOND")],
        "interval month(9) to month": [("-18", "INTERVAL '-1-6' YEAR TO MONTH")],
    },
}
SOURCE = """
create table customer (id serial primary key, code char(3) not null unique, born date);
create table order (n serial8, customer int references customer on delete cascade,
  code char(3) references customer (code), story lvarchar(9000), ok boolean);
create index by_story on order (story);
create index newest on order (customer desc, n);
"""


def for_h2(statement):
    """H2's words for the two things of Db2's that nearly every statement has."""
    statement = statement.replace(", CODEUNITS32)", ")").replace("CODEUNITS32", "CHARACTERS")
    return statement.replace("RID_BIT()", "_ROWID_")


def run(dialect, steps):
    return run_in_h2(dialect.name, [(for_h2(text), values) for text, values in steps])


def is_refused(answer):
    return any(isinstance(value, Refusal) for value in answer)


def parses(dialect, statement):
    text = statement.replace("?", ":p" if dialect is ORACLE else "NULL")
    return not Linter(dialect=dialect.name).parse_string(text + "\n").violations


@both
def test_h2_runs_or_sqlfluff_parses_each_statement(dialect):
    statements = statements_of(dialect, "public")
    # So that only the key, which comes first, needs a value.
    statements["create"] = statements["create"].replace(" NOT NULL,\n  PRIMARY", ",\n  PRIMARY")
    steps = [(text, [None] * text.count("?")) for text in statements.values()]
    steps[list(statements).index("insert")][1][0] = 1
    answers = dict(zip(statements, run(dialect, steps), strict=True))
    assert (answers["create"], answers["insert"]) == ([0], [1])
    refused = {name for name, answer in answers.items() if is_refused(answer)}
    unjudged = {name for name in refused if not parses(dialect, statements[name])}
    assert unjudged == UNJUDGED[dialect.name]
    assert not parses(dialect, "DELETE FROM t WHERE a = = 1")


def round_trips(dialect):
    """(Statement, values, answer): each value is stored twice, read, and found once at a time."""
    for number, (spelling, values) in enumerate((VALUES | OWN_VALUES[dialect.name]).items()):
        type_, name = parse_type(spelling), TableName("", f"T{number}")
        storage = dialect.storage(dialect.column_type(type_))
        convert, spell = converter(dialect, type_, storage), Speller(dialect, type_, storage)
        pairs = [value if isinstance(value, tuple) else (value, value) for value in values]
        bound = [convert(value) if convert else value for value, _ in pairs]
        yield dialect.create_table(name, Table("o", "t", (Column("v", type_),))), [], [0]
        insert = dialect.insert(name, ["V"])
        for (value, _), parameter in zip(pairs, bound, strict=True):
            yield insert, [parameter], [1]
            literal = "" if storage.is_large else spell(value)
            # H2 lacks Oracle's suffixes for floats, and Db2's conversion functions.
            if re.fullmatch(r"|.*\d[fd]|(DATE|DECFLOAT)\(.*", literal):
                yield insert, [parameter], [1]
            else:
                yield insert.replace(PARAM, literal), [], [1]
        where = dialect.exactly_equals("V", storage)
        for (_, shown), parameter in zip(pairs, bound, strict=True):
            found = [parameter] * where.count(PARAM)
            yield f'SELECT "V" FROM {dialect.qualify(name)} WHERE {where}', found, [shown] * 2
            for matched in (1, 1, 0):
                yield dialect.delete(name, dialect.one_of_equals(name, where)), found, [matched]


@both
def test_bound_and_spelled_values_come_back_from_h2(dialect):
    steps = list(round_trips(dialect))
    answers = run(dialect, [step[:2] for step in steps])
    assert [(s[0], a) for s, a in zip(steps, answers, strict=True) if a != s[2]] == []


@both
def test_h2_runs_the_schema_the_cut_over_script_and_the_sinks_own_tables(dialect, tmp_path):
    (path := tmp_path / "shop.sql").write_text(SOURCE)
    arguments = ["--to", dialect.name, str(path)]
    script = "\n".join(
        CliRunner().invoke(ddl, [*more, *arguments]).stdout for more in ([], ["--post-load"])
    )
    assert "(story): no index: it holds a large object" in script
    # H2 has no blocks to catch "it exists already", so it gets what is inside them.
    tables, _, rest = re.sub("(?m)^(--|SET ).*", "", script).partition("\nBEGIN")
    inside = re.findall(r"EXECUTE IMMEDIATE '((?:[^']|'')*)'", rest)
    steps = [*filter(str.strip, tables.split(";")), *(text.replace("''", "'") for text in inside)]
    own = (checkpoint.TABLE, registry.TABLE, fillers.TABLE)
    steps += [dialect.create_table(TableName("", table.name), table) for table in own]
    orphan = """INSERT INTO "ORDER" ("N", "CODE") VALUES (1, 'x')"""
    *answers, (refusal,) = run(dialect, [(text, []) for text in (*steps, orphan)])
    assert list(filter(is_refused, answers)) == []
    assert "Referential integrity" in refusal


def test_db2_keys_fit_an_index_and_are_never_nullable():
    created = DB2.create_table(TableName("", "T"), registry.TABLE)
    assert sum(map(int, re.findall(r"VARCHAR\((\d+) OCTETS\) NOT NULL", created))) == 709
    nullable = Table("o", "t", (Column("k", parse_type("integer")),), configured_key=("k",))
    assert "UNIQUE" not in DB2.create_table(TableName("", "T"), nullable)
    required = replace(nullable, columns=(replace(nullable.columns[0], nullable=False),))
    assert 'UNIQUE ("K")' in DB2.create_table(TableName("", "T"), required)


def test_db2_spells_a_nul_in_hexadecimal_because_chr_would_give_a_blank():
    assert DB2.string_literal("a\0") == "('a' || X'00')"


@pytest.mark.parametrize(
    ("dialect", "source", "column", "value", "bound", "misfit"),
    [
        (DB2, "varchar(9)", "VARCHAR(3 OCTETS) CCSID 1208", "日", "日", "日a"),
        (DB2, "varchar(9)", "VARCHAR(9) CCSID 819", "é", "é", "€"),
        (DB2, "varchar(9)", "VARGRAPHIC(2 CODEUNITS16) CCSID 1200", "日本", "日本", "a😀"),
        (DB2, "decimal(32)", "DECFLOAT(16)", "1.50", "1.5", "1." + "1" * 16),
        (DB2, "float", "DOUBLE", 0.1, 0.1, "NaN"),
        (DB2, "byte", "BINARY(2)", "YWI=", b"ab", "YQ=="),
        (ORACLE, "varchar(9)", "VARCHAR2(3 BYTE) IN AL32UTF8", "日", "日", "日a"),
        (ORACLE, "varchar(9)", "NVARCHAR2(9 CHAR) IN WE8ISO8859P1", "é", "é", "日"),
        (ORACLE, "varchar(9)", "VARCHAR2(9 CHAR) IN AL32UTF8", " ", " ", ""),
        (ORACLE, "char(4)", "CHAR(3 BYTE) IN AL32UTF8", "é", "é ", "éé"),
        (ORACLE, "decimal(32)", "FLOAT(10)", "1234", 1234, "12345"),
        (ORACLE, "byte", "RAW(9)", "YQ==", b"a", ""),
    ],
)
def test_a_column_takes_what_it_holds_exactly(dialect, source, column, value, bound, misfit):
    convert = converter(dialect, parse_type(source), dialect.storage(column))
    assert convert(value) == bound
    with pytest.raises(MisfitError):
        convert(misfit)
