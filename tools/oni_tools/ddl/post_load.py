"""All that a loaded target still lacks, in the order in which it can be added."""

from collections.abc import Iterator
from functools import partial

from oni_shared.sql.ddl_model import NumberSequence
from oni_shared.types import Family
from oni_sinks.rewrite.terms import InexactError
from oni_tools.ddl.engines.base import Engine
from oni_tools.ddl.keys import Keys
from oni_tools.ddl.phases import PHASES
from oni_tools.ddl.placement import Placed, Placement
from oni_tools.ddl.rules import Rules
from oni_tools.ddl.steps import Action, Step


def post_load_steps(placement: Placement, engine: Engine) -> list[Step]:
    """Every phase is worked out each time, so that a name is the same in each."""
    keys, rules = Keys(placement, engine), Rules(placement, engine)
    steps = [
        *keys.paddings(),
        *keys.indexes,
        *_sequences(placement, engine),
        *(step for placed in placement for step in _counters(placed, engine)),
        *(step for placed in placement for step in rules.of_table(placed)),
        *keys.foreign_keys,
        *rules.views(),
    ]
    return sorted(steps, key=lambda step: PHASES.index(step.phase))


def _sequences(placement: Placement, engine: Engine) -> Iterator[Step]:
    inventory = placement.inventory

    def create(sequence: NumberSequence) -> Action:
        if inventory.origin == "server" and sequence.reference not in inventory.partitions:
            raise InexactError("the source does not tell its next value")
        return engine.sequence(placement.object_name(sequence.reference), sequence)

    for reference, sequence in inventory.schema.sequences.items():
        if not placement.is_excluded(reference):
            stale = (
                f"it goes on from {sequence.following}, as in the file. The source may be further"
            )
            step = Step("counters", "sequence", str(reference))
            step = step._replace(difference=stale * (inventory.origin == "files"))
            yield step.taken(partial(create, sequence))


def _counters(placed: Placed, engine: Engine) -> Iterator[Step]:
    dialect = engine.dialect
    for place, (column, counter) in enumerate(placed.counters.items()):
        step = Step("counters", "counter", f"{placed.table.full_name}.{column}")
        advice = f"Number new rows from {counter.start}, and above every loaded row"
        if place and engine.indexes_counters:
            yield step._replace(omission=f"{dialect.name} allows one a table. {advice}")
        elif engine.pads and dialect.storage(placed.types[column]).family is not Family.INTEGER:
            yield step._replace(omission=f"the column is {placed.types[column]} here. {advice}")
        else:
            action = engine.prepare_counter(placed, column)
            yield Step("indexes", "AUTO_INCREMENT", step.name, action, needed_by="counters")
            yield step.taken(partial(engine.counter, placed, column, counter))
