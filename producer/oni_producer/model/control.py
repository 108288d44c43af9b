"""Requests about tables: files in `source.control_dir`, and `oni table`. Each stays until done."""

import logging
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from oni_shared.control_notes import Verb
from oni_shared.errors import OniError, file_errors
from oni_shared.record import EVERY_GROUP
from oni_shared.schema import named_by
from oni_shared.text_files import as_text

log = logging.getLogger(__name__)

ALL = "all"
_LONGEST_GROUP = 200
# A shell makes the file before it writes the group's name, and an empty file means every group.
_SETTLING_NANOSECONDS = 300_000_000


class Request(NamedTuple):
    id: str
    """A file's name, or a command's key."""
    verb: Verb
    table: str
    group: str = EVERY_GROUP
    modified: int = 0
    """A file that was written again is another request. A command has 0."""


class Commands(Protocol):
    def pending(self) -> list[Request]: ...

    def answer(self, id_: str, refusal: str = "") -> None: ...


class Control:
    def __init__(self, folder: Path | None, commands: Commands | None = None) -> None:
        self._folder, self._commands = folder, commands
        self._warned: set[tuple[str, str]] = set()

    def pending(self, verb: Verb) -> list[Request]:
        sent = self._commands.pending() if self._commands else []
        return [*self._files(verb), *(request for request in sent if request.verb is verb)]

    def tables_of(self, request: Request, full_names: Collection[str]) -> list[str]:
        """The one table that it names, or all for a load of `all`. Otherwise it is refused."""
        named = named_by(request.table, full_names)
        if len(named) == 1 or (
            not named and request.verb is Verb.LOAD and request.table.lower() == ALL
        ):
            return named or list(full_names)
        advice = f"Name one in full, such as {min(named)}" if named else "Check source.tables"
        self.refuse(request, f"it names {len(named) or 'no'} selected tables. {advice}")
        return []

    def refuse(self, request: Request, reason: str) -> None:
        """A file stays, and may make sense later."""
        if self._commands and not request.modified:
            self._commands.answer(request.id, reason)
        elif self._folder and (request.id, reason) not in self._warned:
            self._warned.add((request.id, reason))
            log.warning("%s is ignored: %s.", self._folder / request.id, reason)

    def done(self, id_: str, modified: int) -> None:
        if not modified:
            if self._commands:
                self._commands.answer(id_)
        elif self._folder:
            path, remedy = self._folder / id_, "Remove it, and let the producer write there."
            with (
                file_errors(f"{path} is done, and cannot be removed", remedy, OniError),
                suppress(FileNotFoundError),
            ):
                if _modified(path) == modified:
                    path.unlink()

    def _files(self, verb: Verb) -> Iterator[Request]:
        for path in sorted(self._folder.glob(f"{verb}_*")) if self._folder else ():
            request = Request(path.name, verb, path.name.partition("_")[2], modified=1)
            try:
                request = request._replace(modified=_modified(path))
                yield from self._with_group(request, path) if verb is Verb.LOAD else [request]
            except FileNotFoundError:
                pass
            except OSError as error:
                self.refuse(request, f"it cannot be read: {error.strerror}")

    def _with_group(self, request: Request, path: Path) -> Iterator[Request]:
        if abs(time.time_ns() - request.modified) < _SETTLING_NANOSECONDS:
            return
        with as_text(path.open("rb")) as file:
            group = file.read(2 * _LONGEST_GROUP).strip()
        if len(group) <= _LONGEST_GROUP and group.isprintable():
            yield request._replace(group=group or EVERY_GROUP)
        else:
            self.refuse(request, "it must be empty, or hold the name of one sink group in UTF-8")


def _modified(path: Path) -> int:
    return path.stat().st_mtime_ns or 1
