"""Turns records into changes, and writes them within the target's open transaction."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from orjson import JSONDecodeError, loads

from oni_shared.errors import OniError
from oni_shared.record import Op
from oni_shared.sql.tokens import SqlError
from oni_sinks.apply.alter import Alterations
from oni_sinks.apply.audience import Audience
from oni_sinks.apply.refusals import Refusals, RefusedChangeError
from oni_sinks.apply.replica import Change
from oni_sinks.apply.statements import images_from_sql
from oni_sinks.apply.tables import Tables
from oni_sinks.apply.text_policy import TextPolicy
from oni_sinks.apply.writer import Writer
from oni_sinks.drivers.base import Target
from oni_sinks.reading.merge import Entry

log = logging.getLogger(__name__)

# Whether each op has a before and an after image.
_IMAGES = {
    Op.INSERT.value: (False, True),
    Op.UPDATE.value: (True, True),
    Op.DELETE.value: (True, False),
    Op.TRUNCATE.value: (False, False),
    Op.READ.value: (False, True),
    Op.LOAD_BEGIN.value: (False, False),
}
_APART = {Op.READ.value, Op.LOAD_BEGIN.value, Op.LOAD_END.value, Op.DDL.value}


class Changes:
    def __init__(self, target: Target, tables: Tables, refusals: Refusals | None = None) -> None:
        self._tables = tables
        self._audience = Audience(target.config.sink, tables)
        self.alterations = Alterations(target, tables)
        self._refusals = refusals or Refusals()
        self._writer = Writer(target, self._refusals)
        self._sink = target.config.sink
        self._reads_sql = self._sink.apply == "statements"
        self._text = TextPolicy(target.dialect, self._sink)
        self._checks_all_text = self._reads_sql or not target.dialect.holds_empty_text

    def apply(self, entries: Sequence[Entry], converge_until: int, unfinished: int = 0) -> None:
        """`unfinished` is the source transaction of which more is to come, if there is one."""
        always = self._sink.on_conflict == "converge"
        if converge_until and entries and entries[0].mark <= converge_until:
            entries = list(self.alterations.history.updated(self._tables.stream, entries))
        overlaps = self._audience.overlaps

        def manner(entry: Entry) -> tuple[bool, str]:
            """Loaded rows are not folded with changes, which may be older than they are."""
            op = entry.body["op"]
            converges = always or entry.mark <= converge_until or overlaps(entry.header)
            return converges, op if op in _APART else ""

        runs: Iterable[tuple[tuple[bool, str], Iterable[Entry]]]
        if self._audience.takes_all and _are_alike(entries, converge_until):
            runs = [((always, ""), entries)]
        else:
            runs = groupby(self._audience.ours(entries), key=manner)
        for (converge, apart), run in runs:
            if apart == Op.DDL:
                for entry in run:
                    self.alterations.apply(entry)
                continue
            if apart == Op.LOAD_END:
                for entry in run:
                    log.info("Loaded %s.", self._tables.replica(entry).name)
                continue
            changes = list(self._admitted(run))
            self._writer.write(self._refusals.accepted(changes), converge, unfinished)
            self._refusals.settle(self._tables.stream, changes)

    def report(self) -> None:
        """Call after a commit."""
        self._text.report()

    def _admitted(self, entries: Iterable[Entry]) -> Iterator[Change]:
        replica_of, takes_plain = self._tables.replica, not self._checks_all_text
        for entry in entries:
            if takes_plain and (images := entry.images) and (replica := replica_of(entry)).key:
                yield tuple.__new__(Change, (replica, images[0], images[1], entry))
                continue
            reason = None
            try:
                change = self.change(entry)
            except RefusedChangeError as error:
                change, reason = self._as_published(entry), error.reason
            if change.replica.key or self._tables.admits(change):
                if reason is not None:
                    self._refusals.refuse(change, reason)
                yield change

    def _as_published(self, entry: Entry) -> Change:
        try:
            old, new = (loads(entry.body[side] or "null") for side in ("before", "after"))
        except JSONDecodeError:
            old = new = None
        return Change(self._tables.replica(entry), old, new, entry)

    def change(self, entry: Entry) -> Change:
        body = entry.body
        before, after = body["before"], body["after"]
        if _IMAGES.get(body["op"]) != (before is not None, after is not None):
            raise OniError(
                f"This release does not know the op {body['op']!r} of {entry}. Upgrade oni."
            )
        replica = self._tables.replica(entry)
        try:
            parsed = images_from_sql(entry, replica.source) if self._reads_sql else None
            old, new = (
                parsed
                or entry.images
                or (
                    None if before is None else loads(before),
                    None if after is None else loads(after),
                )
            )
        except SqlError as error:
            raise RefusedChangeError(entry, f"its SQL cannot be read: {error.reason}") from None
        except JSONDecodeError:
            raise RefusedChangeError(entry, "its row is not valid JSON") from None
        change = tuple.__new__(Change, (replica, old, new, entry))
        # JSON spells a NUL with a backslash.
        if self._text.is_needed and (
            self._checks_all_text or (after and "\\" in after) or (before and "\\" in before)
        ):
            self._text.mend(change, from_sql=parsed is not None)
        return change


def _are_alike(entries: Sequence[Entry], converge_until: int) -> bool:
    """Whether they are all new row changes, as nearly always."""
    for entry in entries:
        if entry.images is None and (entry.header.overlap or entry.body["op"] in _APART):
            return False
    return bool(entries) and entries[0].mark > converge_until
