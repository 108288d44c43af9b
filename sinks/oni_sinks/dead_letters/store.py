"""`oni_dead_letters`: one row for each change that is set aside."""

import json
import time
from collections.abc import Mapping, Sequence
from enum import IntFlag
from hashlib import blake2b
from typing import Any, NamedTuple

import orjson

from oni_shared.core.image import AnyRow
from oni_shared.record import Header, json_text
from oni_sinks.drivers.base import DataFaultError, Target
from oni_sinks.planning.changes import RowChange
from oni_sinks.planning.rules import TableRules
from oni_sinks.reading.merge import Entry
from oni_sinks.state.ledger import Ledger, ledger_table

_LONGEST_ERROR = 900
_PIECE_CHARACTERS = 100_000
_ID = {"stream_id": "varchar(32)", "seq": "bigint", "change_index": "bigint"}
TABLE = ledger_table(
    "oni_dead_letters",
    _ID,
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
PIECES = ledger_table("oni_dead_letter_pieces", _ID | {"piece": "integer"}, {"record_json": "text"})
"""The records that are too large for one of the target's statements."""
_IN_PIECES = '{"in_pieces": true}'
EVERY_ROW = "*"

Letter = dict[str, Any]
"""A row of the table."""


class Superseded(IntFlag):
    """Which of a letter's rows a later change has reached."""

    NEITHER = 0
    OLD = 1
    NEW = 2
    BOTH = 3
    EMPTIED = 4
    """The table was emptied later."""


class LetterId(NamedTuple):
    stream_id: str
    seq: int
    change_index: int

    @classmethod
    def of(cls, letter: Letter) -> "LetterId":
        return cls(*(letter[name] for name in cls._fields))


def digest(table: TableRules, row: AnyRow) -> str:
    """Of its key or, without one, of the row."""
    names = table.key or [name for name in table.columns if name not in table.late_columns]
    return blake2b(orjson.dumps([row.get(name) for name in names]), digest_size=16).hexdigest()


def letter_of(stream: str, change: RowChange, reason: str | None, converges: bool) -> Letter:
    entry, table = change.entry, change.table
    record = {
        "header": entry.header._asdict(),
        "body": {**entry.body(), "schema": json_text(table.source.to_json()), "sql": None},
        "partition": entry.partition,
        "offset": entry.offset,
        "converges": converges,
    }
    old_key = digest(table, change.before) if change.before and table.key else None
    new_key = digest(table, change.after) if change.after else None
    # Both texts are ASCII, so that no target can refuse them too.
    error = reason and json.dumps(reason)[1:-1].replace('\\"', '"')[:_LONGEST_ERROR]
    return LetterId(stream, entry.seq, entry.index)._asdict() | {
        "source_table": table.source.full_name,
        "op": entry.op,
        "set_aside": int(time.time()),
        "error_text": error,
        "old_key": EVERY_ROW if change.empties else old_key,
        "new_key": EVERY_ROW if change.empties else new_key,
        "superseded": int(Superseded.NEITHER),
        "record_json": json.dumps(record),
    }


def entry_of(letter: Letter) -> Entry:
    record = json.loads(letter["record_json"])
    header, body = Header(**record["header"]), record["body"]
    return Entry.of(header, body, record["partition"], record["offset"], 0)


def was_converging(letter: Letter) -> bool:
    record = json.loads(letter["record_json"])
    return bool(record.get("converges", record["header"]["overlap"]))


class LetterStore:
    """The caller begins and commits."""

    def __init__(self, target: Target, group: str) -> None:
        self.ledger = Ledger(target, TABLE, group)
        self._pieces = Ledger(target, PIECES, group)
        self._target = target
        self._exists = False

    def listed(self, **where: Any) -> list[Letter]:
        """Without their records."""
        self._exists = self._exists or self.ledger.exists()
        return self.ledger.select(without=["record_json"], **where) if self._exists else []

    def read(self, **where: Any) -> list[Letter]:
        letters = self.ledger.select(**where)
        for letter in letters:
            if letter["record_json"] == _IN_PIECES:
                pieces = self._pieces.select(**LetterId.of(letter)._asdict())
                letter["record_json"] = "".join(piece["record_json"] for piece in pieces)
        return letters

    def add(self, letters: Sequence[Letter]) -> None:
        if not self._exists:
            self.ledger.ensure()
            self._exists = True
        self.ledger.insert([each for each in letters if not _is_large(each)])
        for letter in filter(_is_large, letters):
            try:
                with self._target.savepoint():
                    self.ledger.insert([letter])
            except DataFaultError:
                self._add_in_pieces(letter)

    def mark(self, marks: Mapping[LetterId, Superseded]) -> None:
        """Adds to what each has: a retry or a repair may have marked it too."""
        self.ledger.update(
            [
                ({"superseded": int(mark | letter["superseded"])}, id_._asdict())
                for id_, mark in marks.items()
                for letter in self.listed(**id_._asdict())
            ]
        )

    def remove(self, ids: Sequence[LetterId]) -> None:
        wheres = [id_._asdict() for id_ in ids]
        self.ledger.delete(wheres)
        if wheres and self._pieces.exists():
            self._pieces.delete(wheres)

    def _add_in_pieces(self, letter: Letter) -> None:
        text, id_ = letter["record_json"], LetterId.of(letter)._asdict()
        self.ledger.insert([letter | {"record_json": _IN_PIECES}])
        self._pieces.ensure()
        for number, start in enumerate(range(0, len(text), _PIECE_CHARACTERS)):
            piece = text[start : start + _PIECE_CHARACTERS]
            self._pieces.insert([id_ | {"piece": number, "record_json": piece}])


def _is_large(letter: Letter) -> bool:
    return len(letter["record_json"]) > _PIECE_CHARACTERS
