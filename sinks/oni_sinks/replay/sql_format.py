"""Reads a `.sql` archive, a statement at a time."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TextIO

from oni_shared.sql.tokens import SqlError
from oni_sinks.replay.archive import CUT_SHORT, LONGEST_STATEMENT, Encodings, Statement, read_lsn

_FIELD = re.compile(r"--\s*([A-Za-z ]+):(.*)")
_OPENING = re.compile(r"""['"{;]|--|/\*""")
_CLOSING = {"'": "'", '"': '"', "{": "}", "/*": "*/"}
_LAYOUT = re.compile(r"(?:\s|--[^\r\n]*)*+")
_LSN = re.compile(r"--\s*LSN:[ \t]*(\S*)")
_BRACKET = re.compile(r"(begin|commit)(?:\s+work)?\s*;", re.IGNORECASE)
_LONGEST_HEADER = 8192


def heading(path: Path, reading: Encodings) -> tuple[int, str]:
    fields = _header(_opening(path, reading))
    if "commit lsn" not in fields:
        raise SqlError(1, "the header has no `-- Commit LSN:` line. Use the original file")
    return read_lsn(*fields["commit lsn"]), fields.get("status", ("complete",))[0]


def statements(path: Path, reading: Encodings) -> Iterator[Statement]:
    opening = _opening(path, reading)
    is_crlf = opening[0].endswith("\r")
    promised, promise_line = _header(opening).get("records", ("", 1))
    with reading.open(path) as file:
        state, count, line = "", 0, 1
        for text, line in _pieces(file):
            sql = _LAYOUT.sub("", text, count=1)
            layout = text[: len(text) - len(sql)]
            line += layout.count("\n")
            if not sql:
                continue
            if not sql.endswith(";"):
                raise SqlError(line, CUT_SHORT)
            word = found[1].lower() if (found := _BRACKET.fullmatch(sql)) else "other"
            if (state, word) in (("", "begin"), ("begin", "commit")):
                state = word
            elif (state, word) == ("begin", "other"):
                count += 1
                reading.check_decoded(sql, line)
                lsn = read_lsn(next(iter(_LSN.findall(layout)), None), line)
                yield Statement(sql, line, lsn, is_crlf=is_crlf)
            else:
                raise SqlError(line, "a file must hold one BEGIN WORK ... COMMIT WORK and no more")
    if state != "commit":
        raise SqlError(line, CUT_SHORT)
    if promised.isdecimal() and int(promised) != count:
        raise SqlError(
            promise_line, f"the header counts {promised} records, but the file holds {count}"
        )


def _opening(path: Path, reading: Encodings) -> list[str]:
    with reading.open(path) as file:
        return file.read(_LONGEST_HEADER).split("\n")


def _header(lines: list[str]) -> dict[str, tuple[str, int]]:
    fields: dict[str, tuple[str, int]] = {}
    for number, line in enumerate(lines, 1):
        if found := _FIELD.match(line):
            fields.setdefault(found[1].lower(), (found[2].strip(), number))
        elif line.strip() and not line.startswith("--"):
            break
    return fields


def _pieces(file: TextIO) -> Iterator[tuple[str, int]]:
    """The text up to each semicolon outside quotes and comments, with its first line."""
    parts: list[str] = []
    first, size, closing = 1, 0, ""
    for line in iter(partial(file.readline, LONGEST_STATEMENT + 1), ""):
        if (size := size + len(line)) > LONGEST_STATEMENT:
            raise SqlError(first, f"a statement is longer than {LONGEST_STATEMENT:,} characters")
        start = at = 0
        while True:
            if closing:
                if (at := line.find(closing, at)) < 0:
                    break
                at, closing = at + len(closing), ""
            found = _OPENING.search(line, at)
            if found is None or found[0] == "--":
                break
            at, closing = found.end(), _CLOSING.get(found[0], "")
            if not closing:
                text = "".join((*parts, line[start:at]))
                yield text, first
                parts, first, size, start = [], first + text.count("\n"), 0, at
        parts.append(line[start:])
    yield "".join(parts), first
