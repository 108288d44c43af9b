"""Whether the group's processes may share the partitions.

Tables that a foreign key of the target joins must be applied in the source's order. If they lie on
different partitions, or might, the process that has partition 0 takes all, and the rest stand by.
"""

from collections.abc import Iterable

from oni_sinks.intake.tables import Tables
from oni_sinks.reading.merge import Entry


class PartedTablesError(Exception):
    def __init__(self, entries: list[Entry]) -> None:
        self.entries = entries
        """The first records of the tables that must be registered, for the others to see."""


def parted_tables(tables: Tables, among: Iterable[str] | None = None) -> str | None:
    """Says which foreign key keeps the partitions together, if one does."""
    keys = tables.foreign_keys
    if among is not None and not (among := [n for n in among if keys.of(n) or keys.to(n)]):
        return None
    partitions = {keys.spelled(name): p for name, p in tables.registry.partitions().items()}
    for name in partitions if among is None else map(keys.spelled, among):
        for key in (*keys.of(name), *keys.to(name)):
            other = key.parent if keys.spelled(key.child) == name else key.child
            partition = partitions.get(keys.spelled(other))
            if partition is None and tables.naming.may_fill(other):
                return (
                    f"a foreign key joins {name} to {other}, whose partition is not known yet. "
                    "If the source has no such table, name it in sink.tables.exclude"
                )
            if None not in (partition, own := partitions[name]) and partition != own:
                return (
                    f"a foreign key joins {name} to {other}, which is on another partition. "
                    "To share the work, put both in one of kafka.table_groups"
                )
    return None


def check_sharing(tables: Tables, firsts: list[Entry]) -> None:
    """Call before the first write to these tables."""
    names = (str(tables.replica(entry).name) for entry in firsts)
    if tables.registry.others_partitions and parted_tables(tables, names):
        raise PartedTablesError(firsts)
