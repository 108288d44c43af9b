"""Asks the producer's selection, the sink's limits and `oni ddl` what each would do."""

from collections.abc import Iterator

from oni_producer.model.catalog import CatalogTable
from oni_producer.model.selection import entries_for, is_selected, passes_filters, select_table
from oni_producer.stages.transforms import Transforms
from oni_shared.config import Config
from oni_shared.errors import Faults
from oni_shared.sql.ddl_model import Reference
from oni_shared.targets import DIALECT_NAMES
from oni_shared.types import LARGE_OBJECTS
from oni_sinks.dialects.base import Dialect
from oni_sinks.dialects.storage import MisfitError
from oni_sinks.naming import Naming
from oni_tools.assess.differences import NO_KEY, ONE_NULL, column_differences
from oni_tools.assess.model import Assessment, Fate, Finding, TableSize
from oni_tools.ddl.engines import engine_of
from oni_tools.ddl.inventory import Inventory
from oni_tools.ddl.placement import Placed, Placement
from oni_tools.ddl.post_load import post_load_steps
from oni_tools.ddl.steps import Step
from oni_tools.ddl.tables import SourceTable

_OBJECTS = ("index", "foreign key", "default", "check", "view", "sequence", "counter")
_PORTING = {
    **dict.fromkeys(("procedure", "function", "routine"), "Routines must be rewritten."),
    "trigger": "Triggers must be rewritten, and enabled only after the cut-over.",
    **dict.fromkeys(("grant", "role", "user"), "Rights must be granted anew."),
}
_LATE = "It is read by key after its change, so a value can be later than its row."


def assessed(inventory: Inventory, config: Config, dialect: Dialect) -> Assessment:
    """Nothing that the source holds makes it fail."""
    result, sink = Assessment(inventory.name, dialect.name), config.sink.of(dialect.name)
    naming, definitions = (
        Naming(sink, dialect),
        {t.reference: t for t in inventory.schema.definitions},
    )
    sources, listed, refusals = [], {}, {}
    for table in inventory.catalog:
        if is_selected(table, config.source.tables) and naming.is_wanted(table.owner, table.name):
            reference, faults = Reference(table.owner, table.name), Faults()
            listed[reference], refusals[reference] = table, faults
            with faults.noting():
                chosen = select_table(table, config.source.tables, inventory.in_files, faults)
                transform = Transforms(config.source.tables).of(chosen)
                sources.append(SourceTable(definitions[reference], transform))
    clashes = Faults()
    placement = Placement(inventory, sources, sink, dialect, clashes)
    steps, columns = post_load_steps(placement, engine_of(dialect)), list[Finding]()
    for reference, table in listed.items():
        placed = placement.tables.get(reference)
        reasons = [*map(str, refusals[reference].found)]
        reasons += (str(e) for e in clashes.found if f" and {reference} would " in str(e))
        own = list(_columns(table, placed, reasons, config, placement))
        reasons += placement.naming.faults(placed.table) if placed else ()
        has_key = bool(placed.table.key if placed else table.key or table.unique)
        result.objects.append(_table(table, reasons, has_key))
        columns += own
        rows, size, _ = inventory.partitions.get(reference) or (None, None, None)
        result.tables.append(TableSize(table.full_name, rows, size, len(table.columns), has_key))
    result.tables.sort(key=lambda table: (-(table.bytes or 0), -(table.rows or 0)))
    result.objects += [*columns, *(key for placed in placement for key in _keys(placed, dialect))]
    result.objects += (_step(step) for kind in _OBJECTS for step in steps if step.kind == kind)
    result.objects += (
        Finding(kind, name, Fate.TO_PORT, (_PORTING.get(kind, "oni does not carry this kind."),))
        for kind, name in inventory.schema.others
    )
    return result


def _table(table: CatalogTable, refusals: list[str], has_key: bool) -> Finding:
    if refusals:
        return Finding("table", table.full_name, Fate.BLOCKED, tuple(refusals))
    return _carried("table", table.full_name, [NO_KEY] * (not has_key))


def _carried(kind: str, name: str, differences: list[str]) -> Finding:
    return Finding(kind, name, Fate.DIFFERS if differences else Fate.CARRIED, tuple(differences))


def _columns(
    table: CatalogTable,
    placed: Placed | None,
    refusals: list[str],
    config: Config,
    placement: Placement,
) -> Iterator[Finding]:
    """Takes the refusals that concern one column out of the table's."""
    entries = entries_for(table, config.source.tables)
    for column in (c for c in table.columns if passes_filters(c.name, entries)):
        name, start = (
            f"{table.full_name}.{column.name}",
            f"Table {table.full_name}, column {column.name}: ",
        )
        if own := [reason for reason in refusals if reason.startswith(start)]:
            refusals[:] = [reason for reason in refusals if reason not in own]
            reasons = (_sentence(reason.removeprefix(start)) for reason in own)
            yield Finding("column", name, Fate.BLOCKED, tuple(reasons))
        elif placed and not placed.source.has((column.name,)):
            yield Finding("column", name, Fate.TO_PORT, (f"It is {column.type}, and is skipped.",))
        elif placed:
            [landed] = (
                c for c in placed.table.columns if (c.name,) == placed.landed((column.name,))
            )
            try:
                differences = list(column_differences(placement.dialect, placed, landed))
            except MisfitError as misfit:
                reason = f"Its type in sink.types {misfit}."
                yield Finding("column", name, Fate.BLOCKED, (reason,))
                continue
            if landed.type.kind in LARGE_OBJECTS and not placement.inventory.in_files:
                differences.append(_LATE)
            if column.name in placed.source.transform.rules:
                differences.append("It is transformed.")
            yield _carried("column", name, differences)


def _keys(placed: Placed, dialect: Dialect) -> Iterator[Finding]:
    table = placed.table
    nullable = {column.name for column in table.columns if column.nullable}
    for key in filter(None, (table.primary_key, *table.unique)):
        has_nulls = dialect.nulls_are_distinct and key != table.primary_key and nullable & set(key)
        yield _carried("key", f"{table.full_name} ({', '.join(key)})", [ONE_NULL] * bool(has_nulls))


def _step(step: Step) -> Finding:
    if step.omission:
        return Finding(step.kind, step.name, Fate.TO_PORT, (_sentence(step.omission),))
    return _carried(step.kind, step.name, [_sentence(step.difference)] * bool(step.difference))


def _sentence(reason: str) -> str:
    first = reason.partition("\n")[0].rstrip(".")
    is_name = first.partition(" ")[0] in (*DIALECT_NAMES, "oni") or "." in first.partition(" ")[0]
    return f"{first if is_name else first[:1].upper() + first[1:]}."
