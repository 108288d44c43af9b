"""MySQL 8.0.17 and later, on InnoDB."""

import re
from collections.abc import Collection
from dataclasses import replace
from decimal import Decimal
from typing import ClassVar

from oni_shared.schema import Table
from oni_shared.types import ColumnType, Family, Unit
from oni_sinks.dialects import storage as stored
from oni_sinks.dialects.base import (
    OWN_KEY,
    PARAM,
    Ask,
    Attributes,
    CatalogQueries,
    Dialect,
    TableName,
)
from oni_sinks.dialects.floats import finite, finite_single
from oni_sinks.dialects.mysql_columns import attributes_in
from oni_sinks.dialects.mysql_widths import KEPT_IN_PAGE, spilled_columns, telling_columns
from oni_sinks.dialects.storage import Converter, Storage

PADDING_COLLATION = "utf8mb4_bin"
"""It compares as Informix does: by characters, but without trailing blanks."""
_TABLE = "table_schema = ? AND table_name = ?"
_ESCAPES = str.maketrans({"'": "''", "\\": "\\\\", "\0": "\\0", "\r": "\\r", "\x1a": "\\Z"})
_MEMBERS = re.compile(r"(enum|set)\((.*)\)", re.IGNORECASE | re.DOTALL)
_MEMBER = re.compile(r"'((?:[^']|'')*)'")
_SIZES = {"tiny": 2**8 - 1, "": 2**16 - 1, "medium": 2**24 - 1, "long": None}
_INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}

# The server itself refuses a character that a set not listed here lacks.
_CODECS = {
    "ascii": "ascii", "latin1": "cp1252", "latin2": "iso8859-2", "latin5": "iso8859-9",
    "latin7": "iso8859-13", "greek": "iso8859-7", "hebrew": "iso8859-8", "tis620": "tis-620",
    "koi8r": "koi8-r", "koi8u": "koi8-u", "sjis": "shift_jis", "ujis": "euc_jp", "euckr": "euc_kr",
    "big5": "big5", "gb2312": "gb2312", "gbk": "gbk",
    **{f"cp{page}": f"cp{page}" for page in (850, 852, 866, 932, 1250, 1251, 1256, 1257)},
}  # fmt: skip
_WIDE_CODECS = {
    **dict.fromkeys(("ucs2", "utf16", "utf16le"), "utf-16-be"),
    "utf32": "utf-32-be",
    "gb18030": "gb18030",
}


def types_in(collation: str) -> dict[str, str]:
    return {
        **Dialect.types,
        "float32": "FLOAT",
        "float64": "DOUBLE",
        "floating decimal": "DECIMAL(65,30)",
        # TIMESTAMP ends in 2038, and moves with the time zone.
        "timestamp": "DATETIME({scale})",
        **dict.fromkeys(
            ("partial datetime", "month interval", "day interval"), "VARCHAR(32) COLLATE ascii_bin"
        ),
        "text": f"VARCHAR({{length}}) COLLATE {collation}",
        "large text": f"LONGTEXT COLLATE {collation}",
        "binary": "LONGBLOB",
    }


def table_options_in(collation: str) -> str:
    return f"ENGINE=InnoDB ROW_FORMAT=DYNAMIC DEFAULT CHARSET=utf8mb4 COLLATE={collation}"


class Mysql(Dialect):
    name = "mysql"
    catalog = CatalogQueries(
        default_schema="SELECT DATABASE()",
        # AUTO_INCREMENT takes a given value like any other column, so it counts as no identity.
        columns=f"""
            SELECT column_name, CONCAT_WS(' COLLATE ', column_type, collation_name),
              0, COALESCE(generation_expression, '') <> '' OR column_name = '{OWN_KEY}'
            FROM information_schema.columns WHERE {_TABLE} ORDER BY ordinal_position""",
        # An indexed expression has no name, and so matches no column of the source.
        unique_keys=f"""
            SELECT index_name, COALESCE(column_name, '') FROM information_schema.statistics
            WHERE {_TABLE} AND non_unique = 0""",
        foreign_keys="""
            SELECT k.constraint_name, k.table_schema, k.table_name, k.referenced_table_schema,
              k.referenced_table_name, r.delete_rule, r.update_rule, k.referenced_column_name,
              k.column_name
            FROM information_schema.key_column_usage k
            LEFT JOIN information_schema.referential_constraints r
              ON r.constraint_schema = k.constraint_schema AND r.table_name = k.table_name
              AND r.constraint_name = k.constraint_name
            WHERE k.referenced_table_name IS NOT NULL AND k.table_schema NOT IN
              ('information_schema', 'mysql', 'performance_schema', 'sys')""",
        triggers="""
            SELECT 1 FROM information_schema.triggers
            WHERE event_object_schema = ? AND event_object_table = ?""",
        unsafe_storage=f"""
            SELECT CONCAT('stored in ', engine) FROM information_schema.tables
            WHERE {_TABLE} AND engine IN
              (SELECT engine FROM information_schema.engines WHERE transactions = 'NO')""",
    )

    quotes = ("`", "`")
    longest_name = 64
    counts_name_bytes = False
    transactional_ddl = False
    safe_storage = "Move it to an engine with transactions, such as InnoDB"
    nulls_are_distinct = True
    exact_collation: ClassVar[str] = "utf8mb4_0900_bin"
    """Unlike utf8mb4_bin, it also minds trailing blanks."""
    largest_scale: ClassVar[int] = 30
    off_page: ClassVar[int] = KEPT_IN_PAGE
    """The bytes of its page that CREATE TABLE reckons for a large object."""
    longest_kept: ClassVar[int] = 40
    """It reckons so for any column of more bytes than this, too."""
    types = types_in(exact_collation)
    table_options = table_options_in(exact_collation)
    demands_key = "SELECT @@sql_require_primary_key"
    storages = {
        **stored.STANDARD_TYPES,
        **{name: replace(stored.INTEGER, precision=bits) for name, bits in _INTEGER_BITS.items()},
        # The server refuses a negative number, and names the column.
        **{
            f"{name} unsigned": replace(stored.INTEGER, precision=bits + 1)
            for name, bits in _INTEGER_BITS.items()
        },
        **{f"{size}text": replace(stored.TEXT, length=n) for size, n in _SIZES.items()},
        **{f"{size}blob": replace(stored.BINARY, length=n) for size, n in _SIZES.items()},
        **dict.fromkeys(("datetime", "timestamp"), replace(stored.TIMESTAMP, scale=0)),
        "time": replace(stored.TIME, scale=0),
        "float": stored.SINGLE,
        # It reads 1 to 99 as years near 2000.
        "year": replace(stored.INTEGER, choices=tuple(map(str, (0, *range(1901, 2156))))),
        "binary": replace(stored.BINARY, padded=True),
    }

    literals = {
        **Dialect.literals,
        "float32": "CAST({number} AS FLOAT)",
        "date": "'{date}'",
        "timestamp": "'{date} {time}'",
        "time": "'{time}'",
        "mdy": "STR_TO_DATE(CONCAT({year},'-',{month},'-',{day}),'%Y-%m-%d')",
    }
    alterations = {
        **Dialect.alterations,
        "retype": "ALTER TABLE {table} MODIFY COLUMN {column} {type}{collation}{null}{clauses}",
        "allow null": "ALTER TABLE {table} MODIFY COLUMN {column} {type}{collation} NULL{clauses}",
        "require": "ALTER TABLE {table} MODIFY COLUMN {column} {type}{collation} NOT NULL{clauses}",
        **dict.fromkeys(("drop primary key", "drop key"), "ALTER TABLE {table} DROP INDEX {index}"),
        "rename table": "RENAME TABLE {table} TO {new_table}",
    }

    session = (
        "SET NAMES utf8mb4",
        "SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', "
        "time_zone = '+00:00', lc_messages = 'en_US', sql_safe_updates = 0, sql_auto_is_null = 0",
        "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
    )
    suspend_foreign_keys = ("SET foreign_key_checks = 0", "SET foreign_key_checks = 1")
    loses_idle_cascades = True  # MySQL 9.6 does.
    # A rollback does not undo the suspension.
    begin = ("SET foreign_key_checks = 1",)
    first_row = "SELECT 1 FROM {table} WHERE {where} LIMIT 1"
    just_one = "{where} LIMIT 1"
    just_some = "{where} LIMIT {count:d}"

    def column_type(self, type_: ColumnType) -> str:
        if type_.family is Family.DECIMAL and (type_.scale or 0) > self.largest_scale:
            type_ = replace(type_, scale=self.largest_scale)
        return super().column_type(type_)

    def column_types(self, table: Table) -> dict[str, str]:
        spilled = dict.fromkeys(self._spilled(table), self.types["large text"])
        return super().column_types(table) | spilled

    def _spilled(self, table: Table) -> set[str]:
        return spilled_columns(table, super().column_types(table), self.off_page)

    def with_own_key(self, create_table: str) -> str:
        columns, end, options = create_table.rpartition("\n) ")
        key = f"{OWN_KEY} BIGINT UNSIGNED NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY"
        return f"{columns},\n  {key}{end}{options}"

    def finding_index(self, table: Table, chosen: Collection[str]) -> str | None:
        """Without it, each change to a table with no key would scan the table."""
        columns = [
            name for name in telling_columns(table, self._spilled(table)) if name not in chosen
        ]
        return f"KEY ({self.folded_list(columns)})" if columns else None

    def attributes(self, ask: Ask, table: TableName, column: str, new_type: str) -> Attributes:
        """The catalog's views omit a column's check, and garble its default."""
        [(type_, collation)] = ask(
            "SELECT column_type, collation_name FROM information_schema.columns "
            f"WHERE {_TABLE} AND column_name = ?".replace("?", PARAM),
            (*table, column),
        )
        created = ask(f"SHOW CREATE TABLE {self.qualify(table)}", ())[0][1]
        clauses = created.partition(f"\n  {self.quote(column)} {type_}")[2].partition("\n")[0]
        found = attributes_in(clauses.removesuffix(","), self.storage(new_type))
        return found._replace(collation=collation or "")

    def storage(self, spelling: str) -> Storage:
        if listed := _MEMBERS.match(spelling):
            # It would take another case, a member's number, or for a SET another order.
            members = (text.replace("''", "'") for text in _MEMBER.findall(listed[2]))
            is_set = listed[1].lower() == "set"
            return replace(stored.TEXT, choices=tuple(members), combines_choices=is_set)
        type_, _, collation = spelling.lower().partition(" collate ")
        storage = super().storage(type_)
        if storage.family is not Family.TEXT or not collation:
            return storage
        charset = collation.partition("_")[0]
        encoding = _CODECS.get(charset)
        bytes_of = encoding or _WIDE_CODECS.get(charset, "utf-8")
        return replace(
            storage,
            encoding=encoding,
            counts_in=bytes_of if storage.length and "text" in type_ else None,
            folds=collation == PADDING_COLLATION or not collation.endswith("_bin"),
        )

    def adapter(self, source: ColumnType, storage: Storage) -> Converter | None:
        if storage.family is Family.DECIMAL:
            # The server may compare a quoted number as a double.
            return Decimal
        if storage.family is Family.FLOAT:
            return finite_single if storage.precision == 32 else finite
        if storage.family is Family.DATETIME and storage.first is Unit.HOUR:
            return lambda text: _with_scale(text, storage.scale or 0)
        return None

    def string_literal(self, text: str) -> str:
        return f"'{text.translate(_ESCAPES)}'"

    def exactly_equals(self, column: str, storage: Storage) -> str:
        equals = self.matching([column])
        if storage.family is not Family.TEXT:
            return equals
        # The first comparison can use an index.
        exact = f"CONVERT({self.quote(column)} USING utf8mb4) COLLATE {self.exact_collation}"
        return f"{equals} AND {exact} = {PARAM}"


def _with_scale(time: str, scale: int) -> str:
    """In a join, MySQL compares a TIME with a given one as text."""
    whole, _, fraction = time.partition(".")
    return f"{whole}.{fraction.ljust(scale, '0')[:scale]}".rstrip(".")
