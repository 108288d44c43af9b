"""Which partition a table's records go to. A table that changed partition could be reordered."""

from collections.abc import Iterable, Sequence
from zlib import crc32

from oni_producer.outputs.kafka.checkpoint import TableEntry
from oni_shared.errors import ConfigError
from oni_shared.schema import Table, matches_any

Group = tuple[str, ...]


class Placement:
    def __init__(
        self, groups: Sequence[Group], partitions: int, placed: Iterable[TableEntry]
    ) -> None:
        self._groups = groups
        self._partitions = partitions
        self._placed: dict[str, int] = {}
        self._first_members: dict[Group, TableEntry] = {}
        for entry in placed:
            self._placed[entry.full_name] = entry.partition
            if group := self._group(entry):
                first = self._first_members.setdefault(group, entry)
                if first.partition != entry.partition:
                    raise ConfigError(
                        f"target.kafka.table_groups joins {first.full_name} (on partition "
                        f"{first.partition}) and {entry.full_name} (on partition "
                        f"{entry.partition}), but a published table moves only on request. "
                        "Undo that change, or let the sinks catch up and run "
                        "`oni-producer --move-tables` (docs/scaling.md)."
                    )

    def partition(self, table: Table | TableEntry) -> int:
        if table.full_name in self._placed:
            return self._placed[table.full_name]
        group = self._group(table)
        if group in self._first_members:
            return self._first_members[group].partition
        return crc32((group[0] if group else table.full_name).encode()) % self._partitions

    def _group(self, table: Table | TableEntry) -> Group:
        """The group with a glob for `name` or `owner.name`; empty if there is none."""
        groups = [group for group in self._groups if matches_any(group, table.owner, table.name)]
        if len(groups) > 1:
            raise ConfigError(
                f"target.kafka.table_groups puts {table.full_name} in both {list(groups[0])} and "
                f"{list(groups[1])}. Merge the groups, or narrow a pattern."
            )
        return groups[0] if groups else ()
