"""Microsoft SQL Server 2016 and later. Not run on one.

Names in parentheses are pages of Microsoft's Transact-SQL reference.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from oni_shared.schema import Table
from oni_shared.types import ColumnType, Family, Unit
from oni_sinks.dialects import storage as stored
from oni_sinks.dialects.base import PARAM, CatalogQueries, Dialect, TableName
from oni_sinks.dialects.floats import finite, finite_single
from oni_sinks.dialects.storage import Converter, MisfitError, Storage

_TABLE = "OBJECT_ID(QUOTENAME(?) + '.' + QUOTENAME(?))"
EXACT_COLLATION = "COLLATE Latin1_General_100_BIN2"
# No documented condition picks one of several equal rows, so this asks for TOP (1).
_JUST_ONE = "/* one of equals */ "
# In characters. An index key has 900 bytes if clustered, else 1,700 (CREATE INDEX).
_LONGEST_CLUSTERED_KEY, _LONGEST_KEY = 450, 850
_WIDE = replace(stored.TEXT, counts_in="utf-16-le")


class Mssql(Dialect):
    name = "mssql"
    catalog = CatalogQueries(
        default_schema="SELECT SCHEMA_NAME()",
        # An alias type holds what its system type does. Type 189 is rowversion.
        columns=f"""
            SELECT c.name,
              CONCAT(t.name,
                CASE
                  WHEN t.name IN ('decimal', 'numeric')
                    THEN CONCAT('(', c.[precision], ',', c.scale, ')')
                  WHEN t.name IN ('datetime2', 'datetimeoffset', 'time')
                    THEN CONCAT('(', c.scale, ')')
                  WHEN c.max_length = -1 THEN '(max)'
                  WHEN t.name IN ('nchar', 'nvarchar') THEN CONCAT('(', c.max_length / 2, ')')
                  WHEN t.name IN ('char', 'varchar', 'binary', 'varbinary')
                    THEN CONCAT('(', c.max_length, ')')
                END,
                ' collate ' + c.collation_name COLLATE DATABASE_DEFAULT,
                CASE WHEN t.name IN ('char', 'varchar', 'text') THEN CONCAT(
                  ' in cp', CAST(COLLATIONPROPERTY(c.collation_name, 'CodePage') AS INT))
                END),
              CAST(c.is_identity AS INT),
              CASE WHEN c.is_computed = 1 OR c.system_type_id = 189
                OR c.generated_always_type > 0 THEN 1 ELSE 0 END
            FROM sys.columns AS c
            LEFT JOIN sys.types AS t ON t.user_type_id = c.system_type_id
            WHERE c.object_id = {_TABLE} ORDER BY c.column_id""",
        unique_keys=f"""
            SELECT i.name, COL_NAME(k.object_id, k.column_id) FROM sys.indexes AS i
            JOIN sys.index_columns AS k ON k.object_id = i.object_id AND k.index_id = i.index_id
            WHERE i.object_id = {_TABLE} AND i.is_unique = 1 AND i.has_filter = 0
              AND i.is_disabled = 0 AND k.key_ordinal > 0""",
        foreign_keys="""
            SELECT k.name, OBJECT_SCHEMA_NAME(k.parent_object_id), OBJECT_NAME(k.parent_object_id),
              OBJECT_SCHEMA_NAME(k.referenced_object_id), OBJECT_NAME(k.referenced_object_id),
              REPLACE(k.delete_referential_action_desc, '_', ' '),
              REPLACE(k.update_referential_action_desc, '_', ' '),
              COL_NAME(c.referenced_object_id, c.referenced_column_id),
              COL_NAME(c.parent_object_id, c.parent_column_id)
            FROM sys.foreign_keys AS k
            JOIN sys.foreign_key_columns AS c ON c.constraint_object_id = k.object_id
            WHERE k.is_disabled = 0""",
        unsafe_storage=f"""
            SELECT durability_desc FROM sys.tables WHERE object_id = {_TABLE} AND durability = 1""",
        # A temporal table's history sees each change too.
        triggers=f"""
            SELECT 1 FROM sys.tables AS t WHERE t.object_id = {_TABLE} AND (t.temporal_type = 2
              OR EXISTS (SELECT 1 FROM sys.triggers AS g
                WHERE g.parent_id = t.object_id AND g.is_disabled = 0))""",
        attributes=f"""
            SELECT collation_name, 1 - CAST(is_nullable AS INT), '', '' FROM sys.columns
            WHERE object_id = {_TABLE} AND name = ?""",
    )

    quotes = ("[", "]")
    types = {
        **Dialect.types,
        "float64": "FLOAT(53)",
        # No numeric type spans its range.
        "floating decimal": "VARCHAR(170)",
        "boolean": "BIT",
        "timestamp": "DATETIME2({scale})",
        "text": "NVARCHAR({length})",
        "large text": "NVARCHAR(MAX)",
        "binary": "VARBINARY(MAX)",
    }
    longest_text = 4000
    storages = {
        **stored.STANDARD_TYPES,
        **dict.fromkeys(("datetime2", "datetimeoffset"), stored.TIMESTAMP),
        "nvarchar": _WIDE,
        "ntext": _WIDE,
        "nchar": replace(_WIDE, padded=True),
        "binary": replace(stored.BINARY, padded=True),
        "image": stored.BINARY,
        "bit": stored.BOOLEAN,
        # Unsigned: the server refuses what is outside 0 to 255.
        "tinyint": replace(stored.INTEGER, precision=16),
        "money": replace(stored.DECIMAL, precision=19, scale=4),
        "smallmoney": replace(stored.DECIMAL, precision=10, scale=4),
        # It counts in 1/300 s, so only hundredths are exact (datetime).
        "datetime": replace(stored.TIMESTAMP, scale=2),
        "smalldatetime": replace(stored.TIMESTAMP, scale=0, last=Unit.MINUTE),
        # Here that is rowversion.
        "timestamp": stored.UNKNOWN,
    }

    literals = {
        **Dialect.literals,
        "true": "1",
        "false": "0",
        "date": "CAST('{date}' AS DATE)",
        # Only the T form is immune to DATEFORMAT (SET DATEFORMAT).
        "timestamp": "CAST('{date}T{time}' AS DATETIME2)",
        "time": "CAST('{time}' AS TIME)",
        "binary": "0x{hex}",
        "mdy": "DATEFROMPARTS({year}, {month}, {day})",
        "today": "CAST(GETDATE() AS DATE)",
        "current": "SYSDATETIME()",
    }
    alterations = {
        "add": "ALTER TABLE {table} ADD {column} {type}",
        "drop": Dialect.alterations["drop"],
        "retype": "ALTER TABLE {table} ALTER COLUMN {column} {type}{collation}{null}",
        "allow null": "ALTER TABLE {table} ALTER COLUMN {column} {type}{collation} NULL",
        "require": "ALTER TABLE {table} ALTER COLUMN {column} {type}{collation} NOT NULL",
        **{
            name: Dialect.alterations[name] for name in ("add primary key", "add key", "drop table")
        },
        **dict.fromkeys(
            ("drop primary key", "drop key"), "ALTER TABLE {table} DROP CONSTRAINT {index}"
        ),
    }

    # Without ANSI_WARNINGS the server cuts a long value in silence (SET ANSI_WARNINGS).
    session = (
        "SET ANSI_WARNINGS ON",
        "SET ANSI_NULLS ON",
        "SET ANSI_PADDING ON",
        "SET ANSI_NULL_DFLT_ON ON",
        "SET CONCAT_NULL_YIELDS_NULL ON",
        "SET QUOTED_IDENTIFIER ON",
        "SET ARITHABORT ON",
        "SET NOCOUNT OFF",
        "SET XACT_ABORT OFF",
        "SET TEXTSIZE 2147483647",
    )
    # FreeTDS opens the next transaction as it ends one, but not after the server has ended it.
    # Option 2 is IMPLICIT_TRANSACTIONS, which Microsoft's driver uses instead.
    begin = ("IF @@TRANCOUNT = 0 AND (@@OPTIONS & 2) = 0 BEGIN TRANSACTION",)
    savepoint = "SAVE TRANSACTION {}"
    rollback_to = "ROLLBACK TRANSACTION {}"
    release = ""
    # XACT_ABORT is on within a trigger, so its THROW ends the transaction (SET XACT_ABORT).
    transaction_state = "SELECT CASE WHEN @@TRANCOUNT = 0 THEN 0 ELSE XACT_STATE() END"
    truncate = "TRUNCATE TABLE {}"
    first_row = "SELECT TOP (1) 1 FROM {table} WHERE {where}"
    just_one = _JUST_ONE + "{where}"

    def column_types(self, table: Table) -> dict[str, str]:
        types = super().column_types(table)
        for name in {*table.key, *table.primary_key}:
            if (type_ := table.types[name]).family is Family.TEXT:
                types[name] = f"NVARCHAR({min(type_.length, _LONGEST_KEY)}) {EXACT_COLLATION}"
        return types

    def create_table(
        self, name: TableName, table: Table, chosen: Mapping[str, str] | None = None
    ) -> str:
        statement = super().create_table(name, table, chosen)
        # No other key column is wider than nine characters.
        width = sum(max(table.types[column].length, 9) for column in table.primary_key)
        if width > _LONGEST_CLUSTERED_KEY:
            return statement.replace("\n  PRIMARY KEY (", "\n  PRIMARY KEY NONCLUSTERED (")
        return statement

    def storage(self, spelling: str) -> Storage:
        storage = super().storage(spelling)
        if storage.family is not Family.TEXT:
            return storage
        if storage.counts_in and storage.length:
            storage = replace(storage, length=storage.length * 2)
        if code_page := re.search(r" in (cp\d+)$", spelling):
            storage = replace(storage, encoding=code_page[1], counts_in=code_page[1])
        return replace(storage, folds=" collate " in spelling.lower() and "_BIN" not in spelling)

    def adapter(self, source: ColumnType, storage: Storage) -> Converter | None:
        if storage.family is Family.FLOAT:
            return finite_single if storage.precision == 32 else finite
        if storage.family is Family.DATETIME and storage.first is Unit.YEAR:
            return _whole_minute if storage.last is Unit.MINUTE else _iso_timestamp
        return None

    def string_literal(self, text: str) -> str:
        # A backslash before a line break vanishes from a literal (Backslash (Line Continuation)).
        pieces = re.split(r"(\0)|(?<=\\)(?=\r?\n)", text)
        spelled = [
            "NCHAR(0)" if piece == "\0" else "N" + Dialect.string_literal(self, piece)
            for piece in pieces
            if piece is not None
        ]
        if len(spelled) == 1:
            return spelled[0]
        # Unless one operand is MAX, + cuts its result at 8,000 bytes (String Concatenation).
        return f"(CAST({spelled[0]} AS NVARCHAR(MAX)) + {' + '.join(spelled[1:])})"

    def exactly_equals(self, column: str, storage: Storage) -> str | None:
        if storage.family is not Family.TEXT:
            return self.matching([column])
        # = ignores trailing blanks under every collation, unless something follows them.
        end = "" if storage.padded else " + N'.'"
        return (
            f"CAST({self.quote(column)} AS NVARCHAR(MAX)){end} = ({PARAM}{end}) {EXACT_COLLATION}"
        )

    def update(self, table: TableName, columns: Sequence[str], where: str) -> str:
        return _limited(super().update(table, columns, where), where)

    def delete(self, table: TableName, where: str) -> str:
        return _limited(super().delete(table, where), where)


def _limited(statement: str, where: str) -> str:
    return statement.replace(" ", " TOP (1) ", 1) if where.startswith(_JUST_ONE) else statement


def _iso_timestamp(text: str) -> str:
    """The old datetime type refuses a fourth digit of fraction, even a zero."""
    whole, _, fraction = text.replace(" ", "T").partition(".")
    return f"{whole}.{fraction.rstrip('0')}".rstrip(".")


def _whole_minute(text: str) -> str:
    if text[17:19] != "00":
        raise MisfitError("would round the seconds")
    return _iso_timestamp(text)
