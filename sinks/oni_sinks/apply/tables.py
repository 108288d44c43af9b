"""Finds or creates each source table's replica, and keeps `oni_tables`.

That table says which source table fills a target table. For a table without a key it also says
how far its rows reach: such a table cannot converge, so what it already has must be passed over.
"""

import logging
from dataclasses import dataclass
from time import monotonic
from typing import Any

import orjson

from oni_shared.errors import OniError
from oni_shared.schema import Table
from oni_sinks.apply.checkpoint import Checkpoint
from oni_sinks.apply.fit import Fit
from oni_sinks.apply.ledger import Ledger, ledger_table
from oni_sinks.apply.letters import DeadLetters
from oni_sinks.apply.replica import Change, Replica
from oni_sinks.apply.statements import SpellingReplica
from oni_sinks.dialects.base import TableName
from oni_sinks.drivers import catalog
from oni_sinks.drivers.base import Fault, Target, TargetError
from oni_sinks.naming import Naming
from oni_sinks.reading.merge import Entry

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
# A DBA's change to a target table is noticed within this time.
_LAYOUT_SECONDS = 300


@dataclass
class _Reach:
    applied_mark: int
    refill_epoch: int | None
    """The epoch whose overlap is filling the table anew."""
    is_passing: bool = False


class Tables:
    """Lives no longer than a connection's run of commits: a rollback undoes what it remembers."""

    def __init__(self, target: Target, group: str) -> None:
        self.ledger = Ledger(target, TABLE, group)
        self.letters = DeadLetters(target, group)
        self.letters.load()
        self.group = group
        self.stream = ""
        self.others_partitions: set[int] = set()
        """Those that other processes of the group own."""
        self._fit = Fit(target)
        self._target = target
        self.naming = Naming(target.config.sink, target.dialect, self.ledger.name.schema)
        self._bound: dict[tuple[str, str], tuple[str, Replica, int]] = {}
        self._reaches: dict[TableName, _Reach] = {}
        self._unsaved: dict[TableName, int] = {}
        self._described = monotonic()

    def replica(self, entry: Entry) -> Replica:
        body = entry.body
        name, schema = (body["owner"], body["table"]), body["schema"]
        known = self._bound.get(name)
        if known is not None and schema in (None, known[0]) and known[2] == entry.partition:
            return known[1]
        try:
            source = Table.from_json(*name, orjson.loads(schema or ""))
        except (ValueError, KeyError, TypeError):
            raise OniError(
                f"Cannot read the columns of {'.'.join(name)} from {entry}. "
                "If a later release of oni wrote it, upgrade this one."
            ) from None
        replica = self._bind(source, entry)
        self._bound[name] = (schema or "", replica, entry.partition)
        return replica

    def forget(self, owner: str, table: str) -> None:
        """The target's table has been altered."""
        self._bound.pop((owner, table), None)

    def has_met(self, entry: Entry) -> bool:
        """Whether this table is known to be on this partition, or is of no interest."""
        name = entry.body["owner"], entry.body["table"]
        known = self._bound.get(name)
        return known[2] == entry.partition if known else not self.naming.is_wanted(*name)

    def is_registered(self, owner: str, table: str) -> bool:
        return bool(self.ledger.select(target_table=str(self.naming.target_name(owner, table))))

    def admits(self, change: Change) -> bool:
        """Whether a table without a key still lacks this change. Earlier ones must be written."""
        name, entry = change.replica.name, change.entry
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
        self.ledger.update(
            [
                (
                    {
                        "stream_id": self.stream,
                        "applied_mark": mark,
                        "refill_epoch": self._reaches[name].refill_epoch,
                    },
                    {"target_table": str(name)},
                )
                for name, mark in self._unsaved.items()
            ]
        )
        self._unsaved.clear()
        if monotonic() - self._described > _LAYOUT_SECONDS:
            self._described = monotonic()
            self._bound.clear()
            self._reaches.clear()

    def _bind(self, source: Table, entry: Entry) -> Replica:
        target = self._target
        name = self.naming.target_name(source.owner, source.name)
        self._register(name, source, entry)
        layout = catalog.describe(target, name)
        if layout is None and target.config.sink.create_tables:
            catalog.create(target, name, self.naming.create_table(source))
            log.info("Creating %s for %s.", name, source.full_name)
            layout = catalog.describe(target, name)
        if layout is None:
            raise OniError(
                f"The target has no table {name} for {source.full_name}. "
                "Create it, or set sink.create_tables: true."
            )
        kind = SpellingReplica if target.config.sink.apply == "statements" else Replica
        replica = kind(target.dialect, source, self._fit.usable(source, layout))
        self._fit.report(replica)
        self._warn_of_parted_keys(replica)
        return replica

    def _warn_of_parted_keys(self, replica: Replica) -> None:
        for parent in sorted(replica.layout.parents) if self.others_partitions else ():
            for row in self.ledger.select(target_table=str(parent)):
                if row["partition_id"] in self.others_partitions:
                    log.warning(
                        "A foreign key joins %s to %s, which another sink process applies, so a "
                        "row may come before its parent. Put %s and %s in one of "
                        "kafka.table_groups, or run one process.",
                        *(replica.name, parent, replica.source.full_name, row["source_table"]),
                    )

    def _check_move(self, row: dict[str, Any], entry: Entry) -> None:
        """The table has changed partition, and another process owns the other one."""
        name, other = row["source_table"], row["partition_id"]
        if entry.mark < row["partition_since"]:
            raise OniError(
                f"{name} moves to partition {other} after {entry}, and another process owns that "
                "partition, so its rows could be applied out of order. Stop the sinks, reset the "
                "group to here or earlier, and run one process until it has caught up."
            )
        reached = Checkpoint(self._target, self.group, ()).rows().get(other, {}).get("last_mark", 0)
        if reached < entry.mark - 1:
            raise TargetError(
                Fault.TRANSIENT, f"{name} has moved from partition {other}, which must finish first"
            )

    def _register(self, name: TableName, source: Table, entry: Entry) -> None:
        own = {"target_table": str(name)}
        placed = {"partition_id": entry.partition, "partition_since": entry.mark}
        rows = self.ledger.select(target_table=str(name))
        if not rows:
            self.ledger.insert([{**own, **placed, "source_table": source.full_name}])
        elif rows[0]["source_table"] != source.full_name:
            raise OniError(
                f"{rows[0]['source_table']} and {source.full_name} would both land in {name}. "
                "Part them with sink.schemas or sink.tables. If the first is gone for good, "
                f"delete its row from {self.ledger.name}."
            )
        elif entry.mark and rows[0]["partition_id"] != entry.partition:
            if rows[0]["partition_id"] in self.others_partitions:
                self._check_move(rows[0], entry)
            self.ledger.update([(placed, own)])
        if rows and rows[0]["stream_id"] == self.stream:
            self._reaches.setdefault(name, _Reach(rows[0]["applied_mark"], rows[0]["refill_epoch"]))
        else:
            self._reaches.setdefault(name, _Reach(0, None))
