"""The archives' checkpoint, in `logging.state_file` or else in each archive folder."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import orjson
from pydantic import TypeAdapter

from oni_producer.model.position import Position
from oni_producer.outputs.archives.disk import replace_durably
from oni_shared.archive_schemas import HIDDEN_FOLDER
from oni_shared.errors import OniError, check_version

VERSION = 1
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


def read_state(path: Path) -> State | None:
    if not path.exists():
        return None
    try:
        fields = orjson.loads(path.read_bytes())
        check_version(fields["version"], VERSION, f"{path} is a state file")
        return _STATE.validate_python(fields)
    except (ValueError, KeyError, TypeError):
        raise OniError(
            f"{path} is not a state file of oni: it is damaged, or the Ripper's. Take the commit "
            f"LSN of the last archive and add 1, then {_MOVE}."
        ) from None


def write_state(path: Path, state: State) -> None:
    fields = {"version": VERSION, **asdict(state)}
    replace_durably(path, orjson.dumps(fields, option=orjson.OPT_INDENT_2))


class StateFiles:
    """Every folder has a copy, so that any of them may leave the configuration."""

    def __init__(self, chosen: Path | None, folders: Iterable[Path]) -> None:
        self._chosen = chosen and chosen.resolve()
        self._own = sorted({folder / HIDDEN_FOLDER / "state" for folder in folders})

    def read(self, identity: str | None) -> State | None:
        """The newest. With an `identity`, it must be that source's."""
        paths = [self._chosen] if self._chosen and self._chosen.exists() else self._own
        states = {path: state for path in paths if (state := read_state(path))}
        for path, state in states.items():
            if identity not in (None, state.source):
                where = "logging.state_file" if path == self._chosen else "the archives' directory"
                raise OniError(
                    f"{path} holds the position of {state.source}, but the source is {identity}. "
                    f"Correct the source section or {where}, or {_MOVE}."
                )
        return max(states.values(), key=lambda s: (s.stamp, s.position.commit_lsn), default=None)

    def write(self, state: State) -> None:
        for path in [self._chosen] if self._chosen else self._own:
            write_state(path, state)
        for outdated in self._own if self._chosen else ():
            outdated.unlink(missing_ok=True)
