"""`snapshot_<table>` files in `source.control_dir`. A file stays until its load is done."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from oni_producer.model.control import SNAPSHOT, Control
from oni_shared.record import EVERY_GROUP
from oni_shared.schema import Table
from oni_shared.text_files import as_text

_LONGEST_GROUP = 200
# A shell makes the file before it writes the group's name, and an empty file means every group.
_SETTLING_NANOSECONDS = 300_000_000


class Request(NamedTuple):
    name: str
    modified: int
    group: str
    tables: tuple[str, ...]


class Requests(Control):
    def find(self, tables: Sequence[Table]) -> Iterator[Request]:
        for path in self.files(SNAPSHOT):
            if named := self.tables_of(path, [table.full_name for table in tables]):
                try:
                    yield from self._read(path, tuple(named))
                except OSError as error:
                    self.ignore(path, f"it cannot be read: {error.strerror}")

    def remove(self, name: str, modified: int) -> None:
        """A file that was written again is another request, and stays."""
        with suppress(FileNotFoundError):
            if self.folder and (self.folder / name).stat().st_mtime_ns == modified:
                self.done(self.folder / name)

    def _read(self, path: Path, tables: tuple[str, ...]) -> Iterator[Request]:
        modified = path.stat().st_mtime_ns
        if abs(time.time_ns() - modified) < _SETTLING_NANOSECONDS:
            return
        with as_text(path.open("rb")) as file:
            group = file.read(2 * _LONGEST_GROUP).strip()
        if len(group) <= _LONGEST_GROUP and group.isprintable():
            yield Request(path.name, modified, group or EVERY_GROUP, tables)
        else:
            self.ignore(path, "it must be empty, or hold the name of one sink group in UTF-8")
