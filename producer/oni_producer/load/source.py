"""Interleaves a load with the stream, so that neither the log nor the writers wait for it.

A chunk is handed on as soon as it is read, so every change that it may lack comes after it. Until
the stream has passed the last chunk's position, changes are flagged and sinks converge on them.
A table without a key cannot converge: its changes up to an exact cut are flagged for passing over.
"""

import logging
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace

from oni_producer.load.copier import Copier
from oni_producer.load.plan import after_changes, is_over, rotated, with_new_tables, with_request
from oni_producer.load.rows import BusyError, NotNowError, Rows
from oni_producer.load.waiting import BusyTables
from oni_producer.model.control import Control, Request
from oni_producer.model.events import Batch, Event, Flush, Progress, Transaction
from oni_producer.model.position import Load, Position
from oni_producer.model.roles import Source, SourceOver
from oni_producer.watching.stats import Stats
from oni_shared.config.source import SourceConfig
from oni_shared.control_notes import Verb
from oni_shared.errors import ConfigError
from oni_shared.log import Throttle
from oni_shared.record import EVERY_GROUP, Op
from oni_shared.schema import Table
from oni_shared.schema_change import SchemaChange
from oni_shared.table_state import TableState

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.5
_RETRY_SECONDS = 2.0
_STREAM_FIRST_AT_WEAR = 0.25
# A stream also calls itself idle in the midst of a backlog that holds no commit of ours.
_DRY_SECONDS = 0.015


class LoadingSource(SourceOver):
    def __init__(
        self,
        stream: Source,
        config: SourceConfig,
        live: Rows | None,
        export: Rows | None = None,
        *,
        hides_key: Callable[[Table], bool] = lambda table: False,
        stats: Stats | None = None,
        control: Control | None = None,
    ) -> None:
        super().__init__(stream)
        self._config, self._hides_key = config, hides_key
        self._live, self._export = live, export
        self._has_stream = config.snapshot != "only"
        self._warning = Throttle()
        self._control = control or Control(None)
        self._busy = BusyTables(stats or Stats())

    def first_position(self, start_lsn: int) -> Position:
        position = self.inner.first_position(start_lsn)
        if self._config.snapshot == "never":
            return position
        names = tuple(table.full_name for table in self.tables)
        return replace(position, load=Load(EVERY_GROUP, names))

    def close(self) -> None:
        for part in (self._live, self._export, self.inner):
            if part is not None:
                part.close()

    def read(self, position: Position) -> Generator[Batch, None, None]:
        self._copier = Copier(position, self._hides_key, self._has_stream)
        self._queued: set[Request] = set()
        self._next_look = self._next_turn = self._next_chunk = 0.0
        if not self._has_stream:
            self._add_new_tables()
            yield from self._load_only()
            return
        asked = time.monotonic()
        with closing(self.inner.read(self._copier.position)) as stream:
            for batch in stream:
                is_dry = isinstance(batch[-1], Flush) and time.monotonic() - asked >= _DRY_SECONDS
                yield [self._with_load(event) for event in batch]
                asked = time.monotonic()
                if asked >= self._next_look:
                    yield from self._look()
                if (
                    (load := self._load)
                    and load.tables
                    and not self._copier.position.is_in_transaction
                ):
                    yield from self._turn(is_dry)
                    asked = time.monotonic()

    @property
    def _load(self) -> Load | None:
        return self._copier.position.load

    def _load_only(self) -> Iterator[Batch]:
        if self._copier.position.is_in_transaction:
            raise ConfigError(
                "A transaction is partly published, and no load may come before its end. "
                "Run with source.snapshot: initial until it is whole."
            )
        yield from self._look()
        if self._live and not (self._load and self._load.tables):
            log.info("Nothing is left to load. A snapshot_all file in source.control_dir reloads.")
        while (load := self._load) and load.tables:
            yield from self._turn(stream_is_dry=True)
            yield [Progress(self._copier.position)]
            time.sleep(min(max(self._next_chunk - time.monotonic(), 0), _LOOK_SECONDS))
            yield from self._look()
        yield [Progress(self._copier.position)]

    def _with_load(self, event: Event) -> Event:
        if isinstance(event, Flush):
            return event
        if isinstance(event, Transaction):
            if not event.is_logged:
                self._add_altered_tables(event)
            if self._copier.position.is_in_transaction:
                # The archives may be behind, and have the stream repeat a few transactions first.
                self._next_chunk = time.monotonic() + _RETRY_SECONDS
        load = self._copier.position.load
        given = after = event.position if isinstance(event, Progress) else event.after
        kept = load if load and (load.requests or not is_over(load, after)) else None
        self._copier.position = after = after if after.load is kept else replace(after, load=kept)
        if isinstance(event, Progress):
            return event if after is given else replace(event, position=after)
        if load is None:
            return event if after is given else replace(event, after=after)
        overlaps = event.is_logged and bool(load.tables or event.commit_lsn <= load.overlap_until)
        before = replace(event.before, load=load)
        return replace(
            event, before=before, after=after, load=load.group if overlaps else event.load
        )

    def _turn(self, stream_is_dry: bool) -> Iterator[Batch]:
        """Loads a chunk, if one is due. A busy stream gets half of the time."""
        began, load = time.monotonic(), self._copier.load
        if began < self._next_chunk or (began < self._next_turn and not stream_is_dry):
            return
        rows = self._export if load.from_export else self._live
        if rows is None:
            raise ConfigError(
                f"The load of {load.tables[0]} is unfinished. Put source."
                f"{'dbexport' if load.from_export else 'server'} back as it was until it is done."
            )
        if (name := self._busy.first_due(load.tables)) is None:
            self._next_chunk = began + _LOOK_SECONDS
            return
        if name != load.tables[0]:
            self._copier.set_load(load := rotated(load, load.tables.index(name)))
        table = next((t for t in self.tables if t.full_name == name), None)
        position = self._copier.position
        absence = position.notes.absences.get(name) if position.notes else None
        if table is None or (absence and absence.state is not TableState.RELEASED):
            with suppress(NotNowError):
                self._copier.give_up(rows)
                log.warning("%s is no longer captured, so its load is given up.", name)
            return
        if not load.from_export and position.notes and table.full_name not in position.notes.tables:
            if not self._has_stream:
                raise ConfigError(
                    f"{table.full_name} is released, or new to this topic, and can be loaded only "
                    "while its changes are captured. Run with source.snapshot: initial."
                )
            self._copier.set_load(rotated(load))
            return
        limit = self._config.snapshot_rows_per_second
        most_rows = min(self._config.snapshot_chunk_rows, limit or self._config.snapshot_chunk_rows)
        try:
            if load.starts_after is None:
                self._copier.set_load(replace(load, starts_after=rows.now()))
                return
            reached = max(position.restart_lsn, position.commit_lsn)
            if self._has_stream and reached < load.starts_after:
                return
            if self._has_stream and rows.wear(position) >= _STREAM_FIRST_AT_WEAR:
                raise NotNowError("capture is behind in the logical log, and must catch up first")
            for transaction in self._copier.copy(rows, table, most_rows):
                self._next_chunk = max(self._next_chunk, began)
                self._next_chunk += len(transaction.changes) / limit if limit else 0
                yield [transaction]
        except BusyError:
            self._busy.put_off(name, time.monotonic() - began)
            self._copier.set_load(rotated(self._copier.load))
        except NotNowError as error:
            self._put_off(table, rows, error)
        self._next_turn = 2 * time.monotonic() - began

    def _put_off(self, table: Table, rows: Rows, error: NotNowError) -> None:
        load, now = self._copier.load, time.monotonic()
        self._next_chunk = max(self._next_chunk, now + _RETRY_SECONDS)
        if load.token is None or not self._copier.can_resume(table):
            self._copier.set_load(rotated(load))
        if self._warning.lets_pass():
            log.warning("The load of %s waits: %s.", table.full_name, error)

    def _look(self) -> Iterator[Batch]:
        """A load records its requests, so that a restart neither repeats nor loses one."""
        self._next_look = time.monotonic() + _LOOK_SECONDS
        self._busy.keep(self._load.tables if self._load else ())
        if self._copier.position.is_in_transaction:
            return
        if (load := self._load) and load.requests and not load.tables:
            # The load must be stored before its requests are gone.
            yield [Progress(self._copier.position), Flush()]
            for name, modified in load.requests.items():
                self._control.done(name, modified)
            self._copier.set_load(replace(load, requests={}))
        for request in self._control.pending(Verb.LOAD):
            if not (tables := self._tables_for(request)):
                continue
            if load := with_request(self._copier.position, request, tables):
                whom = "every sink" if load.group == EVERY_GROUP else f"the sink group {load.group}"
                log.info("%s: loading %d table(s) for %s.", request.id, len(tables), whom)
                self._copier.set_load(load)
            elif self._load and self._load.group != request.group and request not in self._queued:
                self._queued.add(request)
                log.info("%s waits until the stream has passed another group's load.", request.id)

    def _tables_for(self, request: Request) -> list[str]:
        """A table that is suspended is loaded when it comes back."""
        notes = self._copier.position.notes
        absent = (
            {n for n, each in notes.absences.items() if each.state is TableState.SUSPENDED}
            if notes
            else set()
        )
        names = dict.fromkeys([*(table.full_name for table in self.tables), *sorted(absent)])
        return self._control.tables_of(request, names)

    def _add_altered_tables(self, transaction: Transaction) -> None:
        changes = {
            change.table.full_name: SchemaChange.from_json(change.detail or {})
            for change in transaction.changes
            if change.op is Op.DDL
        }
        self._copier.set_load(after_changes(self._copier.position, changes))

    def _add_new_tables(self) -> None:
        position = self._copier.position
        if position.notes and self._live and self._config.snapshot != "never":
            known = {*position.notes.tables, *position.notes.absences}
            new = [t.full_name for t in self.tables if t.full_name not in known]
            self._copier.set_load(with_new_tables(position, new))
