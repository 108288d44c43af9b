"""`oni_tables`: each target table's source table and partition, for one group.

For a table without a key it also says how far its rows reach: such a table cannot converge, so what
it already has must be passed over.
"""

import logging
from dataclasses import dataclass
from typing import Any

from oni_shared.errors import OniError
from oni_sinks.dialects.base import TableName
from oni_sinks.drivers.base import Fault, Target, TargetError
from oni_sinks.reading.merge import Entry
from oni_sinks.state.checkpoint import Checkpoint
from oni_sinks.state.ledger import Ledger, ledger_table

log = logging.getLogger(__name__)

TABLE = ledger_table(
    "oni_tables",
    {"target_table": "lvarchar(260)"},
    {
        "source_table": "lvarchar(260)",
        "partition_id": "integer",
        "partition_since": "bigint",
        "stream_id": "varchar(64)",
        "applied_mark": "bigint",
        "refill_epoch": "integer",
    },
)


@dataclass
class _Reach:
    applied_mark: int
    refill_epoch: int | None
    """The epoch whose overlap is filling the table anew."""
    is_passing: bool = False


class Registry:
    """Lives no longer than a connection's run of commits: a rollback undoes what it remembers."""

    def __init__(self, target: Target, group: str) -> None:
        self.ledger = Ledger(target, TABLE, group)
        self.stream = ""
        self.others_partitions: set[int] = set()
        """Those that other processes of the group own."""
        self._target = target
        self._group = group
        self._reaches: dict[TableName, _Reach] = {}
        self._unsaved: dict[TableName, int] = {}

    def row(self, name: TableName) -> dict[str, Any] | None:
        return next(iter(self.ledger.select(target_table=str(name))), None)

    def partitions(self) -> dict[str, int | None]:
        """By target table, as last committed by any process."""
        return {row["target_table"]: row["partition_id"] for row in self.ledger.select()}

    def register(self, name: TableName, source: str, entry: Entry) -> None:
        own = {"target_table": str(name)}
        # A dead letter or an archive does not say where the table is now.
        partition = entry.partition if entry.mark and entry.header.epoch else None
        placed = {"partition_id": partition, "partition_since": entry.mark}
        if (row := self.row(name)) is None:
            self.ledger.insert([{**own, **placed, "source_table": source}], may_race=True)
        elif row["source_table"] != source:
            raise OniError(
                f"{row['source_table']} and {source} would both land in {name}. "
                "Part them with sink.schemas or sink.tables. If the first is gone for good, "
                f"delete its row from {self.ledger.name}."
            )
        elif partition not in (None, row["partition_id"]):
            if row["partition_id"] in self.others_partitions:
                self._check_move(row, entry)
            self.ledger.update([(placed, own)])
        if row and row["stream_id"] == self.stream:
            self._reaches.setdefault(name, _Reach(row["applied_mark"], row["refill_epoch"]))
        else:
            self._reaches.setdefault(name, _Reach(0, None))

    def rename(self, old: TableName, new: TableName, source: str, entry: Entry) -> None:
        """A table without a key keeps its reach."""
        self.save()
        if self.row(old) is None:
            return
        if new != old:
            self.ledger.delete([{"target_table": str(new)}])
        placed = {"partition_id": entry.partition, "partition_since": entry.mark}
        named = {"target_table": str(new), "source_table": source}
        self.ledger.update([(named | placed, {"target_table": str(old)})])
        for name in (old, new):
            self._reaches.pop(name, None)

    def wait_for_others(self, entry: Entry) -> None:
        """Until every other process has applied all that comes before this record."""
        rows = Checkpoint(self._target, self._group).rows() if self.others_partitions else {}
        for other in self.others_partitions:
            if rows.get(other, {}).get("last_mark", 0) < entry.mark - 1:
                name = f"{entry.owner}.{entry.table}"
                raise TargetError(
                    Fault.TRANSIENT, f"{name} waits for partition {other} to catch up"
                )

    def lacks(self, name: TableName, entry: Entry) -> bool:
        """Whether a table without a key still lacks this change. Earlier ones must be written."""
        reach, header = self._reaches[name], entry.header
        repeats = header.overlap and header.load is None
        if entry.mark <= reach.applied_mark or (repeats and header.epoch != reach.refill_epoch):
            if not reach.is_passing and self._target.query(self._target.dialect.any_row(name)):
                reach.is_passing = True
                log.info("%s has no key: passing over the changes that it already has.", name)
            if reach.is_passing:
                return False
            reach.applied_mark = entry.mark - 1
            reach.refill_epoch = header.epoch if repeats else None
        self._unsaved[name] = entry.mark
        return True

    def save(self) -> None:
        """Call just before a commit."""
        changes = []
        for name, mark in self._unsaved.items():
            reach = {"applied_mark": mark, "refill_epoch": self._reaches[name].refill_epoch}
            changes.append(({"stream_id": self.stream} | reach, {"target_table": str(name)}))
        self.ledger.update(changes)
        self._unsaved.clear()

    def _check_move(self, row: dict[str, Any], entry: Entry) -> None:
        """The table has changed partition, and another process owns the other one."""
        name, other = row["source_table"], row["partition_id"]
        if entry.mark < row["partition_since"]:
            raise OniError(
                f"{name} moves to partition {other} after {entry}, and another process owns that "
                "partition, so its rows could be applied out of order. Stop the sinks, reset the "
                "group to here or earlier, and run one process until it has caught up."
            )
        reached = Checkpoint(self._target, self._group).rows().get(other, {}).get("last_mark", 0)
        if reached < entry.mark - 1:
            raise TargetError(
                Fault.TRANSIENT, f"{name} has moved from partition {other}, which must finish first"
            )
