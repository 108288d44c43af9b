"""ALTER TABLE and RENAME COLUMN, read from an archive into the steps that a sink applies."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from oni_shared import schema_change as model
from oni_shared.schema import Column, Table
from oni_shared.schema_change import Drop
from oni_shared.sql.ddl import Schema
from oni_shared.sql.ddl_changes import AddColumn, ColumnChange, ModifyColumn
from oni_shared.sql.ddl_clauses import Clauses
from oni_shared.sql.ddl_model import ColumnDefinition, Default, Reference
from oni_shared.sql.ddl_schema import DefinitionError
from oni_shared.sql.images import image_value
from oni_shared.sql.literals import Form, Literal
from oni_shared.sql.tokens import Cursor, SqlError, tokenize
from oni_shared.types import SERIALS
from oni_sinks.drivers.base import Target
from oni_sinks.naming import Naming
from oni_sinks.schema_changes.plan import Plan, UnsafeStepError

_BY_HAND = "Make the change on the target and in --schema, and move the file away"


def read_alteration(sql: str, schema: Schema) -> tuple[Reference, list[ColumnChange]]:
    cursor = Cursor(tokenize(sql))
    clauses = Clauses(cursor, schema.passed_over, schema.ansi)
    if (reference := clauses.alteration()) is None:
        raise SqlError(1, "expected ALTER TABLE or RENAME COLUMN in a tx_-1 file")
    if not cursor.done:
        raise cursor.expected("the end of the statement")
    steps = [change for change in clauses.changes if isinstance(change, ColumnChange)]
    if len(steps) < len(clauses.changes):
        raise SqlError(1, f"a change to a key is not replayed. {_BY_HAND}")
    return reference, steps


def refuse_possible_rename(steps: Sequence[ColumnChange]) -> None:
    if {AddColumn, Drop} <= set(map(type, steps)):
        raise SqlError(
            1,
            "a column is dropped and another added, which is also how the Log Ripper writes a "
            f"rename. Replaying that would lose the column's values. {_BY_HAND}",
        )


def follow(schema: Schema, table: Reference, steps: Sequence[ColumnChange]) -> None:
    """The DDL may be from before a step, or from after it."""
    for step in steps:
        with suppress(DefinitionError):
            if definition := schema.find(table):
                indexes = list(definition.indexes)
                schema.apply(definition, step)
                if isinstance(step, ModifyColumn):
                    # The target keeps its keys.
                    definition.indexes = indexes


class Alterer:
    """Plans the steps of one transaction."""

    def __init__(self, target: Target, naming: Naming) -> None:
        self._target = target
        self._naming = naming
        self._plans: dict[Reference, Plan] = {}
        self._adds: list[tuple[Plan, Table, model.Add]] = []

    def plan(self, reference: Reference, steps: Sequence[ColumnChange]) -> None:
        table = Table(reference.owner or "", reference.name, ())
        if reference not in self._plans:
            self._plans[reference] = Plan(self._target, self._naming, table.owner, table.name)
        plan = self._plans[reference]
        for step in map(_structured, steps):
            try:
                plan.add(table, step)
            except UnsafeStepError as error:
                raise SqlError(1, f"{error}. {_BY_HAND}") from None
            if isinstance(step, model.Add):
                self._adds.append((plan, table, step))

    def run(self) -> None:
        """Leaves the open transaction open."""
        for plan in self._plans.values():
            plan.run()
        for plan, table, add in self._adds:
            plan.fill(table, [add])


def _structured(step: ColumnChange) -> model.Step:
    if isinstance(step, AddColumn):
        column = _column(step.column)
        return model.Add(column, _fill(column, step.column.default))
    return model.Modify(_column(step.column), None) if isinstance(step, ModifyColumn) else step


def _column(definition: ColumnDefinition) -> Column:
    if definition.type is None:
        raise SqlError(1, f"oni does not carry the type {definition.type_text}. {_BY_HAND}")
    return Column(definition.name, definition.type, definition.nullable)


def _fill(column: Column, default: Default | None) -> Any:
    if column.type.kind in SERIALS or (default and default.kind == "function"):
        raise SqlError(1, f"the source filled {column.name} in its rows. {_BY_HAND}")
    return default and image_value(Literal(Form.STRING, default.text, 1), column.type)
