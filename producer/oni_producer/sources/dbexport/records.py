"""Cuts an unload file into records and fields."""

import re
from collections.abc import Iterator
from io import TextIOWrapper
from pathlib import Path

from oni_producer.sources.dbexport.folder import opened
from oni_producer.sources.dbexport.settings import Notation
from oni_shared.errors import DataError
from oni_shared.text_files import as_text, has_bad_bytes, not_text

Fields = list[bytes | None]

_BYTES = "iso8859-1"
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_EMPTY_TEXT = b"\\ "


class Records:
    """While a record is out, `line` is its first line and `offset` the size up to its end."""

    def __init__(self, path: Path, notation: Notation, most_bytes: int, by_bytes: bool) -> None:
        """`by_bytes`: the escapes were written with no regard to where characters begin."""
        self.path = path
        self._code_set = notation.code_set
        self._by_bytes = by_bytes
        self.offset = self.line = self.lines_read = 0
        self.has_return = False
        """Whether the record ended in CRLF."""
        self._delimiter = notation.delimiter.encode()
        self._escapable = {notation.delimiter, "\\", "\n", "\r"}
        self._most_bytes = most_bytes

    def error(self, message: str, column: str = "") -> DataError:
        where = f", column {column}" if column else ""
        return DataError(f"{self.path}, line {self.line}{where}: {message}.")

    def read(self, offset: int = 0, lines_read: int = 0) -> Iterator[Fields]:
        """Fields are in UTF-8, and NULL is None. A last delimiter shows as one more NULL."""
        codec = _BYTES if self._by_bytes else self._code_set.codec
        with opened(self.path) as stored, as_text(stored, codec, newline="\n") as file:
            by_bytes = self._by_bytes and file.encoding == _BYTES
            self.offset, self.line, self.lines_read = offset, 1, lines_read
            for _ in range(lines_read):
                file.readline()
            while (record := self._record(file, codec)) is not None:
                yield self._decoded(self._fields(record)) if by_bytes else self._fields(record)

    def _record(self, file: TextIOWrapper, codec: str) -> bytes | None:
        lines: list[bytes] = []
        room = self._most_bytes
        while text := file.readline(room + 1):
            self.offset += len(text)
            self.lines_read += 1
            self.line = self.lines_read - len(lines)
            if (room := room - len(text)) < 0:
                most = self._most_bytes
                raise self.error(f"the row passes {most} bytes. Raise source.max_row_bytes")
            if has_bad_bytes(text):
                raise self.error(not_text(file, codec, self._code_set.remedy))
            self.has_return = text.endswith("\r\n")
            end = len(text) - (text[-1] == "\n") - self.has_return
            line = text[:end].encode()
            lines.append(line)
            if not _escapes_next(line):
                return b"\n".join(lines)
        if lines:
            raise self.error("the file ends after a backslash, so it is cut. Copy it again")
        return None

    def _decoded(self, fields: Fields) -> Fields:
        code_set = self._code_set
        try:
            return [f and f.decode().encode(_BYTES).decode(code_set.codec).encode() for f in fields]
        except UnicodeError:
            raise self.error(f"this is not {code_set.codec} text. {code_set.remedy}") from None

    def _fields(self, text: bytes) -> Fields:
        fields: Fields = []
        begun: list[bytes] = []
        has_escapes = ord("\\") in text
        for field in text.split(self._delimiter):
            if has_escapes and _escapes_next(field):
                begun.append(field)
                continue
            if begun:
                field, begun = self._delimiter.join([*begun, field]), []
            if has_escapes and ord("\\") in field:
                fields.append(self._unescaped(field, len(fields)))
            else:
                fields.append(field if len(field) else None)
        return fields

    def _unescaped(self, field: bytes, place: int) -> bytes:
        pieces = _ESCAPE.split(field.decode()) if field != _EMPTY_TEXT else []
        odd = set(pieces[1::2]) - self._escapable
        if odd and (self._by_bytes or any(map(str.isalnum, odd))):
            raise self.error(
                f"field {place + 1} has a backslash before a letter or a digit. "
                "Double the backslash, check source.encoding, or export again without -X"
            )
        return "".join(pieces).encode()


def _escapes_next(text: bytes) -> bool:
    at = len(text)
    while at and text[at - 1] == ord("\\"):
        at -= 1
    return (len(text) - at) % 2 == 1
