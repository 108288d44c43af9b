"""What keeps a target from being whole, beside changes that are on their way."""

from collections.abc import Iterator

from oni_producer.outputs.kafka.checkpoint import Checkpoint as Published
from oni_shared.record import EVERY_GROUP
from oni_sinks.dead_letters.store import LetterStore
from oni_sinks.state.table_states import Phase, TableStates
from oni_tools.verify.run import Verification


def hindrances(verification: Verification, published: Published) -> Iterator[str]:
    pipeline = verification.pipeline
    target, letters = pipeline.target, LetterStore(pipeline.target, pipeline.group).ledger
    if count := letters.exists() and letters.count():
        yield f"There are {count:,} dead letter(s). See: oni-sink {target.name} dead-letters list"
    states = TableStates(target, pipeline.group)
    target.rollback()
    notes, load = published.position.notes, published.position.load
    absences = notes.absences if notes else {}
    loading = load.tables if load and load.group in (EVERY_GROUP, pipeline.group) else ()
    for name, transform in verification.tables.items():
        own, row = transform.source.full_name, states.of(name)
        if absence := absences.get(own):
            state = f"{absence.state} at the source"
        elif own in loading or (notes and own not in notes.tables):
            state = "yet to be loaded"
        elif row.phase is not Phase.STREAMING:
            state = f"{'suspended' if row.is_held else row.phase} on the target"
        elif row.loaded_mark <= states.lacks_changes_to != 0:
            state = "short of changes that the topic cannot give"
        else:
            continue
        yield f"{own} is {state}. See: oni table list"
