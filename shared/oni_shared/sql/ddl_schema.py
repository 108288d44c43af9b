"""The tables that DDL has defined so far, changed as Informix would change them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from oni_shared.core.sqltext import identifier
from oni_shared.schema import Key, Table
from oni_shared.schema_change import Drop, Rename
from oni_shared.sql.ddl_changes import AddColumn, Change, DropConstraint, ModifyColumn, RenameTable
from oni_shared.sql.ddl_model import (
    Check,
    ColumnDefinition,
    ForeignKey,
    Index,
    NumberSequence,
    Other,
    Reference,
    TableDefinition,
    View,
)
from oni_shared.sql.tokens import TokenKind, tokenize


class DefinitionError(ValueError):
    """A change that does not fit the tables."""


@dataclass
class Schema:
    ansi: bool = False
    default_owner: str = "informix"
    """For a table that is created without one."""
    definitions: list[TableDefinition] = field(default_factory=list)
    alterations: list[tuple[Reference, tuple[Change, ...]]] = field(default_factory=list)
    """Each ALTER TABLE or RENAME, in order. Those of a table defined here have been applied."""
    row_types: dict[str, list[ColumnDefinition]] = field(default_factory=dict)
    views: dict[Reference, View] = field(default_factory=dict)
    sequences: dict[Reference, NumberSequence] = field(default_factory=dict)
    others: list[Other] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    """What was passed over although it bears on a table, each with its file and line."""
    delimiter: str | None = None
    """Of the unload files, from dbexport's first line."""

    @property
    def tables(self) -> list[Table]:
        return [definition.table for definition in self.definitions]

    def find(self, reference: Reference) -> TableDefinition | None:
        named = [table for table in self.definitions if table.name == reference.name]
        for owner in (reference.owner, self.default_owner):
            if owned := [table for table in named if table.owner == owner]:
                return owned[0]
        if reference.owner is None and len(named) > 1:
            raise DefinitionError(f"several owners have a table {reference}. Name the owner")
        return named[0] if named and reference.owner is None else None

    def owned(self, reference: Reference) -> Reference:
        """Of a view or a sequence."""
        named = (each for each in (*self.views, *self.sequences) if each.name == reference.name)
        default = Reference(self.default_owner, reference.name)
        return reference if reference.owner else next(named, default)

    def add(self, table: TableDefinition) -> None:
        self._check_free(table.reference)
        self.definitions.append(table)

    def drop(self, table: TableDefinition) -> None:
        self.definitions.remove(table)
        self._change_children(table, lambda _: None)

    def has(self, reference: Reference) -> bool:
        return any(table.reference == reference for table in self.definitions)

    def apply(self, table: TableDefinition, change: Change) -> None:
        match change:
            case AddColumn(column, before):
                _check_new(table, column.name)
                table.columns.insert(
                    _place(table, before) if before else len(table.columns), column
                )
            case Drop(name):
                del table.columns[_place(table, name)]
                self._drop_keys(table, lambda key: name in key.columns)
                table.checks = [check for check in table.checks if name not in check.words]
            case ModifyColumn(column):
                table.columns[_place(table, column.name)] = column
                self._drop_keys(table, lambda k: _is_constraint(k) and k.columns == (column.name,))
                _require(table, table.primary_key)
                names = {each.name for each in table.columns}
                table.checks = [c for c in table.checks if c.words & names != {column.name}]
            case Rename(name, new_name):
                self._rename_column(table, name, new_name)
            case RenameTable(new_name):
                renamed = Reference(table.owner, new_name)
                self._check_free(renamed)
                self._change_children(table, lambda key: replace(key, parent=renamed))
                table.name = new_name
            case Index() | ForeignKey():
                self._add_key(table, change)
            case DropConstraint(name):
                self._drop_keys(table, lambda key: _is_constraint(key) and key.name == name)
                table.checks = [check for check in table.checks if check.name != name]

    def _check_free(self, reference: Reference) -> None:
        if self.has(reference):
            raise DefinitionError(f"the table {reference} is defined twice. Remove one")

    def _add_key(self, table: TableDefinition, key: Index | ForeignKey) -> None:
        for name in key.columns:
            _place(table, name)
        if isinstance(key, ForeignKey):
            if parent := self.find(key.parent):
                columns = key.parent_columns or parent.primary_key
                key = replace(key, parent=parent.reference, parent_columns=columns)
            table.foreign_keys.append(key)
            return
        if key.kind == "primary key":
            if table.primary_key:
                raise DefinitionError(f"{table.reference} has two primary keys. Remove one")
            _require(table, key.columns)
        table.indexes.append(key)

    def _drop_keys(
        self, table: TableDefinition, goes: Callable[[Index | ForeignKey], bool]
    ) -> None:
        """The foreign keys that refer to a constraint go with it."""
        gone = [set(key.columns) for key in table.indexes if goes(key) and _is_constraint(key)]
        table.indexes = [key for key in table.indexes if not goes(key)]
        table.foreign_keys = [key for key in table.foreign_keys if not goes(key)]
        self._change_children(table, lambda key: None if set(key.parent_columns) in gone else key)

    def _rename_column(self, table: TableDefinition, name: str, new_name: str) -> None:
        def renamed(key: Key) -> Key:
            return tuple(new_name if each == name else each for each in key)

        place = _place(table, name)
        _check_new(table, new_name)
        table.columns[place] = replace(table.columns[place], name=new_name)
        table.indexes = [
            replace(index, columns=renamed(index.columns), descending=renamed(index.descending))
            for index in table.indexes
        ]
        table.checks = [_with_new_name(check, name, new_name) for check in table.checks]
        table.foreign_keys = [replace(k, columns=renamed(k.columns)) for k in table.foreign_keys]
        self._change_children(table, lambda k: replace(k, parent_columns=renamed(k.parent_columns)))

    def _change_children(
        self, parent: TableDefinition, change: Callable[[ForeignKey], ForeignKey | None]
    ) -> None:
        reference = parent.reference
        for child in self.definitions:
            keys = (change(key) if key.parent == reference else key for key in child.foreign_keys)
            child.foreign_keys = [key for key in keys if key]


def _with_new_name(check: Check, name: str, new_name: str) -> Check:
    old, new = identifier(name), identifier(new_name)
    texts = (
        new if old == (token.name if token.kind is TokenKind.WORD else token.text) else token.text
        for token in tokenize(check.condition)
    )
    return check._replace(condition="".join(texts))


def _is_constraint(key: Index | ForeignKey) -> bool:
    return isinstance(key, ForeignKey) or key.kind in ("primary key", "unique constraint")


def _place(table: TableDefinition, name: str) -> int:
    for place, column in enumerate(table.columns):
        if column.name == name:
            return place
    raise DefinitionError(f"{table.reference} has no column {name!r}. Correct the name")


def _check_new(table: TableDefinition, name: str) -> None:
    if any(column.name == name for column in table.columns):
        raise DefinitionError(f"{table.reference} has two columns named {name!r}. Rename one")


def _require(table: TableDefinition, key: Key) -> None:
    table.columns = [replace(c, nullable=False) if c.name in key else c for c in table.columns]
