"""Mends the rows that stand still, in short transactions for which the sinks wait.

While the sinks are held, a row is written only if no record up to their position, or still ahead
of them, has touched it, and if the target still has what was compared. The sinks' later changes
then meet exactly the row that the source had.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import orjson

from oni_shared.errors import OniError
from oni_sinks.apply.alter_history import History
from oni_sinks.apply.letters import DeadLetters, LetterId, Superseded, entry_of
from oni_sinks.apply.rows import RowWriter
from oni_sinks.drivers.base import Fault, Target, TargetError
from oni_tools.verify.pairing import Pairing
from oni_tools.verify.pipeline import Pipeline, SinkRows, UnsettledError, Window
from oni_tools.verify.spill import Kind, Spill, Suspect

_BATCH_BYTES = 16 * 2**20
_BATCH_ROWS = 2000
_NOT_AS_COMPARED = "the target's row is no longer the one that was compared"


def refuse_streamed_target(sinks: SinkRows) -> None:
    if any(row["source_time"] is not None for row in sinks.values()):
        raise OniError(
            "The target has taken changes from the stream since the export, and a repair would "
            "undo them. Repair it against the server: name it in source, without --dbexport."
        )


class Repairer:
    def __init__(
        self, target: Target, pipeline: Pipeline, pairing: Pairing, spill: Spill, is_export: bool
    ) -> None:
        self._target = target
        self._pipeline = pipeline
        self._pairing = pairing
        self._replica = pairing.replica
        self._spill = spill
        self._is_export = is_export
        self._rows = RowWriter(target)

    def repair(self, window: Window | None) -> None:
        """Notes each row's outcome in the spill."""
        for batch in self._batches():
            if window is not None:
                # So that little is left to read while the sinks wait.
                window.extend(self._pipeline.sink_rows())
            self._target.begin()
            sinks = self._pipeline.checkpoint.hold_sinks()
            if self._is_export:
                refuse_streamed_target(sinks)
            if window is not None:
                window.extend(sinks)
                if window.moves_all:
                    self._target.rollback()
                    return
            elif any(row["last_mark"] for row in sinks.values()):
                raise UnsettledError("The sink has applied a topic that has no checkpoint now.")
            refusals = self._mend([s for s in batch if not self._spill.is_moving(s.identity)])
            self._target.commit()
            for identity, refusal in refusals.items():
                self._spill.note_repair(identity, refusal)

    def _batches(self) -> Iterator[list[Suspect]]:
        for kind in Kind:
            batch: list[Suspect] = []
            size = 0
            for suspect in self._spill.suspects():
                if suspect.kind is kind and not suspect.is_moving:
                    batch.append(suspect)
                    size += sum(map(len, (*suspect.source, *suspect.target)))
                if len(batch) == _BATCH_ROWS or size > _BATCH_BYTES:
                    yield batch
                    batch, size = [], 0
            if batch:
                yield batch

    def _mend(self, suspects: Sequence[Suspect]) -> dict[bytes, str | None]:
        """By identity: why the target refused, or None."""
        refusals: dict[bytes, str | None] = {}
        found = self._read_again(suspects, refusals)
        for suspect in suspects:
            if found[suspect.identity] != suspect.target:
                refusals.setdefault(suspect.identity, _NOT_AS_COMPARED)
        due = [suspect for suspect in suspects if suspect.identity not in refusals]
        with self._foreign_keys_suspended():
            for suspect in due:
                refusals[suspect.identity] = self._refusal(partial(self._write, suspect))
            # Rows that have each other's unique values can only be replaced together.
            stuck = [s for s in due if refusals[s.identity] and s.kind is Kind.CHANGED]
            is_whole = len(self._replica.columns) == self._replica.width
            if len(stuck) > 1 and is_whole and not self._refusal(partial(self._replace, stuck)):
                refusals |= dict.fromkeys(suspect.identity for suspect in stuck)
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

        def read(suspect: Suspect) -> None:
            key = pairing.row(next(iter(suspect.source or suspect.target)))
            # A row whose key is only alike counts too, since a write by key would reach it.
            found[suspect.identity].update(r.text for r in pairing.of_target(rows.by_keys([key])))

        for suspect in suspects:
            if refusal := self._refusal(partial(read, suspect)):
                refusals[suspect.identity] = refusal
        return found

    def _refusal(self, work: Callable[[], None]) -> str | None:
        def checked() -> None:
            try:
                work()
            except (ValueError, ArithmeticError):
                raise TargetError(Fault.DATA, "no source value is like the target's") from None

        return self._target.refusal(checked)

    def _write(self, suspect: Suspect) -> None:
        pairing, source, target = self._pairing, suspect.source, suspect.target
        if not self._replica.key:
            text = next(iter(source or target))
            surplus, row = target.get(text, 0) - source.get(text, 0), pairing.row(text)
            for _ in range(surplus):
                self._refuse_cascade()
                self._rows.one(pairing.change(row, None))
            for _ in range(-surplus):
                self._rows.one(pairing.change(None, row))
        elif sum(source.values()) == sum(target.values()) == 1:
            old, new = pairing.row(*target), pairing.row(*source)
            kept = {n: v for n, v in new.items() if v != old[n] or n in self._replica.key}
            self._rows.one(pairing.change(old, kept))
        else:
            self._replace([suspect])

    def _replace(self, suspects: Sequence[Suspect]) -> None:
        pairing = self._pairing
        for suspect in filter(lambda suspect: suspect.target, suspects):
            self._refuse_cascade()
            where, values = pairing.target_rows.finding(pairing.row(next(iter(suspect.target))))
            self._target.execute(self._target.dialect.delete(self._replica.name, where), values)
        for suspect in suspects:
            for text in Counter(suspect.source).elements():
                self._rows.one(pairing.change(None, pairing.row(text)))

    def _refuse_cascade(self) -> None:
        if self._replica.layout.has_children and not self._target.dialect.suspend_foreign_keys:
            raise TargetError(
                Fault.DATA, "a foreign key could carry the delete to other rows. Delete it by hand"
            )

    @contextmanager
    def _foreign_keys_suspended(self) -> Iterator[None]:
        """A row's parent may not be mended yet, and a delete must not cascade."""
        dialect = self._target.dialect
        statements = self._replica.layout.has_foreign_keys and dialect.suspend_foreign_keys
        suspend, restore = statements or ("", "")
        try:
            self._target.execute(suspend)
        except TargetError as error:
            if error.fault is not Fault.CONFIGURATION:
                raise
            raise OniError(
                f"A repair of {self._replica.name} must suspend its foreign keys: {error}. "
                f"That takes {dialect.suspend_needs}."
            ) from None
        yield
        self._target.execute(restore)

    def _supersede_letters(self, repaired: set[bytes]) -> None:
        """A retry must not put an older row over a repaired one, or add a second copy."""
        ledger = DeadLetters(self._target, self._pipeline.group).ledger
        if not (repaired and ledger.exists()):
            return
        marks, history = [], History(self._target, self._pipeline.group)
        table = self._pairing.table.full_name
        for listed in ledger.select(without=["record_json"], source_table=table):
            id_ = LetterId.of(listed)._asdict()
            body = history.update(listed["stream_id"], entry_of(ledger.select(**id_)[0])).body
            images = {Superseded.OLD: body["before"], Superseded.NEW: body["after"]}
            mark = Superseded(listed["superseded"]) if any(images.values()) else Superseded.BOTH
            for side, image in images.items():
                if image and self._identity(image) in repaired:
                    mark |= side
            if mark != listed["superseded"]:
                marks.append(({"superseded": int(mark)}, id_))
        ledger.update(marks)

    def _identity(self, image: str) -> bytes | None:
        try:
            return self._pairing.identity_of(orjson.loads(image))
        except (KeyError, ValueError, ArithmeticError):
            return None
