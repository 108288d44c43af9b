"""`snapshot_<table>` files in `source.control_dir`. A file stays until its load is done."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from oni_shared.record import EVERY_GROUP
from oni_shared.schema import Table
from oni_shared.text_files import as_text

log = logging.getLogger(__name__)

SNAPSHOT = "snapshot_"
_EVERY_TABLE = "all"
_LONGEST_GROUP = 200
# A shell makes the file before it writes the group's name, and an empty file means every group.
_SETTLING_NANOSECONDS = 300_000_000


class Request(NamedTuple):
    name: str
    modified: int
    group: str
    tables: tuple[str, ...]


class Requests:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._warned: set[tuple[Path, str]] = set()

    def find(self, tables: Sequence[Table]) -> list[Request]:
        paths = sorted(self._folder.glob(f"{SNAPSHOT}*")) if self._folder else []
        return [request for path in paths if (request := self._read(path, tables))]

    def remove(self, name: str, modified: int) -> None:
        """A file that was written again is another request, and stays."""
        if self._folder is not None:
            with suppress(FileNotFoundError):
                if (path := self._folder / name).stat().st_mtime_ns == modified:
                    path.unlink()

    def _read(self, path: Path, tables: Sequence[Table]) -> Request | None:
        name = path.name.removeprefix(SNAPSHOT).lower()
        named = [t.full_name for t in tables if name in (t.name.lower(), t.full_name.lower())]
        if not named and name == _EVERY_TABLE:
            named = [table.full_name for table in tables]
        elif len(named) != 1:
            advice = f"Name it {SNAPSHOT}{named[0]}" if named else "Check source.tables"
            return self._ignore(path, f"names {len(named) or 'no'} captured tables. {advice}")
        try:
            modified = path.stat().st_mtime_ns
            if abs(time.time_ns() - modified) < _SETTLING_NANOSECONDS:
                return None
            with as_text(path.open("rb")) as file:
                group = file.read(2 * _LONGEST_GROUP).strip()
        except OSError as error:
            return self._ignore(path, f"cannot be read: {error.strerror}")
        if len(group) > _LONGEST_GROUP or not group.isprintable():
            return self._ignore(path, "must be empty, or hold the name of one sink group in UTF-8")
        return Request(path.name, modified, group or EVERY_GROUP, tuple(named))

    def _ignore(self, path: Path, reason: str) -> Request | None:
        if (path, reason) not in self._warned:
            self._warned.add((path, reason))
            log.warning("%s is ignored: it %s.", path, reason)
        return None
