"""Reads a `.csv` archive. Its first line shows the delimiter, and whether there is a header."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from oni_shared.archive_schemas import CSV_COLUMNS
from oni_shared.sql.tokens import SqlError
from oni_sinks.replay.archive import CUT_SHORT, LONGEST_STATEMENT, Encodings, Statement, read_lsn

_START = re.compile(rf' *"?({"|".join(CSV_COLUMNS)}|-?[0-9]+)"? *([^"\r\n0-9])', re.IGNORECASE)
_NO_START = "the file starts with neither a header nor a txid. Remove the lines above them"
_BARE_LF = re.compile(r"(?<!\r)\n")


def heading(path: Path, reading: Encodings) -> tuple[int, str]:
    for row, line, _ in _rows(path, reading):
        return read_lsn(row["commit_lsn"], line), row["status"]
    raise SqlError(1, CUT_SHORT)


def statements(path: Path, reading: Encodings) -> Iterator[Statement]:
    commit_lsn = None
    for row, line, ends_in_crlf in _rows(path, reading):
        if commit_lsn not in (None, commit_lsn := row["commit_lsn"]):
            raise SqlError(line, "this row is of another transaction. Give each its own file")
        sql = row["sql"]
        reading.check_decoded(sql + row["owner"], line)
        # A copy that changes line ends leaves no LF alone.
        is_crlf = ends_in_crlf and not _BARE_LF.search(sql)
        yield Statement(sql, line, read_lsn(row["lsn"], line), row["owner"] or None, is_crlf)


def _rows(path: Path, reading: Encodings) -> Iterator[tuple[dict[str, str], int, bool]]:
    csv.field_size_limit(LONGEST_STATEMENT)
    last = ""

    def lines() -> Iterator[str]:
        nonlocal last
        while last := file.readline(LONGEST_STATEMENT + 1):
            yield last

    with reading.open(path) as file:
        source, skipped = lines(), 0
        while (first := next(source, "")) and not any(map(str.isalnum, first)):
            skipped += 1
        line = skipped + 1
        if (start := _START.match(first)) is None:
            raise SqlError(line, _NO_START if first else CUT_SHORT)
        reader = csv.reader(chain([first], source), delimiter=start[2], strict=True)
        try:
            has_header = start[1].lower() in CSV_COLUMNS
            names = [name.strip().lower() for name in next(reader)] if has_header else CSV_COLUMNS
            if missing := [name for name in CSV_COLUMNS if name not in names]:
                raise SqlError(line, f"the header has no column {missing[0]}")
            line = skipped + reader.line_num + 1
            for fields in reader:
                if any(map(str.strip, fields)):
                    yield _row(names, fields, last, line), line, last.endswith("\r\n")
                line = skipped + reader.line_num + 1
        except csv.Error as error:
            raise SqlError(line, f"the row is not CSV ({error}). Copy the file again") from None


def _row(names: Sequence[str], fields: list[str], last_line: str, line: int) -> dict[str, str]:
    if not last_line.endswith(("\n", "\r", '"')):
        raise SqlError(line, CUT_SHORT)
    if len(fields) != len(names):
        raise SqlError(line, f"the row has {len(fields)} fields, not {len(names)}")
    return dict(zip(names, fields, strict=True))
