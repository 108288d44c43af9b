"""Mends the rows that stand still, in short transactions for which the sinks wait.

While the sinks are held, a row is written only if no record up to their position, or still ahead
of them, has touched it, and if the target still has what was compared. The sinks' later changes
then meet exactly the row that the source had.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import orjson
from more_itertools import constrained_batches

from oni_shared.errors import OniError
from oni_sinks.dead_letters.store import LetterId, LetterStore, Superseded, entry_of
from oni_sinks.drivers.base import DataFaultError
from oni_sinks.planning.changes import REPAIR, Manner, RowChange
from oni_sinks.schema_changes.history import History
from oni_sinks.state.fillers import Fillers
from oni_sinks.writing.refusals import Notice, Refusal, Shelf
from oni_sinks.writing.transaction import TargetTransaction
from oni_tools.verify.pairing import Pairing
from oni_tools.verify.pipeline import Pipeline, SinkRows, UnsettledError, Window
from oni_tools.verify.spill import Kind, Spill, Suspect

_BATCH_BYTES = 16 * 2**20
_BATCH_ROWS = 2000
_NOT_AS_COMPARED = "the target's row is no longer the one that was compared"


def refuse_streamed_target(pipeline: Pipeline, sinks: SinkRows) -> None:
    if cause := pipeline.why_newer_than_export(sinks):
        raise OniError(
            f"{cause} since the export, so a repair could put older rows back. "
            "Repair the target against the server: name it in source, without --dbexport."
        )


class _Origin(NamedTuple):
    identity: bytes
    index: int = 0  # type: ignore[assignment]  # hides tuple.index, which nothing needs


class _Refused(Shelf):
    """A repair sets nothing aside: it reports the rows."""

    def __init__(self) -> None:
        self.reasons: dict[bytes, str | None] = {}

    def set_aside(
        self, refusals: Sequence[Refusal], manner: Manner, is_whole: bool
    ) -> list[Notice]:
        for change, reason in refusals:
            earlier = self.reasons.get(change.entry.identity)
            self.reasons[change.entry.identity] = reason or earlier or "a row beside it is refused"
        return []


class Repairer:
    def __init__(self, pipeline: Pipeline, pairing: Pairing, spill: Spill) -> None:
        self._target = pipeline.target
        self._pipeline = pipeline
        self._pairing = pairing
        self._replica = pairing.replica
        self._spill = spill
        self._refused = _Refused()
        self._transaction = TargetTransaction(
            self._target, pipeline.checkpoint.hold_sinks, self._refused, "skip_statement"
        )

    def repair(self, window: Window | None) -> None:
        """Notes each row's outcome in the spill."""
        for batch in self._batches():
            if window is not None:
                # So that little is left to read while the sinks wait.
                window.extend(self._pipeline.sink_rows())
            self._transaction.begin()
            Fillers(self._target, self._pipeline.group).check(self._replica.name)
            sinks = self._pipeline.checkpoint.hold_sinks()
            if self._pipeline.source.is_export:
                refuse_streamed_target(self._pipeline, sinks)
            if window is not None:
                window.extend(sinks)
                if window.moves_all:
                    self._transaction.rollback()
                    return
            elif any(row["last_mark"] for row in sinks.values()):
                raise UnsettledError("The sink has applied a topic that has no checkpoint now.")
            refusals = self._mend([s for s in batch if not self._spill.is_moving(s.identity)])
            self._transaction.commit()
            for identity, refusal in refusals.items():
                self._spill.note_repair(identity, refusal)

    def _batches(self) -> Iterator[Sequence[Suspect]]:
        def size(suspect: Suspect) -> int:
            return sum(map(len, (*suspect.source, *suspect.target)))

        for kind in Kind:
            due = (s for s in self._spill.suspects() if s.kind is kind and not s.is_moving)
            yield from constrained_batches(due, _BATCH_BYTES, _BATCH_ROWS, size, strict=False)

    def _mend(self, suspects: Sequence[Suspect]) -> dict[bytes, str | None]:
        """By identity: why the target refused, or None."""
        refusals: dict[bytes, str | None] = {}
        found = self._read_again(suspects, refusals)
        for suspect in suspects:
            if found[suspect.identity] != suspect.target:
                refusals.setdefault(suspect.identity, _NOT_AS_COMPARED)
        due = [suspect for suspect in suspects if suspect.identity not in refusals]
        self._refused.reasons.clear()
        self._transaction.write([c for suspect in due for c in self._changes(suspect)], REPAIR)
        refusals |= {
            suspect.identity: self._refused.reasons.get(suspect.identity) for suspect in due
        }
        self._supersede_letters({identity for identity, why in refusals.items() if why is None})
        return refusals

    def _read_again(
        self, suspects: Sequence[Suspect], refusals: dict[bytes, str | None]
    ) -> dict[bytes, Counter[bytes]]:
        """Another repair, or a retry of dead letters, may have been here."""
        pairing, rows = self._pairing, self._pairing.target_rows
        found: dict[bytes, Counter[bytes]] = defaultdict(Counter)
        if not self._replica.key:
            wanted = {suspect.identity for suspect in suspects}
            for row in pairing.of_target(rows.scan()):
                if row.identity in wanted:
                    found[row.identity][row.text] += 1
            return found

        for suspect in suspects:
            key = pairing.row(next(iter(suspect.source or suspect.target)))
            try:
                with self._target.savepoint():
                    # A row whose key is only alike counts too: it would refuse an insert.
                    found[suspect.identity].update(
                        row.text for row in pairing.of_target(rows.by_keys([key]))
                    )
            except DataFaultError as error:
                refusals[suspect.identity] = str(error)
        return found

    def _changes(self, suspect: Suspect) -> list[RowChange]:
        table, row = self._replica, self._pairing.row
        source, target = Counter(suspect.source), Counter(suspect.target)
        if not table.key:
            gone, come = list((target - source).elements()), list((source - target).elements())
        elif source.total() == target.total() == 1:
            old, new = row(*target), row(*source)
            differing = {n: v for n, v in new.items() if v != old[n] or n in table.key}
            return [RowChange(table, old, differing, 1, _Origin(suspect.identity))]
        else:
            # One delete takes all the rows of a key.
            gone, come = list(target)[:1], list(source.elements())
        pairs = [*((row(text), None) for text in gone), *((None, row(text)) for text in come)]
        return [RowChange(table, old, new, 1, _Origin(suspect.identity)) for old, new in pairs]

    def _supersede_letters(self, repaired: set[bytes]) -> None:
        """A retry must not put an older row over a repaired one, or add a second copy."""
        store = LetterStore(self._target, self._pipeline.group)
        marks, history = {}, History(self._target, self._pipeline.group)
        for listed in store.listed(source_table=self._pairing.table.full_name) if repaired else ():
            id_ = LetterId.of(listed)
            body = history.update(id_.stream_id, entry_of(store.read(**id_._asdict())[0])).body()
            images = {Superseded.OLD: body["before"], Superseded.NEW: body["after"]}
            mark = Superseded.NEITHER if any(images.values()) else Superseded.BOTH
            for side, image in images.items():
                if image and self._identity(image) in repaired:
                    mark |= side
            if mark:
                marks[id_] = mark
        store.mark(marks)

    def _identity(self, image: str) -> bytes | None:
        try:
            return self._pairing.identity_of(orjson.loads(image))
        except (KeyError, ValueError, ArithmeticError):
            return None
