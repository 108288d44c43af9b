"""`sink.on_error: suspend_table`: which tables wait, and how they come back."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import replace

from oni_shared.control_notes import Resume
from oni_shared.record import Op
from oni_shared.schema import named_by
from oni_sinks.dialects.layout import ForeignKeys
from oni_sinks.intake.tables import Tables
from oni_sinks.reading.merge import Entry
from oni_sinks.schema_changes.history import Ddl
from oni_sinks.state.table_states import Phase, TableRow

log = logging.getLogger(__name__)


def suspend(tables: Tables, entry: Entry, cause: str, marks: Mapping[int, int]) -> None:
    """The table, and those that foreign keys tie to it. `marks` has each partition's last."""
    source = f"{entry.owner}.{entry.table}"
    sources = {str(tables.naming.target_name(entry.owner, entry.table)): source}
    if entry.op == Op.DDL and (old := Ddl.of(entry).change.old_name):
        sources[str(tables.naming.target_name(old.owner, old.name))] = f"{old.owner}.{old.name}"
    keys = tables.foreign_keys
    rows = {keys.spelled(row["target_table"]): row for row in tables.registry.ledger.select()}
    tied = _tied(keys, sources)
    for name in tied:
        row = rows.get(keys.spelled(name), {})
        name, partition = row.get("target_table", name), row.get("partition_id")
        own = (
            cause if name in sources else f"A foreign key ties it to {source}, which is suspended."
        )
        if name not in sources and tables.states.of(name).phase is Phase.SUSPENDED:
            continue
        last = (
            marks.get(partition, min(marks.values()))
            if partition is not None
            else min(marks.values())
        )
        tables.states.hold(
            name,
            sources.get(name, row.get("source_table", "")),
            own,
            (last, entry.mark),
            entry.partition,
        )
    others = f", with {len(tied) - 1} more that foreign keys tie to it" * (len(tied) > 1)
    log.error(
        "%s is suspended%s, and the other tables go on. %s Once that is mended, run: "
        "oni table resume %s --group %s",
        *(source, others, cause, source, tables.group),
    )


def take_resumes(
    tables: Tables, resumes: Mapping[str, Resume], partitions: Collection[int]
) -> bool:
    """Marks the tables that these ask for, and that are this process's. Whether there are any."""
    states, found = tables.states, False
    for id_, resume in resumes.items():
        suspended = [row for row in states.held(partitions) if row.phase is Phase.SUSPENDED]
        for row in suspended:
            is_named = any(named_by(name, [row.source_table]) for name in resume.tables)
            if is_named and states.of(row.target_table).resume_id != id_:
                found = True
                for other in _fellows(tables, row, suspended):
                    states.put(replace(other, phase=Phase.RESUMING, resume_id=id_))
    return found


def _fellows(tables: Tables, row: TableRow, suspended: list[TableRow]) -> list[TableRow]:
    keys = tables.foreign_keys
    tied = set(map(keys.spelled, _tied(keys, [row.target_table])))
    return [
        r
        for r in suspended
        if (r.failed_mark == row.failed_mark and r.cause == row.cause)
        or keys.spelled(r.target_table) in tied
    ]


def _tied(keys: ForeignKeys, names: Collection[str]) -> list[str]:
    """These, and every table that a chain of foreign keys reaches."""
    found, unseen = {}, list(names)
    while unseen:
        if (spelled := keys.spelled(name := unseen.pop())) not in found:
            found[spelled] = name
            unseen += [str(key.parent) for key in keys.of(name)]
            unseen += [str(key.child) for key in keys.to(name)]
    return list(found.values())
