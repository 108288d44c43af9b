"""Puts a folder's transactions in commit order. The list is on disk, so it may be of any length."""

import logging
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from heapq import merge
from itertools import groupby
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from oni_shared.archive_journal import Journal, Written
from oni_shared.archive_schemas import ArchiveSchemas
from oni_shared.errors import OniError
from oni_shared.sql.tokens import SqlError
from oni_shared.text_files import blocks_of, is_plainly_utf8
from oni_sinks.replay import csv_format, json_format, sql_format
from oni_sinks.replay.archive import ArchiveError, Encodings, Statement
from oni_sinks.replay.holes import Expected, Hole, transaction_id

log = logging.getLogger(__name__)

_NAME = re.compile(
    r"(?P<stamp>\d{8}_\d{6}_\d{1,6})_w(?P<worker>\d{1,9})_tx_(?P<txid>-?\d{1,18})"
    r"(?P<suffix>_NO_BEGIN|_NO_COMMIT|_FRAGMENT)?\.(?P<format>sql|json|csv)",
    re.IGNORECASE | re.ASCII,
)
_SYNTHETIC_TXID = -1
_STATUSES = ("complete", "no_begin", "no_commit", "fragment")


# The best first: JSON names owners and survives a copy, and only CSV has no count of its records.
_FORMATS = {"json": json_format, "sql": sql_format, "csv": csv_format}


class Archived(NamedTuple):
    """One source transaction."""

    id: str
    """The same in every format. The ids of those with a commit LSN sort in commit order."""
    commit_lsn: int
    stamp: str
    """The time in its file's name."""
    is_synthetic: bool
    """It is not from the log, and changes a table's definition."""
    size: int
    files: dict[int, Path]
    """By worker: the Log Ripper writes one for each whose tables the transaction changed."""
    applied_files: tuple[Path, ...] = ()

    @property
    def path(self) -> Path:
        return next(iter(self.files.values()))


class ReplayFolder:
    def __init__(self, path: Path, reading: Encodings) -> None:
        self.path = path
        self.schemas = ArchiveSchemas.read(path)
        self.incomplete = 0
        self._given = reading
        entries = (entry for table in self.schemas.tables.values() for entry in table)
        self._encodings = sorted({(entry.from_lsn, entry.encoding) for entry in entries})
        self._index = sqlite3.connect("")
        self._expected = Expected(self._index)
        self._journal = Journal(path)
        self._listed = ""
        """What the journal's names sorted below, before the scan."""

    def close(self) -> None:
        self._index.close()

    def scan(self) -> None:
        index, last = self._index, self._journal.last()
        self._listed = f"{last.name}~" if last else ""
        index.execute("CREATE TABLE files (place, id, lsn, stamp, txid, worker, rank, size, name)")
        # A listing may miss a file that appears meanwhile, and show a later one. So the second
        # listing takes only files that are no newer than what the first one saw.
        with os.scandir(self.path) as entries:
            names = (_NAME.fullmatch(entry.name) for entry in entries)
            newest = max((found["stamp"] for found in names if found), default=None)
        if newest is None:
            raise OniError(
                f"{self.path} holds no file named like 20260426_193232_000123_w0_tx_32.sql, "
                ".json or .csv. Name the folder that holds the archives themselves."
            )
        index.executemany("INSERT INTO files VALUES (?,?,?,?,?,?,?,?,?)", self._rows(newest))
        index.execute(
            "UPDATE files SET place = "
            "(SELECT COALESCE(MAX(lsn), '') FROM files f WHERE f.stamp <= files.stamp) || id "
            "WHERE lsn = ''"
        )

    def first_hole(self, last_id: str, last_stamp: str) -> Hole | None:
        """Of the transactions after the last one applied."""
        [(oldest,)] = self._index.execute("SELECT COALESCE(MIN(stamp), '') FROM files")
        self._expected.add_journal(self._journal.entries(min(oldest, last_stamp)))
        return self._expected.first_hole(last_id, self._listed)

    def transactions(self) -> Iterator[Archived]:
        rows = self._index.execute(
            "SELECT id, lsn, stamp, txid, worker, size, name FROM files "
            "ORDER BY place, worker, rank, stamp DESC"
        )
        for id_, group in groupby(rows, key=lambda row: row[0]):
            files = list(group)
            _, lsn, stamp, txid, *_, name = files[0]
            if other := next((row for row in files if row[3] != txid), None):
                raise OniError(
                    f"{self.path / name} and {other[-1]} are different transactions with one "
                    "commit LSN. Give each source a folder and a sink.group of its own."
                )
            parts = [next(own) for _, own in groupby(files, key=lambda row: row[4])]
            paths = {row[4]: self.path / row[-1] for row in parts}
            size = sum(row[5] for row in parts)
            yield Archived(id_, int(lsn or "0", 16), stamp, txid == _SYNTHETIC_TXID, size, paths)

    def reading(self, commit_lsn: int) -> Encodings:
        """Files from before the hidden folder's first entry are the Log Ripper's."""
        for from_lsn, encoding in reversed(self._encodings):
            if from_lsn <= commit_lsn:
                return replace(self._given, recorded=encoding, json_is_unicode=True)
        return self._given

    def statements(self, archived: Archived) -> Iterator[tuple[Path, Statement]]:
        """In the log's order. A record that two workers' files hold comes once."""
        reading = self.reading(archived.commit_lsn)
        paths = (*archived.applied_files, *archived.files.values())
        parts = (_statements(path, reading, self._expected.written(path.stem)) for path in paths)
        last_path, last_lsn = None, 0
        for path, statement in merge(*parts, key=lambda pair: pair[1].lsn):
            if not (statement.lsn and statement.lsn == last_lsn and path != last_path):
                last_path, last_lsn = path, statement.lsn
                if path not in archived.applied_files:
                    yield path, statement

    def _rows(self, newest: str) -> Iterator[tuple[object, ...]]:
        with os.scandir(self.path) as entries:
            for entry in entries:
                path = Path(entry.path)
                if (found := _NAME.fullmatch(entry.name)) is None:
                    _pass_over(path)
                elif (
                    found["stamp"] <= newest and (lsn := self._commit_lsn(path, found)) is not None
                ):
                    stamp, txid = found["stamp"], int(found["txid"])
                    text = f"{lsn:016x}" if lsn else ""
                    id_ = transaction_id(lsn, stamp, txid == _SYNTHETIC_TXID)
                    rank = list(_FORMATS).index(found["format"].lower())
                    size = entry.stat().st_size
                    yield id_, id_, text, stamp, txid, int(found["worker"]), rank, size, entry.name

    def _commit_lsn(self, path: Path, name: re.Match[str]) -> int | None:
        """None for an incomplete transaction."""
        status = (name["suffix"] or "").lower()[1:]
        if status in ("", "no_begin"):
            with located(path):
                heading: tuple[int, str] = _format(path).heading(path, self.reading(2**64))
            lsn, said = heading
            status = status or said.strip().lower().replace("-", "_")
            if int(name["txid"]) == _SYNTHETIC_TXID:
                return lsn
            if status not in _STATUSES:
                reason = f"its status is {said[:40]!r}, which is none of {', '.join(_STATUSES)}"
                raise ArchiveError(path, 1, f"{reason}. Use the original file")
            if status == "complete":
                if not lsn:
                    raise ArchiveError(path, 1, "it has no commit LSN. Use the original file")
                return lsn
            if status == "no_begin":
                self._expected.add_unbegun(path.name, lsn)
        self.incomplete += 1
        log.warning("Leaving out %s: its transaction is incomplete.", path)
        return None


@contextmanager
def located(path: Path, first_line: int = 1, has_lines: bool = True) -> Iterator[None]:
    try:
        yield
    except SqlError as error:
        line = first_line + (error.line - 1) * has_lines
        raise ArchiveError(path, line, error.reason) from None


def _format(path: Path) -> ModuleType:
    return _FORMATS[path.suffix[1:].lower()]


def _statements(
    path: Path, reading: Encodings, written: Written | None
) -> Iterator[tuple[Path, Statement]]:
    """Held to what the journal says of the file, which may have been saved again since."""
    records = returns = 0
    with located(path):
        if not (written and written.is_like_utf8):
            _refuse_utf8(path, reading)
        for statement in _format(path).statements(path, reading):
            records += 1
            returns += statement.sql.count("\r")
            yield path, statement
    if written and path.suffix.lower() == ".csv" and records < written.records:
        raise ArchiveError(path, 1, f"it has {records} of {written.records} rows. Copy it again")
    if written and written.returns and not returns:
        raise ArchiveError(path, 1, "its values have lost their CRs. Copy it again, as binary")


def _refuse_utf8(path: Path, reading: Encodings) -> None:
    """An editor or a spreadsheet may have saved it so. An encoding that was given is obeyed."""
    if reading.encoding or reading.recorded in (None, "utf-8") or path.suffix.lower() == ".json":
        return
    with path.open("rb") as file:
        if is_plainly_utf8(blocks_of(file)):
            raise SqlError(
                1,
                f"the file is UTF-8 by all signs, but the .oni folder says {reading.recorded}. "
                "Give --encoding with the one that is right",
            )


def _pass_over(path: Path) -> None:
    if path.name.startswith("."):
        return
    if _NAME.search(path.name) and path.suffix.lower() in (".gz", ".bz2", ".xz", ".zst", ".zip"):
        raise OniError(f"{path} is compressed. Unpack it, or move it away. Nothing was applied.")
    log.warning("Leaving out %s: it is not named like an archive.", path)
