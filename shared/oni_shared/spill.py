"""One unnamed file for whatever is too large for memory, however many hold a share of it."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import IO

from oni_shared.errors import OniError

_PAGE_BYTES = 2**14


class Spill:
    def __init__(self, folder: Path | None, setting: str = "source.spill_dir") -> None:
        self._folder, self._setting = folder, setting
        self._file: IO[bytes] | None = None
        self._blocks = 0
        self._new_pages = count()
        self._free: list[int] = []

    def put(self, data: bytes) -> "Block":
        self._blocks += 1
        block = Block(self, len(data))
        with self._disk() as file:
            for start in range(0, len(data), _PAGE_BYTES):
                block.pages.append(self._free.pop() if self._free else next(self._new_pages))
                file.seek(block.pages[-1] * _PAGE_BYTES)
                file.write(data[start : start + _PAGE_BYTES])
            file.flush()
        return block

    def get(self, block: "Block") -> bytes:
        with self._disk() as file:
            pages = [os.pread(file.fileno(), _PAGE_BYTES, n * _PAGE_BYTES) for n in block.pages]
        return b"".join([page.ljust(_PAGE_BYTES) for page in pages])[: block.size]

    def release(self, pages: list[int]) -> None:
        self._free += pages
        self._blocks -= 1
        if self._file is not None and not self._blocks:
            file, self._file, self._free, self._new_pages = self._file, None, [], count()
            # Not through its buffer, which would repeat a write that has failed.
            file.raw.close()  # type: ignore[attr-defined]

    @contextmanager
    def _disk(self) -> Iterator[IO[bytes]]:
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            yield self._file
        except OSError as error:
            raise OniError(
                f"Rows cannot be spilled to {self._folder or 'the temporary folder'}: "
                f"{error.strerror}. Set {self._setting} to a writable folder with room for the "
                "largest transaction, and for the largest table that is loaded without a key."
            ) from None


class Block:
    """Bytes in a spill. Their pages are free again once nothing refers to it."""

    def __init__(self, spill: Spill, size: int) -> None:
        self.size = size
        self.pages: list[int] = []
        self._spill = spill

    def read(self) -> bytes:
        return self._spill.get(self)

    def __del__(self) -> None:
        self._spill.release(self.pages)
