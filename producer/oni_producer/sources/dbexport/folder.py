"""Finds and opens an export's files. No name in an export leads outside its folder."""

import gzip
import re
import zlib
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import IO, cast

from oni_producer.sources.dbexport.code_set import CodeSet
from oni_shared.errors import ConfigError, DataError
from oni_shared.text_files import blocks_of

_SLICE = re.compile(r"([0-9a-fA-F]{1,15}),([0-9a-fA-F]{1,15}),(.+)")
_OBJECTS = re.compile(r"[bc]lob[0-9a-f.]+(?:\.gz)?")


class ExportFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def schema_file(self) -> Path:
        found = sorted(p for p in self.path.glob("*") if p.suffix.lower() == ".sql")
        named = [path for path in found if path.stem.lower() == self.path.resolve().stem.lower()]
        if len(named or found) != 1:
            raise ConfigError(
                f"{self.path} holds {len(found) or 'no'} .sql files. Set source.dbexport to the "
                "folder NAME.exp that dbexport wrote, with its schema in NAME.sql."
            )
        return (named or found)[0]

    def file(self, name: str) -> Path:
        """The file, or its gzipped form. Raises ValueError for one that lies elsewhere."""
        path, zipped = self.path / name, self.path / f"{name}.gz"
        if not path.exists() and zipped.exists():
            path = zipped
        if not path.resolve().is_relative_to(self.path.resolve()):
            raise ValueError(f"its file lies outside {self.path}. Put the file itself there")
        return path

    def smart_object(self, field: str, code_set: CodeSet | None, most_bytes: int) -> str:
        """The value that a BLOB or CLOB field points to. Only a CLOB has a code set."""
        found = _SLICE.fullmatch(field)
        start, length = (int(found[1], 16), int(found[2], 16)) if found else (0, None)
        content = b""
        if length != 0:
            # The folders in the path are those of the machine that made the export.
            path = self.file(PureWindowsPath(found[3] if found else field).name)
            if not path.is_file():
                raise ValueError(f"its BLOB or CLOB file is not in {self.path}. Copy it there")
            with opened(path) as file:
                file.seek(start)
                content = file.read(min(length or most_bytes + 1, most_bytes + 1))
            if len(content) > most_bytes:
                raise ValueError(f"it has over {most_bytes} bytes. Raise source.max_row_bytes")
            if len(content) < (length or 0):
                raise ValueError(f"{path} ends before the value does. Copy the file again")
        if code_set is None:
            return b64encode(content).decode()
        code_set.check(f"A CLOB in {self.path}", [content])
        try:
            return content.decode(code_set.codec)
        except UnicodeError:
            raise ValueError(f"the CLOB is not {code_set.codec} text. {code_set.remedy}") from None

    def objects_checksum(self) -> int:
        """dbexport names these files after the type."""
        paths = (path for path in self.path.glob("[bc]lob*") if _OBJECTS.fullmatch(path.name))
        return zlib.crc32(repr(sorted(map(checksum, paths))).encode())


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            yield cast(IO[bytes], file)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"{path} cannot be read: {reason}. Copy it from the export.") from None


def checksum(path: Path) -> int:
    """Of the content, so that an export can be moved or gzipped."""
    total = 0
    with opened(path) as file:
        for block in blocks_of(file):
            total = zlib.crc32(block, total)
    return total
