"""Makes a load's transactions, and keeps the state that lets it resume."""

import logging
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from more_itertools import constrained_batches

from oni_producer.load.rows import CHUNK_BYTES, NotNowError, Rows
from oni_producer.model.events import Transaction
from oni_producer.model.position import Load, Position
from oni_shared.changes import Change
from oni_shared.core.image import Image
from oni_shared.record import Op, json_text
from oni_shared.schema import Table

log = logging.getLogger(__name__)

_PROGRESS_SECONDS = 10
_GIVING_WAY_AT_WEAR = 0.6


class Copier:
    """`position` is that of the last event handed on, and its `load` is the state."""

    def __init__(
        self, position: Position, hides_key: Callable[[Table], bool], has_stream: bool
    ) -> None:
        self.position = position
        self._hides_key = hides_key
        self._has_stream = has_stream
        self._hidden_token: str | None = None
        """Stands for a token that would show the checkpoint's readers a transformed key."""
        self._reported = time.monotonic()

    @property
    def load(self) -> Load:
        assert self.position.load is not None
        return self.position.load

    def set_load(self, load: Load | None) -> None:
        self.position = replace(self.position, load=load)

    def can_resume(self, table: Table) -> bool:
        """A file is read on from a place in it, and a live table from a key."""
        return self.load.from_export or bool(table.key)

    def copy(self, rows: Rows, table: Table, most_rows: int) -> Iterator[Transaction]:
        """The first table's next chunk, or all of it. Raises NotNowError."""
        if not self.can_resume(table):
            yield from self._whole(rows, table, most_rows)
            return
        token = self._hidden_token if self.load.token == "" else self.load.token
        if token is not None and self.load.shape != _shape(table):
            log.info("The columns of %s have changed, so its load starts again.", table.full_name)
            token = None
        chunk = rows.chunk(table, token or "", most_rows)
        until = rows.now() if chunk.token is None and len(self.load.tables) == 1 else 0
        if token is None:
            yield self._begin(rows, table)
        following = chunk.token
        if following and not self.load.from_export and self._hides_key(table):
            self._hidden_token, following = following, ""
        if chunk.rows or following is None:
            yield self._reads(rows, table, chunk.rows, following, until)
        else:
            self.set_load(replace(self.load, token=following))

    def give_up(self, rows: Rows) -> None:
        """On the first table. The overlap of those before it must still be passed."""
        load = replace(self._settled(), tables=self.load.tables[1:], token=None)
        until = 0 if load.tables else rows.now()
        self.set_load(replace(load, overlap_until=max(until, load.overlap_until)))

    def _whole(self, rows: Rows, table: Table, most_rows: int) -> Iterator[Transaction]:
        """No change may come between its chunks: one after the cut could lack its row."""
        cut, everything = rows.whole(table)
        yield self._begin(rows, table)
        for chunk in constrained_batches(everything, CHUNK_BYTES, most_rows, _size, strict=False):
            if self._has_stream and rows.wear(self.position) >= _GIVING_WAY_AT_WEAR:
                raise NotNowError("the logical log is filling, so capture must catch up first")
            yield self._reads(rows, table, chunk, "", 0)
        self.set_load(replace(self.load, cuts={**self.load.cuts, table.full_name: cut}))
        yield self._reads(rows, table, [], None, cut)

    def _begin(self, rows: Rows, table: Table) -> Transaction:
        log.info("Loading %s%s.", table.full_name, _about(rows.estimate(table), ": about {} rows"))
        self._hidden_token = None
        begin = Change(Op.LOAD_BEGIN, table, 0, None, None)
        load = replace(self._settled(), token="", rows=0, shape=_shape(table))
        return self._made([begin], load)

    def _settled(self) -> Load:
        first = self.load.tables[0]
        return replace(self.load, stale=tuple(name for name in self.load.stale if name != first))

    def _reads(
        self, rows: Rows, table: Table, chunk: Sequence[Image], token: str | None, until: int
    ) -> Transaction:
        """With no token, this also ends the table."""
        read = Op.READ
        changes = [tuple.__new__(Change, (read, table, 0, None, row, None)) for row in chunk]
        load = replace(self.load, token=token, rows=self.load.rows + len(chunk))
        if token is None:
            changes.append(Change(Op.LOAD_END, table, 0, None, None, {"rows": load.rows}))
            left = load.tables[1:]
            log.info("Loaded %s: %d rows. %d tables to go.", table.full_name, load.rows, len(left))
            load = replace(load, tables=left, rows=0, overlap_until=max(until, load.overlap_until))
        elif time.monotonic() - self._reported >= _PROGRESS_SECONDS:
            self._reported = time.monotonic()
            of = _about(rows.estimate(table), " of about {}")
            log.info("Loading %s: %d%s rows.", table.full_name, load.rows, of)
        return self._made(changes, load)

    def _made(self, changes: list[Change], load: Load) -> Transaction:
        before = self.position
        self.set_load(load)
        return Transaction.made_of(changes, before, self.position, load.group)


def _shape(table: Table) -> int:
    return zlib.crc32(json_text(table.to_json()).encode())


def _about(estimate: int | None, form: str) -> str:
    return form.format(estimate) if estimate else ""


def _size(row: Image) -> int:
    return len(row.text)
