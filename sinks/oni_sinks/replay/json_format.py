"""Reads a `.json` archive, a record at a time."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from oni_shared.sql.tokens import SqlError
from oni_sinks.replay.archive import CUT_SHORT, LONGEST_STATEMENT, Encodings, Statement, read_lsn

_BLOCK = 2**16
_BLANK = re.compile(r"\s*")
_DECODER = json.JSONDecoder()
_RECORD = "records[]"


def heading(path: Path, reading: Encodings) -> tuple[int, str]:
    found: dict[str, Any] = {}
    for name, value, line in _members(path, reading):
        if name in ("commit_lsn", "status"):
            found[name] = read_lsn(value, line) if name == "commit_lsn" else str(value)
        if len(found) == 2:
            return found["commit_lsn"], found["status"]
    raise SqlError(1, "the transaction has no commit_lsn or no status. Use the original file")


def statements(path: Path, reading: Encodings) -> Iterator[Statement]:
    count, promise = 0, None
    for name, value, line in _members(path, reading):
        if name == "record_count":
            promise = value, line
        elif name == _RECORD:
            if not (isinstance(value, dict) and isinstance(value.get("sql"), str)):
                raise SqlError(line, "the record has no sql")
            count += 1
            sql, owner = (_text(str(value.get(k) or ""), reading, line) for k in ("sql", "owner"))
            yield Statement(sql, line, read_lsn(value.get("lsn"), line), owner or None)
    if promise is not None and promise[0] != count:
        raise SqlError(promise[1], f"record_count is {promise[0]}, but the file holds {count}")


def _text(text: str, reading: Encodings, line: int) -> str:
    """The Log Ripper writes each of the source's bytes as one character."""
    if text.isascii():
        return text
    if reading.json_is_unicode:
        reading.check_decoded(text, line)
        return text
    try:
        return text.encode("latin-1").decode(reading.encoding or "ascii")
    except UnicodeError:
        reason = reading.encoding_error(line).reason
        raise SqlError(
            line, f"{reason}. If oni wrote the file, restore the .oni folder or give --unicode-json"
        ) from None


def _members(path: Path, reading: Encodings) -> Iterator[tuple[str, Any, int]]:
    """The transaction's fields, and each of its records, with their lines."""
    with reading.open(path, "utf-8") as file:
        stream = _Stream(file)
        stream.expect("{")
        if stream.value() != "transaction":
            raise SqlError(stream.line, 'expected "transaction"')
        stream.expect(":")
        for _ in stream.items("{", "}"):
            name = str(stream.value())
            stream.expect(":")
            is_list = name == "records"
            for _ in stream.items("[", "]") if is_list else [None]:
                stream.peek()
                line = stream.line
                yield _RECORD if is_list else name, stream.value(), line
        stream.expect("}")
        if stream.peek():
            raise SqlError(stream.line, "more follows the transaction. Give each its own file")


class _Stream:
    """Walks the outer brackets itself, so that only one value is in memory at a time."""

    def __init__(self, file: TextIO) -> None:
        self.line = 1
        self._file = file
        self._text = ""
        self._at = 0

    def peek(self) -> str:
        """The next character after blanks; empty at the end."""
        while True:
            if blank := _BLANK.match(self._text, self._at):
                self._advance(blank.end())
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def expect(self, symbol: str) -> None:
        if (found := self.peek()) != symbol:
            raise SqlError(self.line, f"expected {symbol!r} in JSON" if found else CUT_SHORT)
        self._advance(self._at + 1)

    def items(self, opening: str, closing: str) -> Iterator[None]:
        """Pauses before each item, which the caller takes."""
        self.expect(opening)
        if self.peek() != closing:
            yield
            while self.peek() == ",":
                self.expect(",")
                yield
        self.expect(closing)

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                line = self.line + self._text.count("\n", self._at, error.pos)
                is_cut = error.msg.startswith("Unterminated") or len(self._text) - error.pos < 16
                if not (is_cut and self._read_more()):
                    reason = CUT_SHORT if is_cut else f"this is not JSON: {error.msg}"
                    raise SqlError(line, reason) from None
            else:
                # A number may go on in the next block.
                if end < len(self._text) or not self._read_more():
                    self._advance(end)
                    return value

    def _advance(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        held = len(self._text) - self._at
        if held > LONGEST_STATEMENT:
            raise SqlError(self.line, f"a record is longer than {LONGEST_STATEMENT:,} characters")
        if more := self._file.read(max(_BLOCK, held)):
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
