"""Oracle 12.2 and later. No statement here has run on a real one."""

import math
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import AnyStr

from oni_shared.schema import Table
from oni_shared.types import ColumnType, Family, Kind
from oni_sinks.dialects import storage as stored
from oni_sinks.dialects.base import PARAM, CatalogQueries, Dialect
from oni_sinks.dialects.enterprise import Enterprise, LargeText, counted
from oni_sinks.dialects.floats import floating_decimal, stored_float
from oni_sinks.dialects.intervals import standard_interval
from oni_sinks.dialects.storage import Converter, MisfitError, Storage, sort_of

# Oracle, "Datatype Limits". A length in characters does not raise the limit in bytes.
VARCHAR_BYTES = 4000
RAW_BYTES = 2000
_NUMBER_DIGITS = 38
_NUMBER_EXPONENTS = range(-130, 126)

_CHARACTER_SETS = {
    "AL32UTF8": None,
    "UTF8": None,
    "WE8ISO8859P1": "latin-1",
    "WE8ISO8859P15": "iso8859-15",
    "WE8MSWIN1252": "cp1252",
}
_IS_NULL = "would store an empty value as NULL"


class Oracle(Enterprise):
    name = "oracle"
    catalog = CatalogQueries(
        default_schema="SELECT SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA') FROM dual",
        # Bound text passes through the database's character set, even on its way to an NCHAR.
        columns="""
            SELECT c.column_name, c.data_type || CASE
                WHEN c.data_type = 'NUMBER' AND c.data_scale IS NOT NULL
                  THEN '(' || COALESCE(c.data_precision, 38) || ',' || c.data_scale || ')'
                WHEN c.data_type = 'FLOAT' THEN '(' || c.data_precision || ')'
                WHEN c.data_type = 'RAW' THEN '(' || c.data_length || ')'
                WHEN c.char_used = 'B' THEN '(' || c.data_length || ' BYTE)'
                WHEN c.char_used = 'C' THEN '(' || c.char_length || ' CHAR)' END
              || CASE WHEN c.character_set_name IS NOT NULL THEN ' IN ' || n.value END,
              CASE WHEN i.generation_type = 'ALWAYS' THEN 1 ELSE 0 END,
              CASE WHEN c.virtual_column = 'YES' THEN 1 ELSE 0 END
            FROM all_tab_cols c
            JOIN nls_database_parameters n ON n.parameter = 'NLS_CHARACTERSET'
            LEFT JOIN all_tab_identity_cols i ON i.owner = c.owner
              AND i.table_name = c.table_name AND i.column_name = c.column_name
            WHERE c.owner = ? AND c.table_name = ? AND c.user_generated = 'YES'
            ORDER BY c.internal_column_id""",
        # A deferrable key is enforced by an index that is not unique.
        unique_keys="""
            SELECT name, column_name FROM (
              SELECT i.table_owner AS owner, i.table_name, c.column_name,
                i.owner || '.' || i.index_name AS name
              FROM all_indexes i
              JOIN all_ind_columns c ON c.index_owner = i.owner AND c.index_name = i.index_name
              WHERE i.uniqueness = 'UNIQUE'
              UNION ALL
              SELECT k.owner, k.table_name, c.column_name, k.constraint_name AS name
              FROM all_constraints k
              JOIN all_cons_columns c ON c.owner = k.owner AND c.constraint_name = k.constraint_name
              WHERE k.constraint_type IN ('P', 'U') AND k.status = 'ENABLED')
            WHERE owner = ? AND table_name = ?""",
        foreign_keys="""
            SELECT k.constraint_name, c.owner, c.table_name, p.owner, p.table_name,
              k.delete_rule, 'NO ACTION' AS update_rule, p.column_name, c.column_name
            FROM all_constraints k
            JOIN all_cons_columns c ON c.owner = k.owner AND c.constraint_name = k.constraint_name
            JOIN all_cons_columns p ON p.owner = k.r_owner
              AND p.constraint_name = k.r_constraint_name AND p.position = c.position
            WHERE k.constraint_type = 'R' AND k.status = 'ENABLED'""",
        unsafe_storage="""
            SELECT 'temporary' FROM all_tables
            WHERE owner = ? AND table_name = ? AND temporary = 'Y'""",
        triggers="""
            SELECT 1 FROM all_triggers
            WHERE table_owner = ? AND table_name = ? AND status = 'ENABLED'""",
        attributes="""
            SELECT '', CASE WHEN nullable = 'N' THEN 1 ELSE 0 END, '', '' FROM all_tab_cols
            WHERE owner = ? AND table_name = ? AND column_name = ?""",
    )

    holds_empty_text = False
    types = {
        "int16": "NUMBER(5)",
        "int32": "NUMBER(10)",
        "int64": "NUMBER(19)",
        "float32": "BINARY_FLOAT",
        "float64": "BINARY_DOUBLE",
        "decimal": "NUMBER({precision},{scale})",
        "floating decimal": "NUMBER",
        "boolean": "NUMBER(1)",
        "date": "DATE",
        "timestamp": "TIMESTAMP({scale})",
        "time": "VARCHAR2(32)",
        "partial datetime": "VARCHAR2(32)",
        # Oracle, "Interval Expressions": the first field has two digits unless it says more.
        "month interval": "INTERVAL YEAR(9) TO MONTH",
        "day interval": "INTERVAL DAY(9) TO SECOND({scale})",
        "text": "VARCHAR2({length} CHAR)",
        "large text": "CLOB",
        "binary": "BLOB",
    }
    # One byte of the source's is up to three of UTF-8.
    longest_text = VARCHAR_BYTES // 3
    storages = {
        **stored.STANDARD_TYPES,
        **dict.fromkeys(("varchar2", "nvarchar2", "long"), stored.TEXT),
        **dict.fromkeys(("clob", "nclob"), stored.LARGE_TEXT),
        **dict.fromkeys(("raw", "long raw"), stored.BINARY),
        "blob": replace(stored.BINARY, is_large=True),
        "number": stored.DECIMAL,
        "float": stored.DECIMAL,
        "binary_float": stored.SINGLE,
        "binary_double": stored.DOUBLE,
        "date": replace(stored.TIMESTAMP, scale=0),
    }

    literals = {
        **Dialect.literals,
        "true": "1",
        "false": "0",
        # Without its suffix a number is a NUMBER, which ends at 1e126.
        "float32": "{number}f",
        "float64": "{number}d",
        "time": "'{time}'",
        "binary": "HEXTORAW('{hex}')",
        "empty binary": "EMPTY_BLOB()",
        "mdy": "TO_DATE({year} || '-' || {month} || '-' || {day}, 'YYYY-MM-DD')",
        # CURRENT_DATE has a time of day.
        "today": "TRUNC(CURRENT_DATE)",
        "current": "LOCALTIMESTAMP",
    }
    nul_literal = "CHR(0)"
    longest_literal = VARCHAR_BYTES
    # That would be ORA-01451 or ORA-01442.
    restates_nullability = False
    alterations = {
        "add": "ALTER TABLE {table} ADD ({column} {type})",
        "drop": Dialect.alterations["drop"],
        "retype": "ALTER TABLE {table} MODIFY ({column} {type})",
        "allow null": "ALTER TABLE {table} MODIFY ({column} NULL)",
        "require": "ALTER TABLE {table} MODIFY ({column} NOT NULL)",
        "drop key": "ALTER TABLE {table} DROP UNIQUE ({columns})",
        **{
            name: Dialect.alterations[name]
            for name in (
                "rename",
                "add primary key",
                "add key",
                "drop primary key",
                "rename table",
                "drop table",
            )
        },
    }

    # A logon trigger or the client's locale may have set these otherwise.
    session = (
        "ALTER SESSION SET NLS_NUMERIC_CHARACTERS = '.,'",
        "ALTER SESSION SET NLS_CALENDAR = 'GREGORIAN'",
        "ALTER SESSION SET NLS_COMP = 'BINARY'",
    )
    begin = ("SET CONSTRAINTS ALL DEFERRED",)
    check_deferred = ("SET CONSTRAINTS ALL IMMEDIATE", *begin)
    release = ""
    just_one = "({where}) AND ROWNUM = 1"
    just_some = "({where}) AND ROWNUM <= {count:d}"

    def column_types(self, table: Table) -> dict[str, str]:
        """A CLOB cannot be part of a key."""
        return super().column_types(table) | {
            name: self.types["text"].format(length=min(type_.length, VARCHAR_BYTES))
            for name, type_ in table.types.items()
            if name in (*table.key, *table.primary_key) and sort_of(type_) == "text"
        }

    def widened(self, now: str, wanted: str) -> str:
        """No VARCHAR2 can become a CLOB (ORA-22858). The server refuses what then does not fit."""
        if wanted == self.types["large text"] and not self.storage(now).is_large:
            return self.types["text"].format(length=VARCHAR_BYTES)
        return wanted

    def storage(self, spelling: str) -> Storage:
        spelling, _, character_set = spelling.upper().partition(" IN ")
        storage = super().storage(spelling)
        if spelling.startswith("FLOAT"):
            # A NUMBER whose precision is given in bits.
            digits = math.ceil((storage.precision or 126) * math.log10(2))
            return replace(stored.DECIMAL, length=digits)
        if storage.family is not Family.TEXT:
            return storage
        unit = "character" if " CHAR)" in spelling else "byte"
        encoding = _CHARACTER_SETS.get(character_set or "AL32UTF8", "ascii")
        return counted(storage, encoding, "utf-16" if spelling.startswith("N") else unit)

    def adapter(self, source: ColumnType, storage: Storage) -> Converter | None:
        match storage.family:
            case Family.FLOAT:
                return partial(stored_float, storage=storage)
            case Family.DECIMAL if storage.length or source.family is not Family.INTEGER:
                return partial(_number, digits=storage.length or _NUMBER_DIGITS)
            case Family.DATETIME:
                return _moment
            case Family.INTERVAL:
                # As text: the driver gives the fields of a negative timedelta different signs.
                return partial(standard_interval, type_=source)
            case Family.TEXT if storage.is_large:
                return LargeText
            case Family.TEXT:
                return partial(_text, source=source, storage=storage)
            case Family.BINARY if not storage.is_large:
                return _not_empty
        return None

    def string_literal(self, text: str) -> str:
        return super().string_literal(_not_empty(text))

    def interval_literal(self, text: str, type_: ColumnType) -> str:
        fields = self.column_type(type_).removeprefix("INTERVAL ")
        return f"INTERVAL '{standard_interval(text, type_)}' {fields}"

    def exactly_equals(self, column: str, storage: Storage) -> str | None:
        if not storage.is_large:
            return self.matching([column])
        as_large = "TO_CLOB" if storage.family is Family.TEXT else "TO_BLOB"
        return f"DBMS_LOB.COMPARE({self.quote(column)}, {as_large}({PARAM})) = 0"


def _number(value: int | str, digits: int) -> Decimal:
    number = floating_decimal(value, digits)
    if not number.is_finite() or number.adjusted() not in _NUMBER_EXPONENTS:
        raise MisfitError("holds only numbers from 1e-130 to below 1e126")
    return number


def _moment(text: str) -> datetime:
    # Unverified: Oracle's calendar is Julian before these days, and moves them to the 15th.
    if "1582-10-05" <= text < "1582-10-15":
        raise MisfitError("has no days from 5 to 14 October 1582")
    return datetime.fromisoformat(text)


def _text(text: str, source: ColumnType, storage: Storage) -> str:
    if not text and source.kind not in (Kind.CHAR, Kind.NCHAR):
        raise MisfitError(_IS_NULL)
    if not storage.padded:
        return text or " "
    # Unverified: a bound value is compared without padding, so it must bring its own.
    length, codec = storage.length or 1, storage.counts_in
    if codec is None:
        return text.ljust(length)
    return text + " " * ((length - len(text.encode(codec))) // len(" ".encode(codec)))


def _not_empty(value: AnyStr) -> AnyStr:
    if not value:
        raise MisfitError(_IS_NULL)
    return value
