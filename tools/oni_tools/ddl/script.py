"""The text of a script. It is whole or not at all, so that no half of a schema lands in a pipe."""

import logging
from collections.abc import Iterator

from oni_shared.config import Config
from oni_shared.errors import ConfigError, OniError, gathering
from oni_sinks.dialects.base import Dialect
from oni_tools.ddl.engines import engine_of
from oni_tools.ddl.inventory import Inventory
from oni_tools.ddl.phases import Phase
from oni_tools.ddl.placement import Placement
from oni_tools.ddl.post_load import post_load_steps
from oni_tools.ddl.tables import selected_tables

log = logging.getLogger(__name__)

_WHEN = {
    "indexes": "The sink may be running.",
    "constraints": "The sink may be running, once its loads are done.",
    "counters": "Run this after the last write to the source has reached the target.",
}


def place(inventory: Inventory, config: Config, target: str, dialect: Dialect) -> Placement:
    sources = selected_tables(inventory, config.source)
    with gathering() as faults:
        placement = Placement(inventory, sources, config.sink.of(target), dialect, faults)
    if not (tables := [placed.table for placed in placement]):
        raise ConfigError("sink.tables selects none of the tables. Correct its patterns.")
    schema, naming = inventory.schema, placement.naming
    named = [(r.owner or "", r.name) for r in (*placement.tables, *schema.views, *schema.sequences)]
    for setting in naming.unmatched(named):
        log.warning("%s matches none of the tables.", setting)
    for warning in (each for table in tables for each in naming.unmatched_columns(table)):
        log.warning("%s", warning)
    for note in schema.notes:
        log.warning("%s", note)
    return placement


def tables_script(placement: Placement) -> str:
    naming = placement.naming
    if faults := [fault for placed in placement for fault in naming.faults(placed.table)]:
        raise OniError("\n".join(faults))
    scripts = []
    # PostgreSQL names a key after its table, and gives way only to a name that is there.
    for placed in sorted(placement, key=lambda p: not p.name.name.endswith(("_pkey", "_key"))):
        lines = [_remark(note) for note in placed.source.notes]
        if placed.table.columns:
            lines.append(naming.create_table(placed.table) + ";")
        scripts.append("\n".join(lines))
    return "\n\n".join(scripts)


def post_load_script(placement: Placement, phase: Phase | None) -> str:
    return "\n".join(_post_load_lines(placement, phase))


def _post_load_lines(placement: Placement, phase: Phase | None) -> Iterator[str]:
    engine = engine_of(placement.dialect)
    steps = [step for step in post_load_steps(placement, engine) if step.belongs_to(phase)]
    yield _comment(_WHEN[phase or "counters"])
    if any(step.action.statements for step in steps):
        yield from filter(None, [_comment(engine.advice), *engine.heading])
        yield from map(engine.terminated, engine.session)
    for step in steps:
        if step.omission:
            yield from filter(None, [_remark(step.remark), _comment(step.original)])
        elif step.difference:
            yield _remark(f"{step.name}: {step.difference}.")
        yield from map(engine.terminated, step.action.statements)


def _remark(text: str) -> str:
    """Warns, since a script may go straight into a pipe. Returns the text as a comment."""
    log.warning("%s", text)
    return _comment(text)


def _comment(text: str) -> str:
    return "\n".join(f"-- {line}" for line in text.splitlines())
