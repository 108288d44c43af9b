"""NOT NULL, defaults, checks and views, through the rewriter."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from oni_shared.sql.ddl_model import Check, ColumnDefinition, Reference, View
from oni_shared.sql.ddl_schema import DefinitionError
from oni_shared.types import LARGE_OBJECTS
from oni_sinks.dialects.limits import name_fault
from oni_sinks.rewrite.definitions import Definitions
from oni_sinks.rewrite.scopes import Relation
from oni_sinks.rewrite.terms import InexactError, Term
from oni_tools.ddl.engines.base import Engine
from oni_tools.ddl.phases import Phase
from oni_tools.ddl.placement import Placed, Placement
from oni_tools.ddl.steps import Action, Step


class Rules:
    def __init__(self, placement: Placement, engine: Engine) -> None:
        self._placement, self._engine, self._dialect = placement, engine, engine.dialect
        self._definitions = Definitions(engine.dialect, placement.inventory.encoding)
        self._views: dict[Reference, Relation] = {}

    def of_table(self, placed: Placed) -> Iterator[Step]:
        """A large object's rules wait for the outage: until then its row can come without it."""
        engine, table, definition = self._engine, placed.table, placed.source.definition
        required = tuple(column.name for column in table.columns if not column.nullable)
        columns = self._relation(placed).columns
        large = {
            n
            for n, t in columns.items()
            if isinstance(t, Term) and t.type and t.type.kind in LARGE_OBJECTS
        }
        late = placed.landed(
            tuple(c.name for c in definition.columns if c.name in large and not c.nullable)
        )
        phases: dict[Phase, tuple[str, ...]] = {"constraints": required, "counters": late}
        for phase, names in phases.items():
            if names:
                step = Step(phase, "NOT NULL", f"{table.full_name} ({', '.join(names)})")
                yield step.taken(partial(engine.require, placed, names, phase == "counters"))
        yield from self._defaults(placed)
        for check in definition.checks:
            text = f"({check.condition})"
            phase = "counters" if check.words & large else "constraints"
            step = Step(
                phase, "check", f"{table.full_name} {check.name or text}", original=f"CHECK {text}"
            )
            yield step.taken(partial(self._check, placed, check))
        if lengths := engine.check_lengths(placed):
            name = self._placement.claim("", placed, (), "lengths")
            action = engine.constraint(placed, name, f"CHECK ({lengths})")
            yield Step("constraints", "padding", table.full_name, action)

    def views(self) -> Iterator[Step]:
        for reference, view in self._placement.inventory.schema.views.items():
            if not self._placement.is_excluded(reference):
                original = f"CREATE VIEW {reference} {view.definition}"
                step = Step("constraints", "view", str(reference), original=original)
                yield step.taken(partial(self._view, view))

    def _defaults(self, placed: Placed) -> Iterator[Step]:
        """One statement sets them all."""
        values, relation = dict[str, str](), self._relation(placed)

        def translate(column: ColumnDefinition) -> Action:
            type_, [name] = relation.column(column.name).type, placed.landed((column.name,))
            assert type_ is not None
            assert column.default is not None
            self._engine.can_default(placed, name)
            values[name] = self._definitions.default(column.default, type_, placed.types[name])
            return Action()

        for column in placed.source.definition.columns:
            if column.default:
                name = f"{placed.table.full_name}.{column.name}"
                step = Step(
                    "constraints", "default", name, original=f"DEFAULT {column.default.text}"
                )
                yield step.taken(partial(translate, column))
        if values:
            action = self._engine.defaults(placed, values)
            yield Step("constraints", "defaults", placed.table.full_name, action)

    def _check(self, placed: Placed, check: Check) -> Action:
        relation = self._relation(placed)
        if self._engine.indexes_counters:
            counted = {
                n for n in relation.columns if [*placed.landed((n,))] == [*placed.counters][:1]
            }
            why = f"is AUTO_INCREMENT, which {self._dialect.name} cannot check"
            relation = relation._replace(
                columns={**relation.columns, **dict.fromkeys(counted, why)}
            )
        condition = self._definitions.check(check, relation)
        name = self._placement.claim(check.name, placed, (), "check")
        return self._engine.constraint(placed, name, f"CHECK {condition}")

    def _view(self, view: View) -> Action:
        name = self._placement.object_name(view.reference)
        query = self._definitions.view(view, partial(self._find, view.reference.owner))
        if fault := next(filter(None, (name_fault(self._dialect, n) for n in query.columns)), None):
            raise InexactError(fault)
        action = self._engine.view(name, query.sql)
        self._views[view.reference] = query._replace(sql=self._dialect.qualify(name))
        return action

    def _find(self, owner: str | None, reference: Reference) -> Relation:
        schema, tables = self._placement.inventory.schema, self._placement.tables
        for each in (reference, Reference(reference.owner or owner, reference.name)):
            if each in tables:
                return self._relation(tables[each])
            if each in self._views:
                return self._views[each]
        if (view := self._views.get(schema.owned(reference))) is not None:
            return view
        with suppress(DefinitionError):
            if (table := schema.find(reference)) and table.reference in tables:
                return self._relation(tables[table.reference])
        raise InexactError(f"{reference} is not in the target")

    def _relation(self, placed: Placed) -> Relation:
        names = (column.name for column in placed.source.definition.columns)
        return Relation(
            self._dialect.qualify(placed.name), {n: self._term(placed, n) for n in names}
        )

    def _term(self, placed: Placed, name: str) -> Term | str:
        transform, dialect = placed.source.transform, self._dialect
        if name not in transform.source.types:
            return "is left out"
        if name in transform.rules:
            return "is transformed"
        type_, [landed] = transform.source.types[name], placed.landed((name,))
        own, usual = map(dialect.storage, (placed.types[landed], dialect.column_type(type_)))
        if (own.family, own.encoding) != (usual.family, usual.encoding):
            return f"is {placed.types[landed]} here"
        return Term(self._engine.quoted(landed), type_, is_padded=landed in placed.padded)
