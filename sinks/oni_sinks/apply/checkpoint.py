"""`oni_checkpoint`: each partition's position, written in the transaction that applies changes."""

from collections.abc import Iterable, Mapping
from typing import Any

from oni_sinks.apply.ledger import Ledger, ledger_table
from oni_sinks.drivers.base import Target
from oni_sinks.reading.merge import Place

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
    """Another process has claimed one of our partitions."""


def place_of(row: Mapping[str, Any]) -> Place:
    return Place(row["next_offset"], row["last_mark"], row["stream_id"] or "")


def _fields(place: Place) -> dict[str, Any]:
    return {"next_offset": place.offset, "last_mark": place.mark, "stream_id": place.stream or None}


class Checkpoint:
    """The rows of the partitions that this process owns. The caller begins and commits."""

    def __init__(self, target: Target, group: str, partitions: Iterable[int]) -> None:
        self.ledger = Ledger(target, TABLE, group)
        self.partitions = sorted(partitions)
        self._owners: dict[int, int] = {}
        self.converge_until = 0
        """Segments up to this mark may have been applied before."""
        self.accepted_gap = 0

    def rows(self) -> dict[int, dict[str, Any]]:
        """Of every partition, whoever owns it."""
        return {row["partition_id"]: row for row in self.ledger.select()}

    def claim(self) -> None:
        """Fences any earlier owner, once the transaction it may have open has ended."""
        self._owners = self._raise_owners(self.partitions)

    def move(self, places: Mapping[int, Place]) -> int:
        """Moves every partition and fences its owner. Returns the furthest mark applied."""
        self._raise_owners(sorted(places))
        stream = places[0].stream
        same = [row for row in self.rows().values() if row["stream_id"] == stream]
        furthest = max((max(row["last_mark"], row["converge_until"]) for row in same), default=0)
        # A new topic numbers its gaps afresh.
        rest = {"converge_until": furthest} | ({} if same else _NO_GAP)
        self.ledger.update(
            [(_fields(place) | rest, {"partition_id": p}) for p, place in places.items()]
        )
        return furthest

    def check(self) -> None:
        """Opens each transaction. Its row locks make a successor's claim wait for the outcome."""
        self._update_owned({p: {"owner_number": owner} for p, owner in self._owners.items()})

    def load(self) -> dict[int, Place]:
        rows = self.rows()
        owned = [rows[partition] for partition in self.partitions]
        self.converge_until = max((row["converge_until"] for row in owned), default=0)
        self.accepted_gap = max((row["accepted_gap"] for row in rows.values()), default=0)
        return {row["partition_id"]: place_of(row) for row in owned}

    def save(self, places: Mapping[int, Place], source_time: int | None) -> None:
        time = {"source_time": source_time}
        self._update_owned({p: _fields(place) | time for p, place in sorted(places.items())})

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
        changes = [
            (new, {"partition_id": partition, "owner_number": self._owners[partition]})
            for partition, new in fields.items()
        ]
        if self.ledger.update(changes) != len(changes):
            raise FencedError

    def _raise_owners(self, partitions: list[int]) -> dict[int, int]:
        self._lock(partitions)
        rows = self.rows()
        owners = {p: rows[p]["owner_number"] + 1 if p in rows else 1 for p in partitions}
        start = _fields(Place(0)) | _NO_GAP | {"converge_until": 0, "owner_number": 0}
        self.ledger.insert([{"partition_id": p} | start for p in partitions if p not in rows])
        self.ledger.update([({"owner_number": n}, {"partition_id": p}) for p, n in owners.items()])
        return owners
