"""Db2 for Linux, UNIX and Windows, 11.1 and later. No statement here has run on a real one."""

import math
import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from oni_shared.errors import OniError
from oni_shared.schema import Table
from oni_shared.types import ColumnType, Family
from oni_sinks.dialects import storage as stored
from oni_sinks.dialects.base import PARAM, CatalogQueries, Dialect, TableName
from oni_sinks.dialects.enterprise import Enterprise, LargeText, counted
from oni_sinks.dialects.floats import floating_decimal, stored_float
from oni_sinks.dialects.storage import Converter, MisfitError, Storage, sort_of

# IBM, "SQL limits".
_DECIMAL_DIGITS = 31
_VARCHAR_BYTES = 32672
# Unverified: with the default 4 KiB page, an index key has 1024 bytes, overhead included.
_KEY_BYTES = 960

_CODE_PAGES = {"1208": None, "1200": None, "819": "latin-1", "923": "iso8859-15", "1252": "cp1252"}
_TABLE = "TABSCHEMA = ? AND TABNAME = ?"
# IBM, "Altering tables": after these changes a table takes no writes until it is reorganised.
_REORG = "\nCALL SYSPROC.ADMIN_CMD('REORG TABLE {table}')"


class Db2(Enterprise):
    name = "db2"
    is_unicode = True
    """Only such a database has CODEUNITS32. The driver sets this."""
    catalog = CatalogQueries(
        default_schema="SELECT CURRENT SCHEMA FROM SYSIBM.SYSDUMMY1",
        # IBM, "SYSCAT.COLUMNS catalog view". The LENGTH of a DECFLOAT is in bytes.
        columns=f"""
            SELECT COLNAME, RTRIM(TYPENAME) || CASE
                WHEN TYPENAME = 'DECIMAL'
                  THEN '(' || VARCHAR(LENGTH) || ',' || VARCHAR(SCALE) || ')'
                WHEN TYPENAME = 'DECFLOAT' THEN CASE WHEN LENGTH = 8 THEN '(16)' ELSE '(34)' END
                WHEN TYPENAME = 'TIMESTAMP' THEN '(' || VARCHAR(SCALE) || ')'
                WHEN TYPENAME IN ('BLOB', 'BINARY', 'VARBINARY') THEN '(' || VARCHAR(LENGTH) || ')'
                WHEN CODEPAGE > 0 THEN '(' || VARCHAR(COALESCE(STRINGUNITSLENGTH, LENGTH))
                  || COALESCE(' ' || TYPESTRINGUNITS, '') || ') CCSID ' || VARCHAR(CODEPAGE)
                WHEN TYPENAME IN ('CHARACTER', 'VARCHAR')
                  THEN '(' || VARCHAR(LENGTH) || ') FOR BIT DATA'
                ELSE '' END,
              CASE WHEN IDENTITY = 'Y' AND GENERATED = 'A' THEN 1 ELSE 0 END,
              CASE WHEN IDENTITY = 'N' AND GENERATED = 'A' THEN 1 ELSE 0 END
            FROM SYSCAT.COLUMNS WHERE {_TABLE} ORDER BY COLNO""",
        # An INCLUDE column has the order 'I', and is no part of what is unique.
        unique_keys="""
            SELECT i.IID, c.COLNAME FROM SYSCAT.INDEXES i
            JOIN SYSCAT.INDEXCOLUSE c ON c.INDSCHEMA = i.INDSCHEMA AND c.INDNAME = i.INDNAME
            WHERE i.TABSCHEMA = ? AND i.TABNAME = ?
              AND i.UNIQUERULE IN ('P', 'U') AND c.COLORDER <> 'I'""",
        # No update cascades here.
        foreign_keys="""
            SELECT r.CONSTNAME, RTRIM(r.TABSCHEMA), r.TABNAME, RTRIM(r.REFTABSCHEMA), r.REFTABNAME,
              CASE r.DELETERULE WHEN 'C' THEN 'CASCADE' WHEN 'N' THEN 'SET NULL' END,
              'NO ACTION', p.COLNAME, c.COLNAME
            FROM SYSCAT.REFERENCES r
            JOIN SYSCAT.KEYCOLUSE c ON c.TABSCHEMA = r.TABSCHEMA AND c.TABNAME = r.TABNAME
              AND c.CONSTNAME = r.CONSTNAME
            JOIN SYSCAT.KEYCOLUSE p ON p.TABSCHEMA = r.REFTABSCHEMA AND p.TABNAME = r.REFTABNAME
              AND p.CONSTNAME = r.REFKEYNAME AND p.COLSEQ = c.COLSEQ""",
        triggers=f"SELECT 1 FROM SYSCAT.TRIGGERS WHERE {_TABLE}",
    )

    types = {
        **Dialect.types,
        "float64": "DOUBLE",
        "time": "TIME",
        "text": "VARCHAR({length} CODEUNITS32)",
        "large text": "CLOB(1G OCTETS)",
        "binary": "BLOB(1G)",
    }
    storages = {
        **stored.STANDARD_TYPES,
        **dict.fromkeys(("clob", "dbclob"), stored.LARGE_TEXT),
        "graphic": stored.PADDED_TEXT,
        "vargraphic": stored.TEXT,
        "binary": replace(stored.BINARY, padded=True),
        "blob": replace(stored.BINARY, is_large=True),
        "time": replace(stored.TIME, scale=0),
    }

    literals = {
        **Dialect.literals,
        "date": "DATE('{date}')",
        # IBM, "Datetime strings": dots and a dash, the one form that every release reads.
        "timestamp": "'{date}-{dotted_time}'",
        "time": "TIME('{time}')",
        "binary": "BLOB(X'{hex}')",
        "mdy": "DATE(TIMESTAMP_FORMAT({year} || '-' || {month} || '-' || {day}, 'YYYY-MM-DD'))",
        "today": "CURRENT DATE",
        "current": "CURRENT TIMESTAMP",
    }
    # IBM, "CHR function": CHR(0) is a blank.
    nul_literal = "X'00'"
    # IBM, "SQL limits": the length of a hexadecimal constant, which is the lower limit.
    longest_literal = 16336
    alterations = {
        **Dialect.alterations,
        **{
            name: Dialect.alterations[name] + _REORG
            for name in ("drop", "retype", "allow null", "require")
        },
        "rename table": "RENAME TABLE {table} TO {new_name}",
    }

    # By default a statement waits for a lock for ever.
    session = ("SET CURRENT ISOLATION = CS", "SET CURRENT LOCK TIMEOUT = 60")
    # As IBM's SQLAlchemy dialect spells it.
    savepoint = "SAVEPOINT {} ON ROLLBACK RETAIN CURSORS"
    # IBM, "RID and RID_BIT scalar functions": RID is not unique across partitions.
    just_one = "RID_BIT() = (SELECT RID_BIT() FROM {table} WHERE {where} FETCH FIRST 1 ROWS ONLY)"

    def qualify(self, table: TableName) -> str:
        # The name would end the string that holds a REORG.
        if "'" in str(table):
            raise OniError(
                f"db2 cannot reorganise a table named {str(table)!r}. "
                "Give it a name without an apostrophe in sink.tables.rename."
            )
        return super().qualify(table)

    def column_type(self, type_: ColumnType) -> str:
        sort = sort_of(type_)
        if sort == "decimal" and type_.precision > _DECIMAL_DIGITS:
            return self.types["floating decimal"]
        if sort == "time" and type_.scale:
            return self.types["partial datetime"]
        if sort == "text" and 4 * type_.length > _VARCHAR_BYTES:
            return f"CLOB({4 * type_.length} OCTETS)"
        if sort == "text" and not self.is_unicode:
            return f"VARCHAR({type_.length} OCTETS)"
        return super().column_type(type_)

    def column_types(self, table: Table) -> dict[str, str]:
        """A key too wide at four bytes a character gets the bytes that its index has room for."""
        types = super().column_types(table)
        for key in (table.key, table.primary_key):
            lengths = {n: table.types[n].length for n in key if sort_of(table.types[n]) == "text"}
            if 4 * sum(lengths.values()) > _KEY_BYTES:
                room = max(1, _KEY_BYTES // sum(lengths.values()))
                types |= {name: f"VARCHAR({room * n} OCTETS)" for name, n in lengths.items()}
        return types

    def create_table(
        self, name: TableName, table: Table, chosen: Mapping[str, str] | None = None
    ) -> str:
        # Unverified: UNIQUE on a column that allows NULL is SQL0542N.
        nullable = {c.name for c in table.columns if c.nullable} - set(table.primary_key)
        if nullable & set(table.key):
            chosen = {**self.column_types(table), **(chosen or {})}
            table = replace(table, unique=(), configured_key=())
        return super().create_table(name, table, chosen)

    def storage(self, spelling: str) -> Storage:
        spelling = spelling.upper()
        if spelling.startswith("DECFLOAT"):
            return replace(stored.DECIMAL, length=16 if "16" in spelling else 34)
        storage = super().storage(re.sub(r"(\d+) ?([KMG])\b", _in_full, spelling))
        if "FOR BIT DATA" in spelling:
            return replace(storage, family=Family.BINARY)
        if storage.family is not Family.TEXT:
            return storage
        unit = "utf-16" if re.match("(VAR)?GRAPHIC|DBCLOB", spelling) else "byte"
        code_page = spelling.partition("CCSID ")[2] or "1208"
        encoding = _CODE_PAGES.get(code_page, "ascii")
        return counted(storage, encoding, "character" if "CODEUNITS32" in spelling else unit)

    def adapter(self, source: ColumnType, storage: Storage) -> Converter | None:
        match storage.family:
            case Family.FLOAT:
                return partial(_float, storage=storage)
            case Family.DECIMAL if digits := storage.length:
                return lambda value: str(floating_decimal(value, digits))
            case Family.DECIMAL:
                return str
            case Family.DATETIME if not storage.scale:
                return lambda text: text.partition(".")[0]
            case Family.TEXT if storage.is_large:
                return LargeText
        return None

    def number_literal(self, digits: str) -> str:
        is_long = sum(map(str.isdigit, digits)) > _DECIMAL_DIGITS
        return f"DECFLOAT('{floating_decimal(digits, 34)}')" if is_long else digits

    def exactly_equals(self, column: str, storage: Storage) -> str | None:
        """`=` pads the shorter text with blanks. Unverified: it takes a CLOB below 32 KB."""
        equal = self.matching([column])
        if storage.family is not Family.TEXT or storage.padded:
            return equal
        bound = f"CAST({PARAM} AS VARCHAR({_VARCHAR_BYTES} OCTETS))"
        unit = "CODEUNITS32" if self.is_unicode else "OCTETS"
        lengths = (f"CHARACTER_LENGTH({text}, {unit})" for text in (self.quote(column), bound))
        return f"{equal} AND {' = '.join(lengths)}"


def _in_full(size: re.Match[str]) -> str:
    return str(int(size[1]) << 10 * (1 + "KMG".index(size[2])))


def _float(value: float | str, storage: Storage) -> float:
    # Unverified: Db2's range ends at the least normal number.
    least = 2.0**-126 if storage.precision == 32 else sys.float_info.min
    number = stored_float(value, storage)
    if not math.isfinite(number) or 0 < abs(number) < least:
        raise MisfitError("holds no NaN, infinity or subnormal number")
    return number
