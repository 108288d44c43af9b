"""Writes transactions to archive folders, each once, whenever the process is killed.

1. Stage a batch of files out of sight, and sync them.
2. Replace the state file. From here on the batch counts as written.
3. Rename the files into view, and add them to the journal. A start finishes this step, and deletes
   what step 2 did not reach.
"""

import hashlib
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from oni_producer.model.events import Batch, Completeness, Event, Flush, Progress, Transaction
from oni_producer.model.moves import carried_over
from oni_producer.model.position import Position
from oni_producer.model.roles import Source
from oni_producer.outputs.archives.disk import lock, make_folder, reporting_disk_errors, sync
from oni_producer.outputs.archives.folder import ArchiveFolder, settle_former, time_name
from oni_producer.outputs.archives.settings import archive_folders, check_settings
from oni_producer.outputs.archives.staging import Stager
from oni_producer.outputs.archives.state import State, StateFiles
from oni_shared.archive_journal import Entry, Moved, Written
from oni_shared.config import Config
from oni_shared.errors import OniError
from oni_shared.failpoints import failpoint
from oni_shared.record import Op
from oni_shared.sql.tokens import Cursor, split_statements, tokenize

log = logging.getLogger(__name__)

_BATCH_TRANSACTIONS = 500
_BATCH_SECONDS = 0.5
# A file system serves the syncs that wait together with one write of its journal.
_SYNC_THREADS = 16


class ArchiveOutput:
    def __init__(self, config: Config, source: Source, move_to: int | None = None) -> None:
        """Locks the folders and finishes the last run's work. `move_to` overrides the state."""
        self._source = source
        paths, chosen = archive_folders(config), config.logging.state_file
        self._states = StateFiles(chosen, paths.values())
        self._start_lsn = config.source.start_lsn if move_to is None else move_to
        self._files: list[Path] = []
        self._batch: list[tuple[Completeness, Written]] = []
        self._moves: dict[ArchiveFolder, list[Entry]] = {}
        self._is_started = False
        self._due = 0.0
        self._transactions = self._changes = 0
        with reporting_disk_errors(), ExitStack() as stack:
            check_settings(config)
            if chosen := chosen and chosen.resolve():
                make_folder(chosen.parent)
                stack.enter_context(lock(chosen.with_name(f".{chosen.name}.lock"), chosen))
            self._folders = {
                path: stack.enter_context(closing(ArchiveFolder(path)))
                for path in set(paths.values())
            }
            self._found = stored = self._read_state(moves=move_to is not None)
            self._stamp = stored.stamp if stored else 0
            for folder in self._folders.values():
                folder.settle(self._stamp)
            for former in set(map(Path, stored.folders if stored else ())) - set(self._folders):
                settle_former(former, self._stamp)
            self._syncing = stack.enter_context(ThreadPoolExecutor(_SYNC_THREADS, "archive-sync"))
            self._held = stack.pop_all()
        by_mode = {mode: self._folders[path] for mode, path in paths.items()}
        self._stager = Stager(config.target, by_mode, source.encoding)
        self._stored = self._reached = stored if move_to is None else None
        self._ddl_to_come_again: list[tuple[int, str]] = []

    def open(self, default: Position | None = None) -> Position:
        """`default` is where to start with no checkpoint, in place of the source's choice."""
        if self._reached is None:
            position = default or self._first_position()
            self._reached = State(self._source.identity, position, self._stamp)
        self._reached = replace(self._reached, folders=tuple(sorted(map(str, self._folders))))
        if not self._is_started:
            self._note_moves()
        self.flush()
        self._is_started = True
        self._ddl_to_come_again = list(self._reached.ddl)
        log.info("Archiving commits after LSN %#x.", self._reached.position.commit_lsn)
        return self._reached.position

    def write(self, batch: Batch) -> None:
        for event in batch:
            self._take(event)

    def _take(self, event: Event) -> None:
        if isinstance(event, Progress):
            self._advance(event.position)
        elif isinstance(event, Transaction):
            if event.status is not Completeness.COMPLETE:
                self._add_incomplete(event)
            elif not event.is_logged:
                self._add_ddl(event)
            elif event.commit_lsn > self._state.position.commit_lsn:
                self._add(event)
            # An open one is salvaged at a stop, when the source may have read further than we.
            if event.status in (Completeness.COMPLETE, Completeness.NO_BEGIN):
                self._advance(event.after)
        waits = isinstance(event, Flush) and self._batch
        if waits or len(self._batch) >= _BATCH_TRANSACTIONS or time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        state, stored = self._state, self._stored
        if state is stored:
            return
        files, batch = self._files, self._batch
        # A sync that has failed may succeed the next time with the data lost, so none is repeated.
        self._files, self._batch, self._reached = [], [], stored
        with reporting_disk_errors():
            self._commit(state, files, [written for _, written in batch if written.commit_lsn])
        self._stored = self._reached = state
        self._due = time.monotonic() + _BATCH_SECONDS
        for status, written in batch:
            self._report(status, written.name, written.records)

    def summary(self) -> str:
        if self._stored is None:
            return "Stopped before archiving anything."
        return (
            f"Archived {self._changes} changes in {self._transactions} transactions, "
            f"up to LSN {self._stored.position.commit_lsn:#x}."
        )

    def close(self) -> None:
        self._held.close()

    @property
    def _state(self) -> State:
        assert self._reached is not None
        return self._reached

    def _first_position(self) -> Position:
        position, found = self._source.first_position(self._start_lsn), self._found
        is_move = found and found.source == self._source.identity
        return carried_over(found.position, position) if found and is_move else position

    def _read_state(self, moves: bool) -> State | None:
        try:
            return self._states.read(None if moves else self._source.identity)
        except OniError:
            if moves:
                return None
            raise

    def _note_moves(self) -> None:
        """Tells each journal if capture does not go on from where its folder's files end."""
        state, found, stamp = self._state, self._found, self._next_stamp()
        for folder in self._folders.values():
            if (last := folder.journal.last()) is None:
                continue
            is_current = found is not None and (
                str(folder.path) in found.folders or last.name.startswith(time_name(found.stamp))
            )
            reached = found.position.commit_lsn if found and is_current else last.commit_lsn
            if reached != state.position.commit_lsn:
                self._moves[folder] = [Moved(time_name(stamp), reached, state.position.commit_lsn)]
        if self._moves:
            self._stamp, self._reached = stamp, replace(state, stamp=stamp)

    def _next_stamp(self) -> int:
        """Stamps only rise, whatever the clock does, so names are unique and sort in order."""
        return max(time.time_ns() // 1000, self._stamp + 1)

    def _advance(self, position: Position) -> None:
        state = self._state
        position = position.not_behind(state.position)
        # Comparing positions leaves out their opaque parts.
        if vars(position) != vars(state.position):
            self._reached = replace(
                state,
                position=position,
                incomplete=tuple(x for x in state.incomplete if x[0] >= position.restart_lsn),
                ddl=tuple(x for x in state.ddl if x[0] >= position.commit_lsn),
            )

    def _add(self, transaction: Transaction) -> None:
        stamp = self._next_stamp()
        with reporting_disk_errors():
            while self._stager.is_taken(stamp, transaction):
                stamp += 1
            self._stamp = stamp
            files, written = self._stager.stage(stamp, transaction)
        self._files += files
        self._batch.append((transaction.status, written))
        self._reached = replace(self._state, stamp=stamp)
        failpoint("archives.staged")

    def _add_incomplete(self, transaction: Transaction) -> None:
        state = self._state
        # While capture catches up for another output, what looks open may be archived whole.
        seen_until = transaction.commit_lsn or transaction.before.commit_lsn + 1
        if seen_until <= state.position.commit_lsn:
            return
        key = (
            next(iter(transaction.changes)).lsn,
            f"{transaction.status} {len(transaction.changes)}",
        )
        if key not in state.incomplete:
            self._add(transaction)
            self._reached = replace(self._state, incomplete=(*state.incomplete, key))

    def _add_ddl(self, transaction: Transaction) -> None:
        changes = [
            change._replace(detail={"sql": "".join(token.text for token in tokens).strip()})
            for change in transaction.changes
            if change.op is Op.DDL and change.detail
            for tokens in split_statements(tokenize(change.detail["sql"]))
            if not Cursor(tokens).done
        ]
        if not changes or transaction.commit_lsn < self._state.position.commit_lsn:
            return
        text = "\0".join(change.detail["sql"] for change in changes if change.detail)
        key = transaction.commit_lsn, hashlib.sha256(text.encode()).hexdigest()
        if key in self._ddl_to_come_again:
            self._ddl_to_come_again.remove(key)
            return
        self._add(replace(transaction, changes=changes))
        self._reached = replace(self._state, ddl=(*self._state.ddl, key))

    def _commit(self, state: State, files: list[Path], entries: list[Written]) -> None:
        folders = list(self._folders.values()) if files or self._moves else []
        list(self._syncing.map(sync, files))
        for folder in folders:
            folder.prepare([*self._moves.pop(folder, ()), *entries])
        if files:
            failpoint("archives.synced")
        self._states.write(state)
        for folder in folders:
            failpoint("archives.committed")
            folder.settle(state.stamp)

    def _report(self, status: Completeness, stem: str, count: int) -> None:
        if status is Completeness.COMPLETE:
            self._transactions += 1
            self._changes += count
            log.info("[TX] %s: %d record(s).", stem, count)
        else:
            tag = status.name.replace("_", "-")
            log.warning("[TX-%s] %s: %d record(s) of an incomplete transaction.", tag, stem, count)
