"""Neither engine runs here. These hold their dialects to a parser and to the vendors' manuals."""

import os
import re
from contextlib import closing

import pytest
from sqlfluff.core import Linter

from oni_shared.config.fields import TlsConfig
from oni_shared.config.target import OdbcConfig
from oni_shared.schema import Column, Table
from oni_shared.types import parse_type
from oni_sinks.dialects import dialect_named
from oni_sinks.dialects.base import TableName
from oni_sinks.dialects.storage import MisfitError
from oni_sinks.dialects.values import converter
from oni_sinks.drivers.base import Fault
from oni_sinks.drivers.odbc_dsn import Dsn
from oni_sinks.drivers.odbc_errors import classify
from oni_sinks.state.ledger import _within
from oni_tools.scratch_ledgers import LEDGERS
from oni_tools.verify import proofs
from tests.support.odbc_targets import PrivateDsn
from tests.support.statements import statements_of

MSSQL, INGRES = dialect_named("mssql"), dialect_named("ingres")
FRACTION = "datetime year to fraction(5)"


def parse_errors(statement):
    return Linter(dialect="tsql").parse_string(statement.replace("?", "@p") + "\n").violations


def test_sqlfluff_parses_all_transact_sql():
    statements = {**statements_of(MSSQL), "nul": "SELECT " + MSSQL.string_literal("a\0\\\nb")}
    assert [name for name, text in statements.items() if parse_errors(text)] == []
    assert parse_errors("ALTER TABLE t ADD COLUMN c INT")


def test_only_a_keyless_change_is_limited_to_one_row():
    limited = {name for name, text in statements_of(MSSQL).items() if "TE TOP (1) [" in text}
    assert limited == {"update one of equals"}
    assert statements_of(MSSQL)["delete one of equals"].startswith("DELETE TOP (1) FROM")


def test_a_literal_keeps_a_backslash_before_a_line_break():
    assert MSSQL.string_literal("a'\\\nb") == "(CAST(N'a''\\' AS NVARCHAR(MAX)) + N'\nb')"


def test_a_long_key_is_exact_and_fits_an_index():
    table = Table("o", "t", (Column("k", parse_type("lvarchar(5000)")),), primary_key=("k",))
    statement = MSSQL.create_table(TableName("dbo", "t"), table)
    assert "[k] NVARCHAR(850) COLLATE Latin1_General_100_BIN2 NOT NULL" in statement
    assert "PRIMARY KEY NONCLUSTERED ([k])" in statement


@pytest.mark.parametrize(
    ("dialect", "source", "column", "value", "bound", "misfit"),
    [
        (MSSQL, "varchar(9)", "nvarchar(2) collate X_BIN2", "日本", "日本", "a😀"),
        (MSSQL, "varchar(9)", "varchar(9) collate X_CI_AS in cp1252", "€", "€", "日"),
        (MSSQL, "varchar(9)", "varchar(3) collate X_UTF8 in cp65001", "日", "日", "日a"),
        (MSSQL, "smallfloat", "real", 0.1, 0.10000000149011612, "NaN"),
        (MSSQL, "byte", "binary(2)", "YWI=", b"ab", "YQ=="),
        (
            *(MSSQL, FRACTION, "datetime", "2026-04-01 09:15:30.12000"),
            *("2026-04-01T09:15:30.12", "2026-04-01 09:15:30.12100"),
        ),
        (
            *(MSSQL, FRACTION, "smalldatetime", "2026-04-01 09:10:00.00000"),
            *("2026-04-01T09:10:00", "2026-04-01 09:15:30.00000"),
        ),
        (INGRES, "interval month(9) to month", "interval year to month", "-18", "-1-06", "120000"),
        (
            *(INGRES, "interval hour(9) to minute", "interval day to second(0)"),
            *("-25:01", "-1 01:01:00", "999999999:00"),
        ),
        (INGRES, "integer", "integer2", 32767, 32767, 32768),
    ],
)
def test_a_column_takes_what_it_holds_exactly(dialect, source, column, value, bound, misfit):
    convert = converter(dialect, parse_type(source), dialect.storage(column))
    assert convert(value) == bound
    with pytest.raises(MisfitError):
        convert(misfit)


@pytest.mark.parametrize(
    ("code", "message", "fault"),
    [
        (2627, "Violation of PRIMARY KEY 'pk'. The duplicate key value is (4711).", Fault.DATA),
        (2628, "Data would be truncated in column 'v'. Truncated value: '4711'.", Fault.DATA),
        (245, "Conversion failed when converting the nvarchar value '4711x' to int.", Fault.DATA),
        (1222, "Lock request time out period exceeded.", Fault.TRANSIENT),
        (40613, "Database 'd' is not currently available.", Fault.OFFLINE),
        (229, "The INSERT permission was denied.", Fault.CONFIGURATION),
    ],
)
def test_sql_server_errors_are_classed_by_number(code, message, fault):
    text = f"[42000] [FreeTDS][SQL Server]{message} ({code}) (SQLExecDirectW)"
    error = classify(Exception("42000", text), "mssql")
    assert error.fault is fault
    assert str(error).startswith(message[:20])
    assert "4711" not in str(error)


def test_ingres_gets_no_overriding_clause():
    assert "OVERRIDING" not in statements_of(INGRES)["insert"]


@pytest.mark.parametrize("table", [*LEDGERS, proofs.TABLE], ids=lambda table: table.name)
def test_the_keys_of_our_own_tables_fit_a_b_tree_of_ingres(table):
    created = INGRES.column_types(_within(table, INGRES.longest_key))
    texts = (re.match(r"NVARCHAR\((\d+)", created[name]) for name in table.key)
    assert sum(2 * int(text[1]) + 2 if text else 8 for text in texts) <= 1000


def test_ingress_driver_is_told_the_size_of_a_wide_character(monkeypatch, unique_name):
    monkeypatch.setenv("II_ODBC_WCHAR_SIZE", "")
    monkeypatch.delenv("II_ODBC_WCHAR_SIZE")
    with (
        closing(PrivateDsn(unique_name, Driver="/opt/ingres/lib/libiiodbcdriver.1.so")),
        Dsn(OdbcConfig(dsn=unique_name), TlsConfig()).connection_string(),
    ):
        assert os.environ["II_ODBC_WCHAR_SIZE"] == "2"
