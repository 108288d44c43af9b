"""Cuts an unload file into records and fields."""

import re
from collections.abc import Iterator
from pathlib import Path

from oni_producer.sources.dbexport.folder import opened
from oni_producer.sources.dbexport.settings import Notation
from oni_shared.errors import DataError
from oni_shared.text_files import as_text, has_bad_bytes, not_text

Fields = list[str | None]

_BYTES = "iso8859-1"
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_EMPTY_TEXT = "\\ "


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
        self._delimiter = notation.delimiter
        self._most_bytes = most_bytes
        plain = rf"[^\\{re.escape(notation.delimiter)}]*"
        self._field = re.compile(rf"({plain}(?:\\.{plain})*).", re.DOTALL)

    def error(self, message: str, column: str = "") -> DataError:
        where = f", column {column}" if column else ""
        return DataError(f"{self.path}, line {self.line}{where}: {message}.")

    def read(self, offset: int = 0, lines_read: int = 0) -> Iterator[Fields]:
        """NULL is None. A last delimiter shows as one more NULL."""
        delimiter, most_bytes = self._delimiter, self._most_bytes
        codec = _BYTES if self._by_bytes else self._code_set.codec
        with opened(self.path) as stored, as_text(stored, codec, newline="\n") as file:
            by_bytes = self._by_bytes and file.encoding == _BYTES
            self.offset, self.line, self.lines_read = offset, 1, lines_read
            for _ in range(lines_read):
                file.readline()
            begun: list[str] = []
            room = most_bytes
            while text := file.readline(room + 1):
                self.offset += (size := len(text))
                self.lines_read += 1
                self.line = self.lines_read - len(begun)
                if size > room:
                    raise self.error(
                        f"the row passes {most_bytes} bytes. Raise source.max_row_bytes"
                    )
                if has_bad_bytes(text):
                    raise self.error(not_text(file, codec, self._code_set.remedy))
                self.has_return = text.endswith("\r\n")
                text = text[:-2] if self.has_return else text.removesuffix("\n")
                if not begun and "\\" not in text:
                    fields = [field or None for field in text.split(delimiter)]
                elif (len(text) - len(text.rstrip("\\"))) % 2:
                    begun.append(text)
                    room -= size
                    continue
                else:
                    fields = self._unescaped("\n".join((*begun, text)))
                    begun, room = [], most_bytes
                yield self._decoded(fields) if by_bytes else fields
            if begun:
                raise self.error("the file ends after a backslash, so it is cut. Copy it again")

    def _decoded(self, fields: Fields) -> Fields:
        code_set = self._code_set
        try:
            return [field and field.encode(_BYTES).decode(code_set.codec) for field in fields]
        except UnicodeError:
            raise self.error(f"this is not {code_set.codec} text. {code_set.remedy}") from None

    def _unescaped(self, text: str) -> Fields:
        fields: Fields = []
        for field in self._field.findall(text + self._delimiter):
            if "\\" not in field:
                fields.append(field or None)
            elif field == _EMPTY_TEXT:
                fields.append("")
            else:
                pieces = _ESCAPE.split(field)
                odd = set(pieces[1::2]) - {self._delimiter, "\\", "\n", "\r"}
                if odd and (self._by_bytes or any(map(str.isalnum, odd))):
                    raise self.error(
                        f"field {len(fields) + 1} has a backslash before a letter or a digit. "
                        "Double the backslash, check source.encoding, or export again without -X"
                    )
                fields.append("".join(pieces))
        return fields
