"""Saves what a server sends as a capture folder, for `source.replay`."""

import logging
import os
from contextlib import AbstractContextManager
from pathlib import Path

import orjson

from oni_producer.sources.capture_catalog import VERSION, CaptureCatalog, read_catalog
from oni_shared.core.framing import Framer, StreamError
from oni_shared.errors import ConfigError, OniError, file_errors

log = logging.getLogger(__name__)

_READ_BYTES = 2**20


def _privately(path: str, flags: int) -> int:
    """The folder may have been there before, for all to read."""
    return os.open(path, flags, 0o600)


class Recorder:
    def __init__(self, folder: Path, catalog: CaptureCatalog) -> None:
        self._folder = folder
        self.tables = catalog.tables
        self._whole_bytes = 0
        catalog_path = folder / "catalog.json"
        with self._writing():
            # The rows are the company's data.
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not catalog_path.exists():
                document = {"version": VERSION, **catalog.model_dump()}
                catalog_path.write_bytes(orjson.dumps(document, option=orjson.OPT_INDENT_2))
            elif read_catalog(catalog_path) != catalog:
                raise self._unusable("it was recorded from another database or other tables")
            self._stream = open(folder / "stream.cdc", "a+b", opener=_privately)  # noqa: SIM115

    def start_session(self, commit_lsn: int) -> None:
        """Cut off the part of a record with which the last session may have ended."""
        framer = Framer()
        with self._writing():
            self._stream.seek(self._whole_bytes)
            try:
                while data := self._stream.read(_READ_BYTES):
                    for _ in framer.records(data):
                        pass
            except StreamError as error:
                raise self._unusable(f"its stream holds a fault ({error})") from None
            self._whole_bytes += framer.offset
            self._stream.truncate(self._whole_bytes)
        if not self._whole_bytes:
            log.info(
                "Recording to %s. To replay just what this run publishes, set source.start_lsn "
                "to %#x.",
                self._folder,
                commit_lsn + 1,
            )

    def write(self, data: bytes) -> None:
        with self._writing():
            self._stream.write(data)
            self._stream.flush()

    def close(self) -> None:
        self._stream.raw.close()

    def _unusable(self, cause: str) -> ConfigError:
        return ConfigError(f"--record cannot add to {self._folder}: {cause}. Name a new folder.")

    def _writing(self) -> AbstractContextManager[None]:
        remedy = "Name a writable folder with room, or run without --record."
        return file_errors(f"--record cannot write to {self._folder}", remedy, OniError)
