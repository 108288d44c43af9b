"""The hidden list of what an archive folder was given, by which a replay notices a hole.

It has a file for each day and a line of JSON for each entry. A day starts with the last entry
before it, so old days can be deleted.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import orjson

from oni_shared.archive_schemas import HIDDEN_FOLDER
from oni_shared.errors import check_version

VERSION = 1
_DAY = len("20260426")
_TAIL_BYTES = 4096


class Written(NamedTuple):
    name: str
    """Of its files, without an extension."""
    commit_lsn: int
    records: int
    returns: int
    """The carriage returns in its statements."""
    is_like_utf8: bool
    """Its text is beyond ASCII, and would pass for UTF-8."""


class Moved(NamedTuple):
    """Capture had reached one commit LSN, and went on after another."""

    name: str
    """The time, as a file's name starts."""
    reached: int
    commit_lsn: int


Entry = Written | Moved


def lines_of(entries: Iterable[Entry]) -> bytes:
    return b"".join(orjson.dumps({"version": VERSION, **e._asdict()}) + b"\n" for e in entries)


def entries_in(lines: Iterable[bytes], where: Path) -> Iterator[Entry]:
    for line in lines:
        try:
            fields = orjson.loads(line)
        except ValueError:
            # A crash has cut it, and the next start wrote it again.
            continue
        check_version(fields.pop("version"), VERSION, f"{where} is")
        yield (Moved if "reached" in fields else Written)(**fields)


class Journal:
    def __init__(self, folder: Path) -> None:
        self.path = folder / HIDDEN_FOLDER / "journal"

    def entries(self, since: str = "") -> Iterator[Entry]:
        """From the day on which a name starts. An entry may come twice."""
        for day in self._days():
            if day.name >= since[:_DAY]:
                with day.open("rb") as file:
                    yield from entries_in(file, day)

    def last(self) -> Entry | None:
        for day in reversed(self._days()):
            with day.open("rb") as file:
                file.seek(max(0, day.stat().st_size - _TAIL_BYTES))
                if found := list(entries_in(file.readlines()[-3:], day)):
                    return found[-1]
        return None

    def append(self, entries: Sequence[Entry]) -> Path:
        """Returns the file, for the caller to sync. A batch counts on its last entry's day."""
        day = self.path / entries[-1].name[:_DAY]
        carried = [] if day.exists() else filter(None, [self.last()])
        with day.open("a+b") as file:
            end = file.tell()
            is_cut = end and os.pread(file.fileno(), 1, end - 1) != b"\n"
            file.write(b"\n" * bool(is_cut) + lines_of((*carried, *entries)))
        return day

    def _days(self) -> list[Path]:
        return sorted(self.path.glob("[0-9]" * _DAY))
