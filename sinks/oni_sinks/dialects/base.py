"""The standard's way of doing everything. A dialect overrides where its engine differs."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from oni_shared.errors import OniError
from oni_shared.schema import Table
from oni_shared.types import ColumnType, Family
from oni_sinks.dialects.storage import (
    STANDARD_TYPES,
    Converter,
    MisfitError,
    Storage,
    parse_storage,
    sort_of,
)

PARAM = "\0"
"""Stands for a bound value until a driver puts its own mark there. No name can hold it."""
OWN_KEY = "oni_row"
"""The hidden primary key of a table that has none, on a server that demands one."""


class TableName(NamedTuple):
    schema: str
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"


@dataclass(frozen=True)
class CatalogQueries:
    """Each but the first two binds a schema and a table name, at its two question marks."""

    default_schema: str
    foreign_keys: str
    """A row for each column of each enforced foreign key in the database.

    Its name; the child's schema and name; the parent's; the rules for a delete and an update, in
    the standard's words; the parent's column; the child's.
    """
    columns: str
    """In order: name, type, is an identity, is computed. No rows if there is no such table.

    The type is whatever text the dialect's `storage` reads, so it may name a collation too.
    """
    unique_keys: str
    """Index name, column name."""
    triggers: str
    """A row for each trigger, or the like, that sees this table's changes."""
    deferrable_keys: str = ""
    """As `unique_keys`, where suspending foreign keys silences their check too."""
    unsafe_storage: str = ""
    """What sort of table it is, if that does not roll back or does not outlast a crash."""
    hiding_policy: str = ""
    """The statement that would show this user the rows that a policy may now hide."""
    attributes: str = ""
    """A column's `Attributes`. It binds the column's name too."""


class Attributes(NamedTuple):
    """What a column has beside its type, and would lose if a new type did not restate it."""

    collation: str = ""
    """As SQL spells its name."""
    is_required: bool = False
    clauses: str = ""
    """The others, such as the default, each after a blank."""
    at_stake: str = ""
    """What cannot be restated, in words."""


Ask = Callable[[str, Sequence[Any]], list[Sequence[Any]]]


class Dialect:
    name: ClassVar[str]
    catalog: ClassVar[CatalogQueries]

    quotes: ClassVar[tuple[str, str]] = ('"', '"')
    longest_name: ClassVar[int] = 128
    counts_name_bytes: ClassVar[bool] = True
    """That limit is in bytes of UTF-8, not in characters."""
    longest_key: ClassVar[int] = 0
    """In bytes of text, where an index cannot hold the keys of the sink's own tables; else 0."""
    ignores_name_case: ClassVar[bool] = False
    """Even in a quoted name."""
    transactional_ddl: ClassVar[bool] = True
    safe_storage: ClassVar[str] = "Make it an ordinary, logged table"
    """The remedy for what `unsafe_storage` finds."""
    nulls_are_distinct: ClassVar[bool] = False
    """A unique key takes any number of rows that have a NULL in it."""
    holds_nul: ClassVar[bool] = True
    """Text may hold the character U+0000."""
    null_object: ClassVar[object] = None
    """What the driver is given for NULL in a large object's column."""
    holds_empty_text: ClassVar[bool] = True
    """False where an empty VARCHAR is NULL."""

    types: ClassVar[Mapping[str, str]] = {
        "int16": "SMALLINT",
        "int32": "INTEGER",
        "int64": "BIGINT",
        "float32": "REAL",
        "float64": "DOUBLE PRECISION",
        "decimal": "DECIMAL({precision},{scale})",
        "floating decimal": "DECFLOAT(34)",
        "boolean": "BOOLEAN",
        "date": "DATE",
        "timestamp": "TIMESTAMP({scale})",
        "time": "TIME({scale})",
        "partial datetime": "VARCHAR(32)",
        "month interval": "VARCHAR(32)",
        "day interval": "VARCHAR(32)",
        "text": "VARCHAR({length})",
        "large text": "CLOB",
        "binary": "BLOB",
    }
    """The column to create for each sort of source type: see `sort_of`."""
    longest_text: ClassVar[int] = 0
    """A source column that is longer gets "large text"; 0 if none does."""
    storages: ClassVar[Mapping[str, Storage]] = STANDARD_TYPES

    table_options: ClassVar[str] = ""
    demands_key: ClassVar[str] = ""
    """Asks whether the server refuses a table without a primary key."""

    literals: ClassVar[Mapping[str, str]] = {
        "true": "TRUE",
        "false": "FALSE",
        "float32": "CAST({number} AS REAL)",
        "float64": "{number}",
        "date": "DATE '{date}'",
        "timestamp": "TIMESTAMP '{date} {time}'",
        "time": "TIME '{time}'",
        "binary": "X'{hex}'",
        "mdy": "CAST({year} || '-' || {month} || '-' || {day} AS DATE)",
        "today": "CURRENT_DATE",
        "current": "CURRENT_TIMESTAMP",
    }
    """A float's `number` has an exponent. An entry that is left out cannot be spelled."""
    longest_literal: ClassVar[int | None] = None
    """In bytes of its SQL text."""
    exact_floats: ClassVar[bool] = True
    """A float literal is read as the nearest double."""
    infers_strings: ClassVar[bool] = False
    """A bare string serves for a BOOLEAN, a date or a time, whatever the session's settings."""
    alterations: ClassVar[Mapping[str, str]] = {
        "add": "ALTER TABLE {table} ADD COLUMN {column} {type}",
        "drop": "ALTER TABLE {table} DROP COLUMN {column}",
        "retype": "ALTER TABLE {table} ALTER COLUMN {column} SET DATA TYPE {type}",
        "allow null": "ALTER TABLE {table} ALTER COLUMN {column} DROP NOT NULL",
        "rename": "ALTER TABLE {table} RENAME COLUMN {column} TO {new_name}",
        "require": "ALTER TABLE {table} ALTER COLUMN {column} SET NOT NULL",
        "add primary key": "ALTER TABLE {table} ADD PRIMARY KEY ({columns})",
        "add key": "ALTER TABLE {table} ADD UNIQUE ({columns})",
        "drop primary key": "ALTER TABLE {table} DROP PRIMARY KEY",
        "rename table": "ALTER TABLE {table} RENAME TO {new_name}",
        "drop table": "DROP TABLE {table}",
    }
    """Each may hold several statements, one a line.

    "retype", "allow null" and "require" may use the column's `Attributes`: {collation} (a clause or
    nothing), {null} (" NOT NULL" or nothing) and {clauses}.
    "drop key" and "drop primary key" may use {index}, {qualified_index} and {columns}.
    """
    restates_nullability: ClassVar[bool] = True
    """It takes "allow null" and "require" for a column that is so already."""

    session: ClassVar[tuple[str, ...]] = ()
    """Statements that set up a new connection."""
    begin: ClassVar[tuple[str, ...]] = ()
    """Statements that open a transaction, where the driver does not."""
    check_deferred: ClassVar[tuple[str, ...]] = ()
    """Statements that check now what would fail at COMMIT, so that its record can be named."""
    savepoint: ClassVar[str] = "SAVEPOINT {}"
    rollback_to: ClassVar[str] = "ROLLBACK TO SAVEPOINT {}"
    release: ClassVar[str] = "RELEASE SAVEPOINT {}"
    transaction_state: ClassVar[str] = ""
    """Where a refusal can end the transaction: gives 1 if it can still be committed."""
    truncate: ClassVar[str] = "DELETE FROM {}"
    """Must roll back with its transaction."""
    suspend_foreign_keys: ClassVar[tuple[str, str] | None] = None
    """The statements that suspend and restore them for this session alone."""
    suspend_needs: ClassVar[str] = ""
    lifts_foreign_keys: ClassVar[bool] = False
    """An owner who may not suspend them can drop them, and add them again, in a transaction."""
    suspension_silences_triggers: ClassVar[bool] = False
    loses_idle_cascades: ClassVar[bool] = False
    """It drops a parent's update, unannounced, if a child already holds the value to cascade."""
    enforces_foreign_keys: ClassVar[bool] = True
    """False where the sink's session neither checks them nor carries out their actions."""
    may_replace_rows: ClassVar[bool] = False
    """A table can be declared so that an insert replaces the row that has its key."""
    insert_override: ClassVar[str] = ""
    """The clause that lets an INSERT name an identity column."""
    first_row: ClassVar[str] = "SELECT 1 FROM {table} WHERE {where} FETCH FIRST 1 ROWS ONLY"
    just_one: ClassVar[str]
    """A condition that holds for just one of the rows that {where} finds in {table}."""
    just_some: ClassVar[str] = ""
    """The same for {count} of them. Empty where the engine takes them one at a time."""

    def fold(self, name: str) -> str:
        """A source name as this engine's users would type it."""
        return name

    def quote(self, name: str) -> str:
        length = len(name.encode() if self.counts_name_bytes else name)
        if length > self.longest_name or PARAM in name:
            unit = "bytes" if self.counts_name_bytes else "characters"
            raise OniError(
                f"{self.name} cannot hold the name {name!r}: its limit is {self.longest_name} "
                f"{unit}. Rename the table or the column, or leave it out of source.tables."
            )
        opening, closing = self.quotes
        return opening + name.replace(closing, closing * 2) + closing

    def qualify(self, table: TableName) -> str:
        return ".".join(map(self.quote, filter(None, table)))

    def column_list(self, columns: Sequence[str]) -> str:
        return ", ".join(map(self.quote, columns))

    def column_type(self, type_: ColumnType) -> str:
        if type_.family is Family.TEXT and 0 < self.longest_text < type_.length:
            return self.types["large text"]
        return self.types[sort_of(type_)].format(
            length=type_.length, precision=type_.precision, scale=type_.scale
        )

    def column_types(self, table: Table) -> dict[str, str]:
        """For an engine in which a column's type depends on the keys, or on the row's width."""
        return {name: self.column_type(type_) for name, type_ in table.types.items()}

    def widened(self, now: str, wanted: str) -> str:
        """The nearest type that ALTER TABLE can give such a column."""
        return wanted

    def listed_type(self, listed: str) -> str:
        """Spells a type that the catalog query can give only in code."""
        return listed

    def attributes(self, ask: Ask, table: TableName, column: str, new_type: str) -> Attributes:
        query = self.catalog.attributes.replace("?", PARAM)
        if not query or not (rows := ask(query, (*table, column))):
            return Attributes()
        collation, is_required, clauses, at_stake = (value or "" for value in rows[0])
        return Attributes(collation, bool(is_required), clauses.rstrip(), at_stake.rstrip())

    def storage(self, spelling: str) -> Storage:
        return parse_storage(spelling, self.storages)

    def adapter(self, source: ColumnType, storage: Storage) -> Converter | None:
        """The last step to a bound value, for an engine that does not take the standard form."""
        return None

    def string_literal(self, text: str) -> str:
        """Raises MisfitError for text that has no literal."""
        if "\0" in text:
            raise MisfitError("has no literal for a NUL character")
        return "'" + text.replace("'", "''") + "'"

    def number_literal(self, digits: str) -> str:
        return digits

    def interval_literal(self, text: str, type_: ColumnType) -> str:
        """For the column that `types` gives an interval. `text` is as in an image."""
        return f"/*INTERVAL {type_.qualifier.upper()}*/{self.string_literal(text)}"

    def create_table(
        self, name: TableName, table: Table, chosen: Mapping[str, str] | None = None
    ) -> str:
        """The table with the keys that find its rows. Other indexes would only slow a load."""
        types = {**self.column_types(table), **(chosen or {})}
        lines = []
        for column in table.columns:
            required = not column.nullable or column.name in table.primary_key
            definition = f"{self.quote(self.fold(column.name))} {types[column.name]}"
            lines.append(definition + (" NOT NULL" if required else ""))
        if table.primary_key:
            lines.append(f"PRIMARY KEY ({self.folded_list(table.primary_key)})")
        if set(table.key) != set(table.primary_key):
            lines.append(f"UNIQUE ({self.folded_list(table.key)})")
        if not table.key and (index := self.finding_index(table, chosen or {})):
            lines.append(index)
        body = ",\n  ".join(lines)
        return f"CREATE TABLE {self.qualify(name)} (\n  {body}\n) {self.table_options}".rstrip()

    def with_own_key(self, create_table: str) -> str:
        """For an engine that has `demands_key`."""
        raise NotImplementedError

    def finding_index(self, table: Table, chosen: Collection[str]) -> str | None:
        """A line of CREATE TABLE that indexes a table with no key, bar its `chosen` columns."""
        return None

    def folded_list(self, names: Sequence[str]) -> str:
        return self.column_list([self.fold(name) for name in names])

    def matching(self, columns: Sequence[str], nulls: Sequence[str] = ()) -> str:
        conditions = [f"{self.quote(name)} = {PARAM}" for name in columns]
        return " AND ".join(conditions + [f"{self.quote(name)} IS NULL" for name in nulls])

    def exactly_equals(self, column: str, storage: Storage) -> str | None:
        """Tells apart any two values, to find a row that has no key. None if it cannot compare.

        Each parameter in it is bound to the same value.
        """
        return self.matching([column])

    def insert(self, table: TableName, columns: Sequence[str]) -> str:
        return (
            f"INSERT INTO {self.qualify(table)} ({self.column_list(columns)}) "
            f"{self.insert_override}VALUES ({', '.join(PARAM * len(columns))})"
        )

    def update(self, table: TableName, columns: Sequence[str], where: str) -> str:
        assignments = ", ".join(f"{self.quote(name)} = {PARAM}" for name in columns)
        return f"UPDATE {self.qualify(table)} SET {assignments} WHERE {where}"

    def delete(self, table: TableName, where: str) -> str:
        return f"DELETE FROM {self.qualify(table)} WHERE {where}"

    def one_of_equals(self, table: TableName, where: str) -> str:
        return self.just_one.format(table=self.qualify(table), where=where)

    def some_of_equals(self, table: TableName, where: str, count: int) -> str | None:
        return self.just_some.format(table=self.qualify(table), where=where, count=count) or None

    def any_row(self, table: TableName, where: str = "1 = 1") -> str:
        return self.first_row.format(table=self.qualify(table), where=where)
