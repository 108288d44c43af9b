"""What has been replayed, kept in the target and changed in the transaction of the rows."""

from collections.abc import Sequence
from typing import Any

from oni_shared.errors import OniError
from oni_sinks.drivers.base import Target
from oni_sinks.replay.folder import Archived
from oni_sinks.state.ledger import Ledger, ledger_table

CHECKPOINT = ledger_table(
    "oni_replay", {}, {"turn": "bigint", "last_id": "varchar(48)", "last_stamp": "varchar(32)"}
)
# A position alone could not tell a file that was applied from one that came late.
APPLIED = ledger_table("oni_replayed", {"transaction_id": "varchar(48)", "worker": "integer"}, {})
_BEFORE_ALL = "!"


class Progress:
    def __init__(self, target: Target, group: str) -> None:
        self._group = group
        self._checkpoint = Ledger(target, CHECKPOINT, group)
        self._applied = Ledger(target, APPLIED, group)
        self._checkpoint.ensure()
        self._applied.ensure()
        self._row: dict[str, Any] = {"turn": 0, "last_id": _BEFORE_ALL, "last_stamp": _BEFORE_ALL}
        if rows := self._checkpoint.select():
            self._row = {name: rows[0][name] for name in self._row}
        else:
            self._checkpoint.insert([self._row], may_race=True)
        self._start = self._next = self._row

    @property
    def start(self) -> tuple[str, str]:
        """The last id and stamp that were applied before this run."""
        return str(self._start["last_id"]), str(self._start["last_stamp"])

    def is_behind(self, archived: Archived) -> bool:
        """Whether it lies before the place where this run started."""
        if archived.commit_lsn:
            return archived.id <= str(self._start["last_id"])
        return archived.stamp <= str(self._start["last_stamp"])

    def lacking(self, archived: Archived) -> Archived | None:
        """What the target does not have of a transaction that is behind."""
        done = {row["worker"] for row in self._applied.select(transaction_id=archived.id)}
        files = {worker: path for worker, path in archived.files.items() if worker not in done}
        applied = tuple(path for worker, path in archived.files.items() if worker in done)
        return archived._replace(files=files, applied_files=applied) if files else None

    def check(self) -> None:
        """Opens each transaction. It waits for, and detects, another replay or a restore."""
        turn = {"turn": self._next["turn"]}
        if not self._checkpoint.update([(turn, turn)]):
            raise OniError(
                f"Another replay of group {self._group} is applying to this target, so this one "
                "stops. Nothing was applied twice."
            )

    def record(self, batch: Sequence[Archived]) -> None:
        row = self._row
        self._next = {
            "turn": row["turn"] + 1,
            "last_id": max([row["last_id"], *(a.id for a in batch if a.commit_lsn)]),
            "last_stamp": max([row["last_stamp"], *(a.stamp for a in batch)]),
        }
        self._checkpoint.update([(self._next, {})])
        self._applied.insert(
            [{"transaction_id": a.id, "worker": worker} for a in batch for worker in a.files]
        )

    def committed(self) -> None:
        self._row = self._next

    def rolled_back(self) -> None:
        self._next = self._row
