"""Hands target tables from one pipeline to another, with what the sink's own tables say of them."""

from collections.abc import Sequence
from itertools import compress

from oni_shared.errors import OniError
from oni_shared.schema import matches_any
from oni_sinks.dead_letters import store
from oni_sinks.drivers.base import Target
from oni_sinks.schema_changes import history
from oni_sinks.state import registry, table_states
from oni_sinks.state.checkpoint import Checkpoint
from oni_sinks.state.fillers import Fillers
from oni_sinks.state.ledger import NO_TOPIC, Ledger, topic_of


def hand_over(target: Target, giver: str, group: str, patterns: Sequence[str]) -> list[str]:
    """Within the caller's transaction. Returns the lines to show."""
    fillers, topic = Fillers(target, group), topic_of(target)
    rows = [row for row in fillers.rows.values() if row["group_id"] == giver]
    names = [row["target_table"].partition(".")[::2] for row in rows]
    for pattern in patterns or ["*"]:
        if not any(matches_any([pattern], *name) for name in names):
            raise OniError(
                f"Group {giver} fills no table{f' like {pattern}' if patterns else ''}. "
                f"Nothing was changed. {fillers.ledger.name} lists each table's group."
            )
    rows = list(compress(rows, (matches_any(patterns or ["*"], *name) for name in names)))
    fillers.ledger.ensure()
    for scope in {(group, topic), *((giver, row["topic"]) for row in rows)}:
        Checkpoint(target, scope[0], topic=scope[1]).fence()
    same_topic = [row for row in rows if row["topic"] == topic != NO_TOPIC and giver != group]
    is_new = not any(fillers.ours.items() <= row.items() for row in fillers.rows.values())
    if same_topic and is_new:
        Checkpoint(target, group).copy(Checkpoint(target, giver))
    _move_entries(target, giver, group, [row["target_table"] for row in same_topic])
    lines = []
    for row in rows:
        fillers.store(row, **fillers.ours, source_database=None)
        how = "goes on where that stopped"
        if not (is_new and row in same_topic):
            how = "keeps its own position: load the table again unless that suits its rows"
        lines.append(f"{row['target_table']}: taken from {giver}. Group {group} {how}.")
    return lines


def _move_entries(target: Target, giver: str, group: str, tables: Sequence[str]) -> None:
    """A table's reach, schema changes and dead letters hold for any group of the same topic."""
    theirs = Ledger(target, registry.TABLE, giver)
    names = [row["source_table"] for name in tables for row in theirs.select(target_table=name)]
    owns = [{"source_table": name} for name in names]
    for table in (registry.TABLE, history.TABLE, table_states.TABLE):
        if (ledger := Ledger(target, table, giver)).exists():
            for own in owns:
                Ledger(target, table, group).delete([own])
                ledger.update([({"group_id": group}, own)])
    their_letters, our_letters = (store.LetterStore(target, name) for name in (giver, group))
    for own in owns if their_letters.ledger.exists() else ():
        for id_ in map(store.LetterId.of, their_letters.listed(**own)):
            letters = their_letters.read(**id_._asdict())
            their_letters.remove([id_])
            our_letters.remove([id_])
            our_letters.add([letter | {"group_id": group} for letter in letters])
