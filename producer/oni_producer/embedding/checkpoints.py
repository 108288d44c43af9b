"""Where an embedded stream keeps its position: with the host, or in `logging.state_file`."""

from dataclasses import asdict
from pathlib import Path

import orjson
from pydantic import TypeAdapter

from oni_producer.model.position import Position
from oni_producer.outputs.archives.disk import lock, make_folder
from oni_producer.outputs.archives.state import State, StateFile
from oni_shared.errors import ConfigError, check_version
from oni_shared.hosting import Checkpoint, foreign_position
from oni_shared.record import json_text

_VERSION = 1
_POSITION = TypeAdapter(Position)


def position_text(source: str, position: Position) -> str:
    return json_text({"version": _VERSION, "source": source, "position": asdict(position)})


class HostStore:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint

    def read(self) -> State | None:
        if (text := self._checkpoint.load()) is None:
            return None
        try:
            fields = orjson.loads(text)
            check_version(fields["version"], _VERSION, "The stored position is")
            return State(fields["source"], _POSITION.validate_python(fields["position"]))
        except (ValueError, KeyError, TypeError):
            raise foreign_position() from None

    def write(self, state: State) -> None:
        self._checkpoint.save(position_text(state.source, state.position))

    def close(self) -> None:
        """The checkpoint is the host's to close."""


class FileStore:
    def __init__(self, path: Path | None) -> None:
        if path is None:
            raise ConfigError(
                "An embedded stream needs a place for its position. Set logging.state_file, or "
                "pass a checkpoint."
            )
        self._path = path.resolve()
        self._file = StateFile(self._path)
        make_folder(self._path.parent)
        self._lock = lock(self._path.with_name(f".{self._path.name}.lock"), self._path)

    def read(self) -> State | None:
        state = self._file.read()
        if state is not None and state.folders:
            raise ConfigError(
                f"{self._path} is the checkpoint of a producer's archives, which would miss what "
                "this stream reads. Give the stream a logging.state_file of its own."
            )
        return state

    def write(self, state: State) -> None:
        self._file.write(state)

    def close(self) -> None:
        self._lock.close()
