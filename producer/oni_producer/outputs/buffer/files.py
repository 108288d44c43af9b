"""The folder of buffer files. Each holds whole events, and starts where the last one ended."""

import fcntl
import logging
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import orjson
from pydantic import TypeAdapter

from oni_producer.model.events import Progress, Transaction
from oni_producer.outputs.buffer.codec import Codec
from oni_producer.outputs.buffer.frames import (
    DEFINITION,
    END,
    HEADER,
    PROGRESS,
    BadFrameError,
    Read,
    frame,
    frames,
)
from oni_producer.outputs.buffer.published import Point
from oni_shared.errors import OniError, check_version, file_errors
from oni_shared.failpoints import failpoint

log = logging.getLogger(__name__)

VERSION = 1
FILE_BYTES = 16 * 2**20
_NAME = re.compile(r"\d+_(\d+)\.buf")
_POINT = TypeAdapter(Point)


class FullError(Exception):
    def __init__(self, reason: str, may_clear: bool = False) -> None:
        super().__init__(reason)
        self.may_clear = may_clear


@dataclass
class BufferFile:
    path: Path
    start: Point
    size: int = 0
    definitions: int | None = None
    """How many of the codec's it holds. None for an earlier run's file, which is not added to."""


class BufferFolder:
    def __init__(self, path: Path, max_bytes: int, source: str, topic: str) -> None:
        self.path = path
        self.files: list[BufferFile] = []
        self.size = 0
        self.max_bytes = max_bytes
        self._owner = {"source": source, "topic": topic}
        self._number = 0
        remedy = "Set buffering.disk_overflow_path to a folder that this user can write to."
        with file_errors(f"{path} cannot be used", remedy):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise OniError(
                f"Another producer is using {path}. "
                "Stop it, or give each its own buffering.disk_overflow_path."
            ) from None

    def recover(self, codec: Codec) -> Point | None:
        """Check what an earlier run left, cut off a torn tail, and say where it ends."""
        # By number alone, because the clock can go back.
        names = (_NAME.fullmatch(path.name) for path in self.path.iterdir())
        found = sorted((int(name[1]), self.path / name[0]) for name in names if name)
        end = None
        for number, path in found:
            self._number = number
            file = self._checked(path, codec, is_last=path == found[-1][1])
            if file is None:
                path.unlink()
                continue
            if end is not None and file.start != end:
                raise _unusable(path, "does not start where the file before it ends")
            self.files.append(file)
            self.size += file.size
            end = file.start
            with self.reading(file, codec) as events:
                for event in events:
                    end = end.past(event)
        return end

    def append(self, start: Point, pieces: Iterable[bytes], codec: Codec) -> None:
        """Make whole events durable: all of them, or none."""
        file = self.files[-1] if self.files else None
        if file is None or file.definitions is None or file.size >= FILE_BYTES:
            file = BufferFile(self.path / f"{int(time.time())}_{self._number + 1}.buf", start)
        try:
            size = self._write(file, pieces, codec)
        except BaseException as error:
            if not file.size:
                with suppress(OSError):
                    file.path.unlink()
            elif file.path.exists():
                os.truncate(file.path, file.size)
            if isinstance(error, OSError):
                reason = f"{self.path} cannot be written ({error.strerror})"
                raise FullError(reason, may_clear=True) from None
            raise
        if not file.size:
            self.files.append(file)
            self._number += 1
        self.size += size
        file.size += size
        file.definitions = len(codec.definitions)

    @contextmanager
    def reading(self, file: BufferFile, codec: Codec) -> Iterator[Iterator[Transaction | Progress]]:
        with file.path.open("rb") as stream:
            try:
                yield codec.decode(partial(os.pread, stream.fileno()), 0, file.size)
            except BadFrameError as error:
                raise _unusable(file.path, f"is damaged at byte {error.start}") from None

    def remove_oldest(self) -> None:
        self.files[0].path.unlink()
        self.size -= self.files.pop(0).size

    def set_aside(self) -> None:
        while self.files:
            file = self.files.pop()
            file.path.rename(file.path.with_suffix(".unused"))
        self.size = 0

    def close(self) -> None:
        os.close(self._descriptor)

    def _write(self, file: BufferFile, pieces: Iterable[bytes], codec: Codec) -> int:
        size, flags = 0, os.O_WRONLY | (os.O_APPEND if file.size else os.O_CREAT | os.O_EXCL)
        with os.fdopen(os.open(file.path, flags, 0o600), "wb") as stream:
            for piece in self._with_context(file, pieces, codec):
                size += len(piece)
                if self.size + size > self.max_bytes:
                    raise FullError("buffering.disk_max_bytes is reached")
                stream.write(piece)
                failpoint("producer.buffer_writing")
            stream.flush()
            os.fsync(stream.fileno())
        if not file.size:
            os.fsync(self._descriptor)
        return size

    def _with_context(
        self, file: BufferFile, pieces: Iterable[bytes], codec: Codec
    ) -> Iterator[bytes]:
        if not file.size:
            header = {"version": VERSION, **self._owner, "start": file.start}
            yield frame(HEADER, orjson.dumps(header))
        defined = file.definitions or 0
        for piece in pieces:
            yield from (frame(DEFINITION, each) for each in codec.definitions[defined:])
            defined = len(codec.definitions)
            yield piece

    def _checked(self, path: Path, codec: Codec, is_last: bool) -> BufferFile | None:
        """None if the file holds no whole event."""
        start, whole, size = None, 0, path.stat().st_size
        with path.open("rb") as stream:
            read = partial(os.pread, stream.fileno())
            try:
                for kind, payload, end in frames(read, 0, size):
                    if kind == HEADER:
                        start = self._start(path, payload)
                    elif kind == DEFINITION:
                        codec.define(payload)
                    elif kind in (END, PROGRESS):
                        whole = end
            except BadFrameError as error:
                if not _is_blank(read, error.end, size):
                    raise _unusable(path, f"is damaged at byte {error.start}") from None
        if whole < size:
            if not is_last:
                raise _unusable(path, f"is damaged at byte {whole}")
            log.warning(
                "%s ends in an unfinished write, which is read again from the source.", path
            )
            os.truncate(path, whole)
        return BufferFile(path, start, whole) if start and whole else None

    def _start(self, path: Path, payload: bytes) -> Point:
        header = orjson.loads(payload)
        check_version(header["version"], VERSION, f"{path} is a buffer")
        if any(header[key] != value for key, value in self._owner.items()):
            raise OniError(
                f"{path} holds changes of {header['source']} for topic {header['topic']}, which "
                "are not this producer's. Give each its own buffering.disk_overflow_path."
            )
        return _POINT.validate_python(header["start"])


def _is_blank(read: Read, start: int, stop: int) -> bool:
    """A power cut can leave zeros where the last write should be."""
    return not any(read(2**20, offset).strip(b"\0") for offset in range(start, stop, 2**20))


def _unusable(path: Path, fault: str) -> OniError:
    return OniError(
        f"The buffer file {path} {fault}. Move it and the later .buf files out of the folder, and "
        "start again: their changes are then read from the source, if its log still has them."
    )
