"""The source table that a statement changes: from the hidden folder, `--schema`, or the target."""

import re
from collections.abc import Sequence
from dataclasses import replace

from oni_shared.archive_schemas import ArchiveSchemas
from oni_shared.schema import Column, Table
from oni_shared.sql.ddl import Schema
from oni_shared.sql.literals import Form, Literal
from oni_shared.sql.tokens import SqlError
from oni_shared.types import ColumnType, Family, Kind, Unit, parse_type
from oni_sinks.dialects.layout import Layout
from oni_sinks.dialects.storage import Storage
from oni_sinks.drivers import catalog
from oni_sinks.drivers.base import Target
from oni_sinks.intake.tables import Tables

LONGEST_TEXT = 32_739
_FINEST_SCALE = 5
_MOST_DIGITS = 32
_USE_SCHEMA = "Give the source's DDL with --schema"

_Given = Sequence[tuple[str, Literal]]


class SourceTables:
    """Lives as long as its `Tables`."""

    def __init__(
        self, target: Target, tables: Tables, schema: Schema, archived: ArchiveSchemas
    ) -> None:
        self._archived = archived
        self._schema = schema
        self._target = target
        self._tables = tables
        self._defined = {(table.owner, table.name): table for table in schema.tables}
        self._default_owner = schema.default_owner
        self._owners: dict[str, str] = {}
        self._guessed: dict[tuple[str, str], tuple[Layout, Table]] = {}

    def owner(self, name: str) -> str:
        """For a statement that names none, as in a SQL archive."""
        if name not in self._owners:
            self._owners[name] = self._find_owner(name)
        return self._owners[name]

    def table(self, owner: str, name: str, commit_lsn: int, literals: _Given) -> Table:
        if entry := self._archived.at(f"{owner}.{name}", commit_lsn):
            return entry.table
        if table := self._defined.get((owner, name)):
            return table
        # DDL that names no owner defines the table for whoever has it.
        if table := self._defined.get((self._default_owner, name)):
            return self._defined.setdefault((owner, name), replace(table, owner=owner))
        return self._guess(owner, name, literals)

    def _find_owner(self, name: str) -> str:
        known = [entries[0].table for entries in self._archived.tables.values()]
        owners = [table.owner for table in known if table.name == name] or [
            table.owner for table in self._schema.tables if table.name == name
        ]
        if len(owners) > 1:
            raise SqlError(
                1,
                f"{' and '.join(owners)} each have a table {name}, and a SQL archive names no "
                "owner. Replay the JSON or CSV archive",
            )
        if owners:
            return owners[0]
        sink = self._target.config.sink
        patterns = (*sink.tables.include, *sink.tables.exclude, *sink.tables.rename)
        if sink.schemas or any("." in pattern for pattern in patterns):
            reason = f"the sink section goes by owner, and {name} is named without one"
            raise SqlError(1, f"{reason}. {_USE_SCHEMA}")
        placed = self._tables.naming.target_name(self._default_owner, name)
        if row := self._tables.registry.row(placed):
            return str(row["source_table"]).removesuffix(f".{name}")
        return self._default_owner

    def _guess(self, owner: str, name: str, literals: _Given) -> Table:
        """It has the columns that statements have named so far: the target may have others."""
        layout, table = self._guessed.get((owner, name)) or self._describe(owner, name)
        types = dict(table.types)
        storages = {column.name.lower(): column.storage for column in layout.columns}
        for column, literal in literals:
            if column not in types or literal.form is not Form.NULL:
                if column.lower() not in storages:
                    raise SqlError(literal.line, f"{layout.name} has no column {column}. Add it")
                if (type_ := _type_for(storages[column.lower()], literal)) is None:
                    reason = f"the target does not show the type of column {column}"
                    raise SqlError(literal.line, f"{reason}. {_USE_SCHEMA}")
                types[column] = type_
        if types != table.types:
            named = {column.lower(): column for column in types}
            keys = [
                tuple(named[column.lower()] for column in key)
                for key in sorted(layout.unique_keys, key=lambda key: (len(key), key))
                if all(column.lower() in named for column in key)
            ]
            columns = tuple(Column(column, type_) for column, type_ in types.items())
            table = Table(owner, name, columns, unique=tuple(keys))
        self._guessed[owner, name] = layout, table
        return table

    def _describe(self, owner: str, name: str) -> tuple[Layout, Table]:
        placed = self._tables.naming.target_name(owner, name)
        if (layout := catalog.describe(self._target, placed)) is None:
            reason = f"the target has no table {placed}, and nothing gives the types of {name}"
            raise SqlError(1, f"{reason}. {_USE_SCHEMA}, or create the table")
        return layout, Table(owner, name, ())


def _type_for(storage: Storage, literal: Literal) -> ColumnType | None:
    """A source type that holds the literal, and that this column could have been made for."""
    family, written = storage.family, literal.type
    if written is not None and family in (Family.TEXT, Family.INTERVAL):
        # The Log Ripper leaves out an interval's precision.
        is_open = written.family is Family.INTERVAL and written.first is not Unit.FRACTION
        return replace(written, precision=9) if is_open else written
    match family:
        case Family.TEXT if literal.form is not Form.NUMBER:
            length = min(storage.length or LONGEST_TEXT, LONGEST_TEXT)
            return ColumnType(Kind.CHAR if storage.padded else Kind.LVARCHAR, length)
        case Family.INTEGER | Family.DECIMAL if literal.value in ("t", "f"):
            return parse_type("boolean")
        case Family.INTEGER:
            bits = storage.precision or 64
            return parse_type("smallint" if bits <= 16 else "integer" if bits <= 32 else "bigint")
        case Family.DECIMAL:
            digits, scale = storage.precision, storage.scale
            is_fixed = digits and scale is not None and 0 <= scale <= digits <= _MOST_DIGITS
            return parse_type(f"decimal({digits},{scale})" if is_fixed else "decimal(32)")
        case Family.FLOAT:
            return parse_type("smallfloat" if storage.precision == 32 else "float")
        case Family.DATETIME:
            return _moment_type(storage, literal)
        case Family.INTERVAL if literal.form is Form.NULL:
            return parse_type("interval day to second")
        case Family.DATE | Family.BOOLEAN:
            return parse_type(family.name.lower())
        case Family.BINARY:
            return parse_type("byte")
    return None


def _moment_type(storage: Storage, literal: Literal) -> ColumnType:
    """It ends at the last field that a string shows."""
    fields = len(re.findall("[0-9]+", literal.value)) if literal.form is Form.STRING else 6
    last = Unit(min(storage.first + max(fields, 1) - 1, Unit.SECOND))
    scale = _FINEST_SCALE if storage.scale is None else min(storage.scale, _FINEST_SCALE)
    ending = f"fraction({scale})" if last is Unit.SECOND and scale else last.name.lower()
    return parse_type(f"datetime {storage.first.name.lower()} to {ending}")
