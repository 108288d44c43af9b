"""`oni_dead_letters`: the changes that `sink.on_error` has set aside.

Each letter names the rows that it would write, by a digest of their keys. When a later change
reaches one of those rows the letter is marked, in that change's transaction, so that a retry can
never put an older row over a newer one.
"""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import IntFlag
from hashlib import blake2b
from typing import Any, NamedTuple

import orjson

from oni_shared.errors import OniError
from oni_shared.record import Header, Op, Row, json_text
from oni_sinks.apply.ledger import Ledger, ledger_table
from oni_sinks.apply.replica import Change, Replica
from oni_sinks.drivers.base import Target
from oni_sinks.reading.merge import Entry

_LONGEST_ERROR = 900
TABLE = ledger_table(
    "oni_dead_letters",
    {"stream_id": "varchar(32)", "seq": "bigint", "change_index": "bigint"},
    {
        "source_table": "lvarchar(260)",
        "op": "varchar(16)",
        "set_aside": "bigint",
        "error_text": f"lvarchar({_LONGEST_ERROR})",
        "old_key": "varchar(32)",
        "new_key": "varchar(32)",
        "superseded": "smallint",
        "record_json": "text",
    },
)
_EVERY_ROW = "*"
_EMPTYING = (Op.TRUNCATE.value, Op.LOAD_BEGIN.value)


class Superseded(IntFlag):
    """Which of a letter's rows a later change has reached."""

    NEITHER = 0
    OLD = 1
    NEW = 2
    BOTH = 3


class Refusal(NamedTuple):
    change: Change
    reason: str | None
    """None for a change that only shares a transaction with the one at fault."""


class LetterId(NamedTuple):
    stream_id: str
    seq: int
    change_index: int

    @classmethod
    def of(cls, row: dict[str, Any]) -> "LetterId":
        return cls(*(row[name] for name in cls._fields))


def entry_of(row: dict[str, Any]) -> Entry:
    record = json.loads(row["record_json"])
    header, body = Header(**record["header"]), record["body"]
    return Entry(header.seq, body["index"], header, body, record["partition"], record["offset"], 0)


class DeadLetters:
    """Lives no longer than a connection's run of commits: a rollback undoes what it remembers."""

    def __init__(self, target: Target, group: str) -> None:
        self.ledger = Ledger(target, TABLE, group)
        self._sink = target.config.sink
        self._marks: dict[LetterId, Superseded] = {}
        self._by_row: dict[str, dict[str, list[tuple[LetterId, Superseded]]]] = {}

    def __len__(self) -> int:
        return len(self._marks)

    def load(self) -> list[dict[str, Any]]:
        """Every letter, without its record."""
        rows = self.ledger.select(without=["record_json"]) if self.ledger.exists() else []
        self._marks.clear()
        self._by_row.clear()
        for row in rows:
            self._remember(row)
        return rows

    def set_aside(self, stream: str, refusals: Sequence[Refusal]) -> None:
        if not refusals:
            return
        rows = [_row(stream, *refusal) for refusal in refusals]
        self.ledger.ensure()
        # Reprocessing meets a letter's change again.
        self.remove([id_ for id_ in map(LetterId.of, rows) if id_ in self._marks])
        if len(self) + len(rows) > self._sink.max_dead_letters:
            raise OniError(
                f"Setting aside {refusals[0].change.entry} would pass sink.max_dead_letters "
                f"({self._sink.max_dead_letters}). Retry or drop those in {self.ledger.name}, "
                "or raise the limit."
            )
        self.ledger.insert(rows)
        for row in rows:
            self._remember(row)

    def note_applied(self, stream: str, changes: Iterable[Change]) -> None:
        """Marks the earlier letters of these rows, and drops those of these very changes."""
        marks: dict[LetterId, Superseded] = {}
        delivered = []
        for change in changes:
            if not (letters := self._by_row.get(change.replica.source.full_name)):
                continue
            own = LetterId(stream, change.entry.seq, change.entry.index)
            if own in self._marks:
                delivered.append(own)
            keys = _keys(change)
            for key in letters if _EVERY_ROW in keys else filter(None, {*keys, _EVERY_ROW}):
                for id_, side in letters.get(key, ()):
                    if id_ in self._marks and (id_.stream_id != stream or id_ < own):
                        marks[id_] = marks.get(id_, self._marks[id_]) | side
        changed = {id_: mark for id_, mark in marks.items() if mark != self._marks[id_]}
        for id_ in changed:
            # A retry or a repair may have marked it since it was loaded.
            for row in self.ledger.select(without=["record_json"], **id_._asdict()):
                changed[id_] |= row["superseded"]
        self.ledger.update(
            [({"superseded": int(mark)}, id_._asdict()) for id_, mark in changed.items()]
        )
        self._marks |= changed
        self.remove(delivered)

    def remove(self, ids: Sequence[LetterId]) -> None:
        self.ledger.delete([id_._asdict() for id_ in ids])
        for id_ in ids:
            self._marks.pop(id_, None)

    def _remember(self, row: dict[str, Any]) -> None:
        id_ = LetterId.of(row)
        self._marks[id_] = Superseded(row["superseded"])
        letters = self._by_row.setdefault(row["source_table"], defaultdict(list))
        letters[row["old_key"] or ""].append((id_, Superseded.OLD))
        letters[row["new_key"] or ""].append((id_, Superseded.NEW))


def _row(stream: str, change: Change, reason: str | None) -> dict[str, Any]:
    entry, source = change.entry, change.replica.source
    record = {
        "header": entry.header._asdict(),
        "body": {**entry.body, "schema": json_text(source.to_json())},
        "partition": entry.partition,
        "offset": entry.offset,
    }
    old_key, new_key = _keys(change)
    # Both texts are ASCII, so that no target can refuse them too.
    error = reason and json.dumps(reason)[1:-1].replace('\\"', '"')[:_LONGEST_ERROR]
    return LetterId(stream, entry.seq, entry.index)._asdict() | {
        "source_table": source.full_name,
        "op": entry.body["op"],
        "set_aside": int(time.time()),
        "error_text": error,
        "old_key": old_key,
        "new_key": new_key,
        "superseded": int(Superseded.NEITHER),
        "record_json": json.dumps(record),
    }


def _keys(change: Change) -> tuple[str | None, str | None]:
    if change.entry.body["op"] in _EMPTYING:
        return _EVERY_ROW, _EVERY_ROW
    return _digest(change.replica, change.before), _digest(change.replica, change.after)


def _digest(replica: Replica, row: Row | None) -> str | None:
    """None without a key: such a change finds its row by every value, so no order matters."""
    if row is None or not replica.key:
        return None
    return blake2b(orjson.dumps([row[name] for name in replica.key]), digest_size=16).hexdigest()
