"""Spells a schema change for the target. A step that the target already shows is not made again.

That makes a change safe to repeat on an engine whose DDL cannot be part of a transaction.
"""

import logging
import re
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import assert_never

from oni_shared.schema import Column, Table
from oni_shared.schema_change import (
    Add,
    Drop,
    Modify,
    Recreate,
    Rekey,
    Rename,
    RenameTable,
    Step,
    widens,
)
from oni_shared.types import ColumnType, Family
from oni_sinks.dialects.base import OWN_KEY, Attributes, TableName
from oni_sinks.dialects.storage import MisfitError, Storage
from oni_sinks.dialects.values import risks
from oni_sinks.drivers import catalog
from oni_sinks.drivers.base import Target
from oni_sinks.naming import Naming
from oni_sinks.writing.replica import Replica

log = logging.getLogger(__name__)

_COLLATION = re.compile(r" COLLATE \w+")
_NAMES_COLLATION = re.compile(r"\b(COLLATE|CHARSET|CHARACTER SET)\b", re.IGNORECASE)


class UnsafeStepError(Exception):
    """The step needs a person. The text says why."""


class Plan:
    """Of one table. It has nothing to do for a table that is yet to be created."""

    def __init__(self, target: Target, naming: Naming, owner: str, name: str) -> None:
        self._target = target
        self._dialect = target.dialect
        self._naming = naming
        self._name = naming.target_name(owner, name)
        layout = catalog.describe(target, self._name)
        self.exists = layout is not None
        self._columns = {
            column.name.lower(): (column.name, column.spelling)
            for column in (layout.columns if layout else ())
        }
        """Each one's name and type, as the steps so far will leave them."""
        self._listed = {key: name for key, (name, _) in self._columns.items()}
        """The names that the catalog has for them now."""
        self._statements: list[str] = []

    def add(self, table: Table, step: Step) -> None:
        """`table` is the source's, after the change. Raises UnsafeStepError."""
        if not self.exists:
            return
        columns = self._columns
        match step:
            case Add(column):
                if column.name.lower() not in columns:
                    type_ = self._type(table, column)
                    columns[column.name.lower()] = self._dialect.fold(column.name), type_
                    self._write("add", column.name, type=type_)
            case Drop(name):
                if name.lower() in columns:
                    self._write("drop", name)
                    del columns[name.lower()]
                    self._listed.pop(name.lower(), None)
            case Rename(name, new_name):
                self._rename(name, new_name)
            case Modify(column, was):
                self._modify(table, column, was)
            case Rekey():
                self._drop_keys(step)
            case RenameTable() | Recreate():
                raise ValueError(step)
            case _:
                assert_never(step)

    def tighten(self, table: Table, steps: Sequence[Step], is_emptied: bool) -> bool:
        """Plans the new NOT NULLs and keys, for a table that has its new columns. Are there any?"""
        for step in steps if self.exists else ():
            if isinstance(step, Modify) and step.is_tightened:
                self._require(table, step.column.name)
            elif isinstance(step, Add) and not step.column.nullable:
                # Unless old rows have got their value or will go, they hold NULL.
                if step.fill is not None or is_emptied or not self._has_rows():
                    self._require(table, step.column.name)
            elif isinstance(step, Rekey):
                self._add_keys(step)
        return bool(self._statements)

    def rename_table(self, new: TableName) -> None:
        if not self.exists:
            return
        if catalog.exists(self._target, new):
            raise UnsafeStepError(f"the target has both {self._name} and {new}")
        if new.schema != self._name.schema:
            raise UnsafeStepError(f"{self._name} would move to the schema {new.schema}")
        dialect = self._dialect
        self._spell(
            "rename table", new_name=dialect.quote(new.name), new_table=dialect.qualify(new)
        )

    def drop_table(self) -> None:
        self._spell("drop table")

    def run(self) -> None:
        """Leaves the open transaction open. It must not have touched the table."""
        if self._statements:
            target = self._target
            with nullcontext(target) if self._dialect.transactional_ddl else target.aside() as ddl:
                for statement in self._statements:
                    ddl.execute(statement)

    def fill(self, table: Table, steps: Sequence[Step]) -> None:
        """Gives old rows their values in the new columns, within the open transaction."""
        adds = [step for step in steps if isinstance(step, Add) and step.fill is not None]
        layout = catalog.describe(self._target, self._name) if adds else None
        if layout is None:
            return
        for add in adds:
            name = add.column.name
            replica = Replica(self._dialect, Table(table.owner, table.name, (add.column,)), layout)
            names = replica.names([name])
            statement = self._dialect.update(self._name, names, self._dialect.matching((), names))
            self._target.execute(statement, replica.bound([name], [{name: add.fill}])[0])

    def _drop_keys(self, step: Rekey) -> None:
        """Those that the source no longer has. Any others are the DBA's own."""
        gone = _key_sets(step.was_primary_key, step.was_key) - _key_sets(step.primary_key, step.key)
        dialect = self._dialect
        for index, columns in catalog.named_keys(self._target, self._name).items():
            if _key_sets(columns) <= gone:
                is_primary = _key_sets(columns) == _key_sets(step.was_primary_key)
                names = {"index": dialect.quote(index), "columns": dialect.column_list(columns)}
                qualified = dialect.qualify(TableName(self._name.schema, index))
                self._spell(
                    "drop primary key" if is_primary else "drop key",
                    qualified_index=qualified,
                    **names,
                )

    def _add_keys(self, step: Rekey) -> None:
        present = _key_sets(*catalog.named_keys(self._target, self._name).values())
        primary = "add key" if OWN_KEY in self._columns else "add primary key"
        for form, key in ((primary, step.primary_key), ("add key", step.key)):
            if not _key_sets(key) <= present:
                present |= _key_sets(key)
                names = [self._columns[name.lower()][0] for name in key]
                self._spell(form, columns=self._dialect.column_list(names))

    def _has_rows(self) -> bool:
        return bool(self._target.query(self._dialect.any_row(self._name)))

    def _require(self, table: Table, name: str) -> None:
        if "require" not in self._dialect.alterations:
            log.warning("%s cannot make %s.%s NOT NULL.", self._dialect.name, self._name, name)
            return
        spelling, own = self._columns[name.lower()][1], self._naming.column_types(table)[name]
        self._restate("require", table, name, own if self._is_like(spelling, own) else spelling)

    def _rename(self, name: str, new_name: str) -> None:
        columns, folded = self._columns, self._dialect.fold(new_name)
        if name.lower() not in columns or name.lower() == new_name.lower():
            return
        if new_name.lower() in columns:
            raise UnsafeStepError(f"{self._name} has both {name} and {new_name}")
        self._write("rename", name, new_name=self._dialect.quote(folded))
        columns[new_name.lower()] = folded, columns.pop(name.lower())[1]
        if name.lower() in self._listed:
            self._listed[new_name.lower()] = self._listed.pop(name.lower())

    def _modify(self, table: Table, column: Column, was: Column | None) -> None:
        name = column.name
        if name.lower() not in self._columns:
            raise UnsafeStepError(f"{self._name} has no column {name}")
        own_name, spelling = self._columns[name.lower()]
        type_ = self._type(table, column)
        if (was is None or was.type != column.type) and self._must_retype(table, column, was):
            type_ = self._dialect.widened(spelling, type_)
            self._restate("retype", table, name, type_)
            self._columns[name.lower()] = own_name, type_
        elif not self._is_like(spelling, type_):
            type_ = spelling
        if was and column.nullable and not was.nullable and name not in table.primary_key:
            if "allow null" in self._dialect.alterations:
                self._restate("allow null", table, name, type_)
            else:
                log.warning(
                    "%s cannot drop NOT NULL from %s.%s, so a NULL there will stop the sink.",
                    *(self._dialect.name, self._name, name),
                )

    def _restate(self, form: str, table: Table, name: str, type_: str) -> None:
        """Most engines take a column's definition anew, and forget what is not in it."""
        dialect, kept = self._dialect, Attributes()
        if listed := self._listed.get(name.lower()):
            kept = dialect.attributes(self._target.query, self._name, listed, type_)
        is_so = form != "retype" and kept.is_required == (form == "require")
        if is_so and not dialect.restates_nullability:
            return
        if kept.at_stake:
            raise UnsafeStepError(f"to modify {name}, {dialect.name} would drop {kept.at_stake}")
        collation = ""
        is_chosen = _NAMES_COLLATION.search(self._naming.chosen_types(table).get(name, ""))
        if kept.collation and not is_chosen and dialect.storage(type_).family is Family.TEXT:
            type_, collation = _COLLATION.sub("", type_), f" COLLATE {kept.collation}"
        null = " NOT NULL" if kept.is_required else ""
        clauses = kept.clauses.removeprefix(" DEFAULT NULL") if form == "require" else kept.clauses
        self._write(form, name, type=type_, collation=collation, null=null, clauses=clauses)

    def _must_retype(self, table: Table, column: Column, was: Column | None) -> bool:
        dialect, name = self._dialect, column.name
        now = dialect.storage(self._columns[name.lower()][1])
        wanted = dialect.storage(self._type(table, column))
        would_cut = UnsafeStepError(
            f"{name} does not merely widen, so {column.type} could cut or round its values"
        )
        if not (widens(was.type, column.type) if was else _holds(wanted, now)):
            raise would_cut
        is_respelled = was and (was.type.scale or 0) != (column.type.scale or 0)
        if is_respelled and now.family is Family.TEXT and name in (table.key or table.types):
            raise UnsafeStepError(f"rows are found by {name}, whose text gains or loses zeros")
        if _holds(now, wanted):
            return False
        if _holds(wanted, now) or (was and _holds(dialect.storage(self._type(table, was)), now)):
            return True
        if _takes(now, column.type):
            return False
        raise would_cut

    def _is_like(self, spelling: str, type_: str) -> bool:
        one, other = map(self._dialect.storage, (spelling, type_))
        return _holds(one, other) and _holds(other, one)

    def _type(self, table: Table, column: Column) -> str:
        """A column's type can depend on the table's keys and on the row's width."""
        others = tuple(each for each in table.columns if each.name != column.name)
        if column not in table.columns:
            table = replace(table, columns=(*others, column))
        return self._naming.column_types(table)[column.name]

    def _write(self, form: str, column: str, **fields: str) -> None:
        if form not in self._dialect.alterations:
            raise UnsafeStepError(f"{self._dialect.name} cannot {form} a column")
        self._spell(form, column=self._dialect.quote(self._columns[column.lower()][0]), **fields)

    def _spell(self, form: str, **fields: str) -> None:
        dialect = self._dialect
        if form not in dialect.alterations:
            raise UnsafeStepError(f"oni has no statement to {form} on {dialect.name}")
        fields["table"] = dialect.qualify(self._name)
        self._statements += [s.format(**fields) for s in dialect.alterations[form].splitlines()]


def _key_sets(*keys: Sequence[str]) -> set[frozenset[str]]:
    return {frozenset(name.lower() for name in key) for key in keys if key}


def _takes(storage: Storage, type_: ColumnType) -> bool:
    with suppress(MisfitError):
        return not risks(type_, storage)
    return False


def _holds(wide: Storage, narrow: Storage) -> bool:
    def sizes(storage: Storage) -> list[float]:
        whole = storage.precision and storage.precision - (storage.scale or 0)
        return [float("inf") if n is None else n for n in (storage.length, whole, storage.scale)]

    if wide.family is None or (wide.family, wide.first) != (narrow.family, narrow.first):
        return False
    return all(a >= b for a, b in zip(sizes(wide), sizes(narrow), strict=True))
