"""`oni_checkpoint`: each partition's position, written in the transaction that applies changes."""

from collections.abc import Iterable, Mapping
from typing import Any

from oni_sinks.drivers import catalog
from oni_sinks.drivers.base import Fault, Target, TargetError
from oni_sinks.reading.merge import ResumePoint
from oni_sinks.state.ledger import Fields, Ledger, ledger_table

TABLE = ledger_table(
    "oni_checkpoint",
    {"partition_id": "integer"},
    {
        "next_offset": "bigint",
        "last_mark": "bigint",
        "stream_id": "varchar(64)",
        "source_time": "bigint",
        "converge_until": "bigint",
        "reached_gap": "bigint",
        "accepted_gap": "bigint",
        "owner_number": "bigint",
    },
)
_NO_GAP = {"reached_gap": 0, "accepted_gap": 0}


class FencedError(Exception):
    """The checkpoint names another owner for one of our partitions. The text says how so."""


def place_of(row: Mapping[str, Any]) -> ResumePoint:
    return ResumePoint(row["next_offset"], row["last_mark"], row["stream_id"] or "")


def _fields(place: ResumePoint) -> dict[str, Any]:
    return {"next_offset": place.offset, "last_mark": place.mark, "stream_id": place.stream or None}


class Checkpoint:
    """The rows of the partitions that this process owns. The caller begins and commits."""

    def __init__(
        self, target: Target, group: str, partitions: Iterable[int] = (), topic: str = ""
    ) -> None:
        self.ledger = Ledger(target, TABLE, group, topic)
        self._target = target
        self._places: dict[int, ResumePoint] = {}
        """Where this process has left them."""
        self._has_key = False
        self.partitions = sorted(partitions)
        self._owners: dict[int, int] = {}
        self.converge_until = 0
        """Segments up to this mark may have been applied before."""
        self.accepted_gap = 0

    def rows(self) -> dict[int, dict[str, Any]]:
        """Of every partition, whoever owns it."""
        return {row["partition_id"]: row for row in self.ledger.select()}

    def places(self) -> dict[int, ResumePoint]:
        return {p: place_of(row) for p, row in self.rows().items()} if self.ledger.exists() else {}

    def claim(self) -> None:
        """Fences any earlier owner, once the transaction it may have open has ended."""
        self._owners = self._raise_owners(self.partitions)
        self._has_key = self._is_keyed()

    def reclaim(self) -> None:
        """On a new connection, after a commit that may or may not have been made."""
        # A restore makes the keys after all the rows.
        if not (self._is_keyed() if self._has_key else self.ledger.exists()):
            raise self._gone()
        owners = {p: {"owner_number": owner} for p, owner in self._owners.items()}
        if not self._update(owners, where=owners):
            raise self._lost_footing()

    def fence(self) -> None:
        """Has the group's sinks claim their partitions again, and so look at their tables anew."""
        if rows := self.hold_sinks():
            self._raise_owners(sorted(rows))

    def copy(self, other: "Checkpoint") -> None:
        """Takes another group's position, and keeps the owners."""
        rows = other.rows()
        self._raise_owners(sorted(rows))
        kept = ("group_id", "owner_number")
        fields = {p: {n: v for n, v in row.items() if n not in kept} for p, row in rows.items()}
        self.ledger.update([(new, {"partition_id": p}) for p, new in fields.items()])

    def move(self, places: Mapping[int, ResumePoint]) -> int:
        """Moves every partition and fences its owner. Returns the furthest mark applied."""
        self._raise_owners(sorted(places))
        stream = places[0].stream
        same = [row for row in self.rows().values() if row["stream_id"] == stream]
        furthest = max((max(row["last_mark"], row["converge_until"]) for row in same), default=0)
        # A new topic numbers its gaps afresh.
        rest = {"converge_until": furthest} | ({} if same else _NO_GAP | {"source_time": None})
        self.ledger.update(
            [(_fields(place) | rest, {"partition_id": p}) for p, place in places.items()]
        )
        return furthest

    def check(self) -> None:
        """Opens each transaction. Its row locks make a successor's claim wait for the outcome."""
        self._update_owned({p: {"owner_number": owner} for p, owner in self._owners.items()})

    def load(self) -> dict[int, ResumePoint]:
        rows = self.rows()
        owned = [rows[partition] for partition in self.partitions]
        self.converge_until = max((row["converge_until"] for row in owned), default=0)
        self.accepted_gap = max((row["accepted_gap"] for row in rows.values()), default=0)
        self._places = {row["partition_id"]: place_of(row) for row in owned}
        return dict(self._places)

    @property
    def marks(self) -> dict[int, int]:
        """Of the partitions that it owns."""
        return {partition: place.mark for partition, place in self._places.items()}

    def save(self, places: Mapping[int, ResumePoint], source_time: int | None) -> None:
        # A mark after a move, or an export's, has no time: the target keeps its later changes.
        time = {} if source_time is None else {"source_time": source_time}
        self._update_owned({p: _fields(place) | time for p, place in sorted(places.items())})
        self._places |= places

    def stop_at_gap(self, seq: int) -> None:
        self._update_owned({partition: {"reached_gap": seq} for partition in self.partitions})

    def accept_gap(self) -> int | None:
        """Returns the gap's transaction number, unless no sink has stopped at one."""
        rows = self.hold_sinks().values()
        reached = max((row["reached_gap"] for row in rows), default=0)
        if reached <= max((row["accepted_gap"] for row in rows), default=0):
            return None
        self.ledger.update([({"accepted_gap": reached}, {})])
        return reached

    def hold_sinks(self) -> dict[int, dict[str, Any]]:
        """Waits for the group's open transactions, and keeps new ones out until ours ends."""
        if not self.ledger.exists():
            return {}
        self._lock(sorted(self.rows()))
        return self.rows()

    def _lock(self, partitions: list[int]) -> None:
        self.ledger.update([({"partition_id": p}, {"partition_id": p}) for p in partitions])

    def _update_owned(self, fields: Mapping[int, Mapping[str, Any]]) -> None:
        """Proves the owner, and that the checkpoint is where this process left it."""
        footing = {
            p: {"owner_number": self._owners[p], "next_offset": offset, "last_mark": mark}
            for p, (offset, mark, _) in self._places.items()
        }
        try:
            if not self._update(fields, where=footing):
                raise self._lost_footing()
        except TargetError as error:
            if error.fault is not Fault.CONFIGURATION:
                raise
            self._target.rollback()
            raise (error if self.ledger.exists() else self._gone()) from None

    def _update(self, fields: Mapping[int, Fields], where: Mapping[int, Fields]) -> bool:
        changes = [(new, {"partition_id": p, **where[p]}) for p, new in fields.items()]
        return self.ledger.update(changes) == len(changes)

    def _lost_footing(self) -> Exception:
        rows = self.rows()
        if not rows.keys() >= self._owners.keys():
            return self._gone()
        if any(rows[p]["owner_number"] > owner for p, owner in self._owners.items()):
            return FencedError("Another process has claimed our partitions")
        return FencedError(
            f"{self.ledger.name} is not where this process left it, as after a restore or a "
            "failover. The sink goes on from what the target has"
        )

    def _gone(self) -> TargetError:
        return TargetError(
            Fault.OFFLINE,
            f"its checkpoint in {self.ledger.name} has gone, as during a restore. If it will not "
            "be back, start the sink again",
        )

    def _is_keyed(self) -> bool:
        layout = catalog.describe(self._target, self.ledger.name)
        return bool(layout and layout.unique_keys)

    def _raise_owners(self, partitions: list[int]) -> dict[int, int]:
        self._lock(partitions)
        rows = self.rows()
        owners = {p: rows[p]["owner_number"] + 1 if p in rows else 1 for p in partitions}
        start = _fields(ResumePoint(0)) | _NO_GAP | {"converge_until": 0, "owner_number": 0}
        new = [{"partition_id": p} | start for p in partitions if p not in rows]
        self.ledger.insert(new, may_race=True)
        self.ledger.update([({"owner_number": n}, {"partition_id": p}) for p, n in owners.items()])
        return owners
