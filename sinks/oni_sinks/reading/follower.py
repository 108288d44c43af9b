"""Turns a member's batches into whole transactions, and moves its position past each that is done.

A transaction spans partitions, so the member that is given the first takes them all. The group's
other members stand by.
"""

import logging
from collections.abc import Callable, Generator, Iterator, Mapping
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import orjson
from confluent_kafka import KafkaException

from oni_shared.changes import Change, Changes, Spool
from oni_shared.config import Config
from oni_shared.errors import OniError
from oni_shared.hosting import CommittedTransaction
from oni_shared.kafka.clients import reason_of
from oni_shared.log import Throttle
from oni_shared.record import EVERY_GROUP, IN_LOAD, Header, Op
from oni_shared.schema import Table
from oni_shared.spill import Spill
from oni_sinks.reading.batches import Assignment, Batch, Event, ReadRequest
from oni_sinks.reading.member import Member
from oni_sinks.reading.merge import Entry, ResumePoint, Segment
from oni_sinks.reading.notes import GroupNotes
from oni_sinks.reading.positions import GroupOffsets, Position
from oni_sinks.reading.probe import Probe
from oni_sinks.reading.start import GapError, find_start, readable

log = logging.getLogger(__name__)

_OPS = {op.value: op for op in Op}
_OF_LOADS = (Op.READ, Op.LOAD_BEGIN, Op.LOAD_END)
_SEQ = attrgetter("seq")


class Whole(NamedTuple):
    header: Header
    changes: Changes
    """Never empty. Their rows are images."""
    position: Position
    overlap: bool

    def for_host(self) -> CommittedTransaction:
        """Where the record has null, an id is -1, and a time or an LSN is 0."""
        header = self.header
        ids = (-1 if number is None else number for number in (header.txid, header.uid))
        lsns = (int(lsn or "0", 16) for lsn in (header.begin_lsn, header.commit_lsn))
        facts = (*ids, header.started or 0, header.committed or 0, *lsns)
        return CommittedTransaction(self.changes, self.position.text, *facts, overlap=self.overlap)


class Follower:
    """Use it from one thread."""

    def __init__(
        self,
        config: Config,
        group: str,
        member: Member,
        offsets: GroupOffsets,
        notes: GroupNotes,
        is_wanted: Callable[[str, str], bool] = lambda owner, table: True,
    ) -> None:
        self.is_caught_up = False
        self._member, self._offsets, self._notes = member, offsets, notes
        self._group, self._is_wanted = group, is_wanted
        self._probe = Probe(config.kafka, group)
        self._assignment = Assignment((), is_revoked=True)
        self._reading: ReadRequest | None = None
        self._position: Position | None = None
        self._passed: dict[int, ResumePoint] = {}
        """The places after the last mark, even if that is within a transaction."""
        self._tables: dict[tuple[str, str], Table | None] = {}
        self._schemas: dict[tuple[str, str], str] = {}
        self._spill, self._warning = Spill(None, "TMPDIR"), Throttle()
        self._begun: Spool | None = None

    def take(self, event: Event) -> Generator[Whole, None, None]:
        """Asking for a transaction confirms the one before it."""
        if isinstance(event, Assignment):
            self._assignment = event
            self.restart()
            return
        try:
            if event.reading is self._reading:
                yield from self._batch(event)
        finally:
            self._member.batch_done(event)

    def commit(self) -> None:
        """What is confirmed."""
        if self._position is not None and not self._assignment.is_revoked:
            self._offsets.commit(self._position)

    def restart(self) -> None:
        """From the stored position."""
        self._reading = self._position = self._begun = None
        self.is_caught_up = False
        if not self._assignment.is_revoked:
            try:
                self._start()
            except KafkaException as exception:
                self.rejoin(f"Kafka: {reason_of(exception)}")

    def rejoin(self, reason: str) -> None:
        if self._warning.lets_pass():
            log.warning("%s. Retrying; nothing is lost.", reason)
        self._reading = self._position = None
        self._member.rejoin(self._assignment)
        self._assignment = Assignment((), is_revoked=True)

    def close(self) -> None:
        self._probe.close()

    def _start(self) -> None:
        partitions, places = self._probe.partition_count(), dict[int, ResumePoint]()
        if 0 in self._assignment.partitions:
            stored = self._offsets.claim(self._probe, partitions) or Position({})
            start = find_start(self._probe, stored.places, partitions, False, self._notes)
            places = {p: ResumePoint(0) for p in range(partitions)} | (
                start.places or {**stored.places}
            )
            self._passed = places = readable(self._probe, places)
            self._position = Position(places, 0 if start.is_reset else stored.seq)
            if start.is_reset:
                self.commit()
        log.info("%s for group %s.", "Reading" if places else "Standing by", self._group)
        self._reading = ReadRequest(self._assignment, places, partitions)
        self._member.read(self._reading)

    def _batch(self, batch: Batch) -> Iterator[Whole]:
        try:
            for segment in batch.segments:
                for whole in self._wholes(segment):
                    if self._assignment.is_revoked:
                        return
                    if whole.changes:
                        yield whole
                        self._offsets.confirm(whole.position)
                    self._position = whole.position
                self._pass(segment)
        except GapError:
            self.commit()
            raise
        if batch.segments:
            self.commit()
        if batch.failure is not None:
            raise batch.failure
        self.is_caught_up |= batch.is_caught_up

    def _pass(self, segment: Segment) -> None:
        assert self._position is not None
        self._passed = self._passed | segment.places
        if segment.is_whole:
            self._position = Position(self._passed, self._position.seq)

    def _wholes(self, segment: Segment) -> Iterator[Whole]:
        assert self._position is not None
        (places, done), last = self._position, segment.entries[-1].seq if segment.entries else 0
        for seq, grouped in groupby(segment.entries, _SEQ):
            entries = list(grouped)
            header = entries[0].header
            is_ours = header.load in (None, EVERY_GROUP, self._group)
            if entries[0].op == Op.GAP:
                self._check_gap(entries[0], segment, is_new=seq > done)
                continue
            changes: Changes = (listed := _changes(entries, self._tables, self._describe, is_ours))
            if seq <= done:
                continue
            is_unfinished = seq == last and not segment.is_whole
            if is_unfinished or self._begun is not None:
                changes = self._begun = Spool(self._spill) if self._begun is None else self._begun
                for start in range(0, len(listed), 1000):
                    changes.extend(listed[start : start + 1000])
            if not is_unfinished:
                self._begun = None
                yield Whole(header, changes, Position(places, seq), header.overlap and is_ours)

    def _describe(self, entry: Entry) -> None:
        name, schema = (entry.owner, entry.table), entry.schema or ""
        if self._schemas.get(name) != schema:
            is_wanted, self._schemas[name] = self._is_wanted(*name), schema
            self._tables[name] = Table.from_json(*name, orjson.loads(schema)) if is_wanted else None

    def _check_gap(self, gap: Entry, segment: Segment, is_new: bool) -> None:
        if is_new and self._notes.reload_mark(segment.mark.stream) < gap.mark:
            raise GapError(
                f"The producer was moved forward, and left out changes: {gap.detail} (transaction "
                f"{gap.seq}). To go on, run: oni table reload all --group {self._group}. Or reset "
                "the group's offsets past it."
            )


def _changes(
    entries: list[Entry],
    tables: Mapping[tuple[str, str], Table | None],
    describe: Callable[[Entry], None],
    is_ours: bool,
) -> list[Change]:
    """`is_ours`: any load that they belong to."""
    changes = []
    for entry in entries:
        if entry.schema is not None:
            describe(entry)
        if (op := _OPS.get(entry.op)) is None:
            raise OniError(f"A later release of oni wrote {entry}. Upgrade this one.")
        table = tables[entry.owner, entry.table]
        detail = None if entry.detail is None else _detail(entry.detail)
        is_passed = (detail and detail.get(IN_LOAD)) if is_ours else op in _OF_LOADS
        if table is not None and not is_passed:
            lsn = 0 if entry.lsn is None else int(entry.lsn, 16)
            changes.append(
                tuple.__new__(Change, (op, table, lsn, entry.before, entry.after, detail))
            )
    return changes


def _detail(text: str) -> dict[str, object] | None:
    detail: dict[str, object] = orjson.loads(text)
    detail.pop("parts", None)
    return detail or None
