"""The archives' checkpoint, in `logging.state_file` or else in each archive folder."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import orjson
from pydantic import TypeAdapter

from oni_producer.model.position import CatalogNotes, Position
from oni_producer.outputs.archives.disk import replace_durably, sync
from oni_shared.archive_schemas import HIDDEN_FOLDER
from oni_shared.errors import OniError, check_version

VERSION = 2
_MOST_LINES = 2000
_MOVE = "start once with -l LSN to capture from there, or with -R to ignore the file"

Extra = tuple[int, str]
"""A file that the position does not account for: an LSN, and what tells it from others there."""


@dataclass(frozen=True)
class State:
    source: str
    position: Position
    stamp: int = 0
    """The time in the last file's name, in microseconds. Staged files up to it are due."""
    folders: tuple[str, ...] = ()
    """Where those may be, whatever the configuration says by now."""
    incomplete: tuple[Extra, ...] = ()
    ddl: tuple[Extra, ...] = ()


_STATE = TypeAdapter(State)


class StateFile:
    """A line of JSON for each state. Only the first has the notes, which grow with the tables."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines = 0
        self._notes: CatalogNotes | None = None

    def read(self) -> State | None:
        if not self.path.exists():
            return None
        text = self.path.read_bytes()
        # Version 1 is one indented object. A last line without its end was never stored.
        lines = [text] if text.startswith(b"{\n") else text.split(b"\n")[:-1] or [text]
        try:
            first, last = orjson.loads(lines[0]), orjson.loads(lines[-1])
            check_version(first["version"], VERSION, f"{self.path} is a state file")
            last["position"]["notes"] = first["position"]["notes"]
            return _STATE.validate_python(last)
        except (ValueError, KeyError, TypeError):
            raise OniError(
                f"{self.path} is not a state file of oni: it is damaged, or the Ripper's. Take the "
                f"commit LSN of the last archive and add 1, then {_MOVE}."
            ) from None

    def write(self, state: State) -> None:
        notes, lines, self._lines = state.position.notes, self._lines, 0
        is_same = notes is self._notes or notes == self._notes
        if 0 < lines < _MOST_LINES and is_same and self.path.exists():
            with self.path.open("ab") as file:
                file.write(_line(replace(state, position=replace(state.position, notes=None))))
            sync(self.path)
        else:
            replace_durably(self.path, _line(state))
            lines = 0
        self._lines, self._notes = lines + 1, notes


def _line(state: State) -> bytes:
    return orjson.dumps({"version": VERSION, **vars(state)}) + b"\n"


class StateFiles:
    """Every folder has a copy, so that any of them may leave the configuration."""

    def __init__(self, chosen: Path | None, folders: Iterable[Path]) -> None:
        self._chosen = chosen and chosen.resolve()
        self._own = sorted({folder / HIDDEN_FOLDER / "state" for folder in folders})
        self._written = list(map(StateFile, [self._chosen] if self._chosen else self._own))

    def read(self, identity: str | None) -> State | None:
        """The newest. With an `identity`, it must be that source's."""
        paths = [self._chosen] if self._chosen and self._chosen.exists() else self._own
        states = {path: state for path in paths if (state := StateFile(path).read())}
        for path, state in states.items():
            if identity not in (None, state.source):
                where = "logging.state_file" if path == self._chosen else "the archives' directory"
                raise OniError(
                    f"{path} holds the position of {state.source}, but the source is {identity}. "
                    f"Correct the source section or {where}, or {_MOVE}."
                )
        return max(states.values(), key=lambda s: (s.stamp, s.position.commit_lsn), default=None)

    def write(self, state: State) -> None:
        for file in self._written:
            file.write(state)
        for outdated in self._own if self._chosen else ():
            outdated.unlink(missing_ok=True)
