"""Applies a folder's transactions through the sink's own transaction, several to a commit."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from oni_shared.errors import DataError, OniError
from oni_shared.failpoints import failpoint
from oni_shared.sql.ddl import Schema
from oni_shared.sql.ddl_changes import ColumnChange
from oni_shared.sql.ddl_model import Reference
from oni_shared.sql.statements import read_row_statement
from oni_shared.sql.tokens import tokenize
from oni_sinks.drivers.base import Target, TargetError
from oni_sinks.intake.intake import Intake
from oni_sinks.intake.tables import Tables
from oni_sinks.replay import alter
from oni_sinks.replay.archive import Encodings, Statement
from oni_sinks.replay.entries import Entries, images, with_source_line_ends
from oni_sinks.replay.folder import Archived, ReplayFolder, located
from oni_sinks.replay.holes import Hole
from oni_sinks.replay.progress import Progress
from oni_sinks.replay.source_tables import SourceTables
from oni_sinks.writing.transaction import TargetTransaction

log = logging.getLogger(__name__)

_BATCH_TRANSACTIONS = 500
_BATCH_BYTES = 4 * 2**20


class Replayer:
    def __init__(
        self,
        target: Target,
        group: str,
        folder: ReplayFolder,
        schema: Schema,
        takes_late: bool = False,
    ) -> None:
        """The target is connected, and its configuration has no Kafka section."""
        self.applied = self.changes = 0
        self.known = 0
        """Transactions that an earlier run applied."""
        self._target = target
        self._group = group
        self._folder = folder
        self._schema = schema
        self._takes_late = takes_late
        target.begin()
        self._progress = Progress(target, group)
        self._transaction = TargetTransaction(target, self._progress.check)
        self._start_afresh()

    def run(self, accepts_gaps: bool = False) -> None:
        if not self._takes_late:
            self._refuse_late()
        hole = self._folder.first_hole(*self._progress.start)
        if hole and accepts_gaps:
            log.warning("Going past what the archives lack. The first is this: %s.", hole.what)
            hole = None
        for batch in self._batches(hole):
            try:
                self._commit(batch)
            except DataError:
                self._transaction.rollback()
                self._progress.rolled_back()
                if len(batch) == 1:
                    raise
                # The transactions before the one at fault still count.
                self._start_afresh()
                for archived in batch:
                    self._commit([archived])
        if hole:
            raise OniError(
                f"{self._folder.path}: {hole.what}. All before it is applied. If the target has "
                "those changes already, or is to go without, give --accept-gaps."
            )

    def _start_afresh(self) -> None:
        """Forgets what a rollback or an ALTER TABLE has outdated."""
        target = self._target
        self._tables = Tables(target, self._group)
        self._intake = Intake(target, self._tables, self._transaction)
        self._sources = SourceTables(target, self._tables, self._schema, self._folder.schemas)
        self._entries = Entries(with_sql=target.config.sink.apply == "statements")
        target.commit()

    def _refuse_late(self) -> None:
        count = 0
        for archived in self._folder.transactions():
            if self._progress.is_behind(archived) and (late := self._progress.lacking(archived)):
                count += 1
                log.error("%s came late: the target is past its commit.", late.path)
        if count:
            raise OniError(
                f"{count} transaction(s) are older than what the target has, and were never "
                "applied. Nothing was changed. Give --apply-late to apply them out of order, or "
                "move their files away."
            )

    def _batches(self, hole: Hole | None) -> Iterator[list[Archived]]:
        batch: list[Archived] = []
        size = 0
        for archived in self._folder.transactions():
            if hole and archived.commit_lsn and archived.id >= hole.id:
                break
            is_full = len(batch) >= _BATCH_TRANSACTIONS or size + archived.size > _BATCH_BYTES
            if batch and (is_full or archived.is_synthetic or batch[0].is_synthetic):
                yield batch
                batch, size = [], 0
            due: Archived | None = archived
            if self._progress.is_behind(archived):
                # Without --apply-late, all that is behind has just been found to be applied.
                due = self._progress.lacking(archived) if self._takes_late else None
            if due is not None:
                batch.append(due)
                size += due.size
                continue
            self.known += 1
            if archived.is_synthetic:
                self._follow(archived)
        if batch:
            yield batch

    def _commit(self, batch: Sequence[Archived]) -> None:
        # Ends the reading that came before.
        self._target.commit()
        self._transaction.begin()
        self._progress.record(batch)
        if batch[0].is_synthetic:
            count = self._alter(batch[0])
        else:
            count = sum(self._add(seq, archived) for seq, archived in enumerate(batch, 1))
            self._write()
        self._transaction.finish()
        failpoint("replay.before_commit")
        self._transaction.commit(str(batch[-1].path))
        self._progress.committed()
        self._intake.report()
        self.applied += len(batch)
        self.changes += count
        log.debug("Committed %d changes, up to %s.", count, batch[-1].path)
        if batch[0].is_synthetic:
            self._follow(batch[0])

    def _add(self, seq: int, archived: Archived) -> int:
        reading, count = self._folder.reading(archived.commit_lsn), 0
        for path, statement in self._folder.statements(archived):
            with located(path, statement.line, has_lines=path.suffix.lower() != ".json"):
                count += self._add_row(seq, archived, path, statement, reading)
        return count

    def _add_row(
        self, seq: int, archived: Archived, path: Path, statement: Statement, reading: Encodings
    ) -> bool:
        entries = self._entries
        row = read_row_statement(tokenize(statement.sql))
        owner = statement.owner or row.owner or self._sources.owner(row.table)
        if not self._tables.naming.is_wanted(owner, row.table):
            return False
        if statement.is_crlf:
            row = with_source_line_ends(row, reading)
        given = [*(row.before or {}).items(), *(row.after or {}).items()]
        table = self._sources.table(owner, row.table, archived.commit_lsn, given)
        before, after = images(row, table, reading)
        is_full = len(entries.run) >= self._target.config.sink.batch_records
        if is_full or entries.size > _BATCH_BYTES or not entries.fits(table):
            self._write(unfinished=seq)
        entries.add(seq, path, statement, table, (row.op, before, after))
        return True

    def _write(self, unfinished: int = 0) -> None:
        self._intake.apply(self._entries.take(), unfinished=unfinished)

    def _alterations(
        self, archived: Archived
    ) -> Iterator[tuple[Path, Statement, Reference, list[ColumnChange]]]:
        for path, statement in self._folder.statements(archived):
            with located(path, statement.line):
                (owner, name), steps = alter.read_alteration(statement.sql, self._schema)
                owner = statement.owner or owner or self._sources.owner(name)
            if self._tables.naming.is_wanted(owner, name):
                yield path, statement, Reference(owner, name), steps

    def _alter(self, archived: Archived) -> int:
        """Plans every statement before it runs any: not every engine can undo one."""
        found = list(self._alterations(archived))
        alterer = alter.Alterer(self._target, self._tables.naming)
        for path, statement, table, steps in found:
            with located(path, statement.line):
                alter.refuse_possible_rename([s for *_, t, own in found if t == table for s in own])
                self._tables.fillers.check(
                    self._tables.naming.target_name(table.owner or "", table.name)
                )
                alterer.plan(table, steps)
        try:
            alterer.run()
        except TargetError as error:
            raise TargetError(error.fault, f"{archived.path}: {error}") from None
        return len(found)

    def _follow(self, archived: Archived) -> None:
        for _, _, table, steps in self._alterations(archived):
            alter.follow(self._schema, table, steps)
        self._start_afresh()
