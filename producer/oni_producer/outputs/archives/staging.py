"""Writes one transaction's files, in every format at once, where no reader sees them yet."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple, TextIO

from oni_producer.model.events import Completeness, Transaction
from oni_producer.outputs.archives.folder import ArchiveFolder, file_stem
from oni_producer.outputs.archives.formats import (
    CsvDocument,
    Document,
    JsonDocument,
    Record,
    SqlDocument,
)
from oni_shared.archive_journal import Written
from oni_shared.archive_schemas import ArchivedTable
from oni_shared.config.target import TargetConfig
from oni_shared.core.sqltext import StatementWriter
from oni_shared.errors import DataError
from oni_shared.record import Op
from oni_shared.schema import Table
from oni_shared.text_files import blocks_of, is_plainly_utf8


class _Format(NamedTuple):
    folder: ArchiveFolder
    extension: str
    encoding: str
    document: Callable[[TextIO, Transaction], Document]


class Stager:
    def __init__(
        self, target: TargetConfig, folders: Mapping[str, ArchiveFolder], encoding: str
    ) -> None:
        """`folders` has one for each mode in use."""
        kinds: dict[str, tuple[str, str, Callable[[TextIO, Transaction], Document]]] = {
            "file": ("sql", encoding, SqlDocument),
            "json": ("json", "ascii", JsonDocument),
            "csv": ("csv", encoding, partial(CsvDocument, config=target.csv)),
        }
        self._formats = [_Format(folder, *kinds[mode]) for mode, folder in folders.items()]
        self._encoding = encoding
        self._writers: dict[str, tuple[Table, StatementWriter]] = {}

    def is_taken(self, stamp: int, transaction: Transaction) -> bool:
        stem = file_stem(stamp, transaction)
        return any(
            (each.folder.path / f"{stem}.{each.extension}").exists() for each in self._formats
        )

    def stage(self, stamp: int, transaction: Transaction) -> tuple[list[Path], Written]:
        """Leaves no file if it fails."""
        stem = file_stem(stamp, transaction)
        paths = [each.folder.staged(f"{stem}.{each.extension}") for each in self._formats]
        try:
            returns = self._write(paths, transaction)
            is_like_utf8 = self._is_like_utf8(paths)
        except BaseException:
            for path in paths:
                path.unlink(missing_ok=True)
            raise
        return paths, Written(
            stem, transaction.commit_lsn, len(transaction.changes), returns, is_like_utf8
        )

    def _is_like_utf8(self, paths: list[Path]) -> bool:
        for path, each in zip(paths, self._formats, strict=True):
            if each.extension != "json" and self._encoding != "utf-8":
                with path.open("rb") as file:
                    return is_plainly_utf8(blocks_of(file))
        return False

    def _write(self, paths: list[Path], transaction: Transaction) -> int:
        """Counts the carriage returns in its statements."""
        where, returns = f"Transaction {transaction.txid}", 0
        try:
            with ExitStack() as stack:
                documents = []
                for path, each in zip(paths, self._formats, strict=True):
                    file = stack.enter_context(path.open("w", encoding=each.encoding, newline=""))
                    documents.append(each.document(file, transaction))
                for record in self._records(transaction):
                    where = f"Table {record.owner}.{record.table}, LSN {record.lsn:#x}"
                    returns += record.sql.count("\r")
                    for document in documents:
                        document.add(record)
                for document in documents:
                    document.end()
        except UnicodeEncodeError:
            raise DataError(
                f"{where}: a character does not exist in {self._encoding}, the encoding of the "
                "source and so of SQL and CSV archives. Change the transform that adds it, or "
                "write JSON archives."
            ) from None
        return returns

    def _records(self, transaction: Transaction) -> Iterator[Record]:
        for op, table, lsn, before, after, detail in transaction.changes:
            if op is Op.DDL:
                assert detail is not None
                sql: str | None = detail["sql"].rstrip("; \n")
            else:
                sql = self._writer(table, transaction).statement(op, before, after)
            assert sql is not None
            yield Record(lsn, op.name, table.owner, table.name, sql)

    def _writer(self, table: Table, transaction: Transaction) -> StatementWriter:
        known = self._writers.get(table.full_name)
        if known and known[0] is table:
            return known[1]
        writer = StatementWriter(table)
        if transaction.status in (Completeness.COMPLETE, Completeness.NO_BEGIN):
            self._writers[table.full_name] = table, writer
            for each in self._formats:
                each.folder.note(ArchivedTable(table, transaction.commit_lsn, self._encoding))
        return writer
