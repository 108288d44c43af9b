"""Reads one table's unload file as row images."""

from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from oni_producer.sources.dbexport.folder import ExportFolder, checksum, opened
from oni_producer.sources.dbexport.records import Fields, Records
from oni_producer.sources.dbexport.settings import Notation
from oni_producer.sources.dbexport.values import field_reader
from oni_shared.core.image import Image
from oni_shared.core.rows import FieldDecoder
from oni_shared.core.text_values import Converted, TextReader
from oni_shared.errors import DataError
from oni_shared.informix.coltypes import SMART_OBJECTS
from oni_shared.schema import Column, Table
from oni_shared.sql.ddl_model import TableDefinition
from oni_shared.text_files import blocks_of
from oni_shared.types import Kind

_FILLER = b" \t\r\x1a"


class UnloadOffset(NamedTuple):
    offset: int = 0
    lines: int = 0
    rows: int = 0


class UnloadFile:
    def __init__(
        self,
        folder: ExportFolder,
        definition: TableDefinition,
        notation: Notation,
        most_bytes: int,
        others_are_closed: Callable[[], bool],
    ) -> None:
        assert definition.unload is not None
        self.path = folder.file(definition.unload.file)
        self.rows = definition.unload.rows
        self.definition = definition
        self._folder = folder
        self._notation = notation
        self._most_bytes = most_bytes
        self._others_are_closed = others_are_closed
        self._width = len(definition.columns)
        self._stamp = self._stat()

    @cached_property
    def checksum(self) -> int:
        return checksum(self.path) if self.path.exists() else 0

    def records(self) -> Records:
        return self._records(self._is_escaped_by_bytes)

    def _records(self, by_bytes: bool) -> Records:
        # A BYTE value takes two digits for each of its bytes.
        return Records(self.path, self._notation, 2 * self._most_bytes, by_bytes)

    @cached_property
    def _is_escaped_by_bytes(self) -> bool:
        """A Latin-1 database that holds Big5 escapes second bytes too. A Big5 one does not."""
        code_set = self._notation.code_set
        if not (code_set.has_ascii_trails and self.path.exists()):
            return False
        whole, by_bytes = self._records(False), self._records(True)
        counts, doubt = [self._width, self._width + 1], 0
        for pair in zip(_until_refused(whole), _until_refused(by_bytes), strict=False):
            # dbexport writes a last delimiter, so the reading that finds one is the likelier.
            fits = [self._fit(fields, counts) for fields in pair]
            if fits[0] != fits[1]:
                return fits[1] > fits[0]
            if fits[0]:
                counts = [len(pair[0])]
                doubt = doubt or (whole.line if pair[0] != pair[1] else 0)
        if doubt and code_set.database_knows_it() is None:
            whole.line = doubt
            raise whole.error(
                "a backslash here may or may not be half of a character. Set DB_LOCALE to the "
                "locale of the database that was exported"
            )
        return bool(doubt) and not code_set.database_knows_it()

    def _fit(self, fields: Fields, counts: list[int]) -> int:
        is_misshapen = len(fields) > self._width and not _is_blank(fields[-1:])
        return len(fields) if len(fields) in counts and not is_misshapen else 0

    @cached_property
    def opening(self) -> tuple[bool, bool]:
        """Whether the first row has a last delimiter, and whether it ends in CRLF."""
        records = self.records()
        first = next((row for row in records.read() if self._width == 1 or not _is_blank(row)), [])
        return len(first) > self._width, records.has_return

    def read(
        self, table: Table, records: Records, start: UnloadOffset
    ) -> Generator[Image, None, None]:
        if not self.rows and not self.path.exists():
            return
        with opened(self.path) as file:
            self._notation.code_set.check(self.path, blocks_of(file))
        is_closed, has_return = self.opening
        if not is_closed and not start.rows:
            self._check_no_column_is_missing()
        places = {column.name: place for place, column in enumerate(self.definition.columns)}
        chosen = [places[column.name] for column in table.columns]
        is_whole = chosen == list(range(len(chosen)))
        required = [(places[c.name], c.name) for c in table.columns if not c.nullable]
        columns = enumerate(self.definition.columns)
        optional_objects = [at for at, c in columns if c.nullable and c.type_text in SMART_OBJECTS]
        decoder = _Decoder(table, {c.name: self._reader(c) for c in table.columns}, records)
        count, wanted = start.rows, self._width + is_closed
        for fields in records.read(start.offset, start.lines):
            last = fields[-1] if is_closed else None
            fits = len(fields) == wanted and (last is None or _is_blank([last]))
            if not fits or count >= self.rows:
                if _is_blank(fields):
                    continue
                fault = self._miscounted("more") if fits else self._misshapen(fields, is_closed)
                raise records.error(fault)
            if not is_closed and records.has_return and not has_return:
                raise records.error("it ends in CRLF, unlike the first. Use one kind of line end")
            count += 1
            for place in optional_objects:
                # This points into no file, unlike the field of a value that is empty.
                fields[place] = None if fields[place] == b"0,0,0" else fields[place]
            for place, name in required:
                if fields[place] is None:
                    raise records.error("it is empty, but NOT NULL. Correct the row", name)
            yield decoder.decode(fields if is_whole else [fields[place] for place in chosen])
        if count < self.rows:
            raise DataError(f"{self.path}: {self._miscounted(str(count))}.")
        if self._stat() != self._stamp:
            raise DataError(f"{self.path} changed while oni was running. Let dbexport finish.")

    def _stat(self) -> tuple[int, int] | None:
        status = self.path.stat() if self.path.exists() else None
        return (status.st_size, status.st_mtime_ns) if status else None

    def _reader(self, column: Column) -> TextReader:
        if column.type.kind not in (Kind.BLOB, Kind.CLOB):
            return field_reader(column.type, self._notation)
        code_set = self._notation.code_set if column.type.kind is Kind.CLOB else None
        return Converted(lambda field: self._folder.smart_object(field, code_set, self._most_bytes))

    def _check_no_column_is_missing(self) -> None:
        """A row that lacks a field looks like one that ends in NULL and lacks its delimiter."""
        records = self.records()
        rows = (fields for fields in records.read() if not _is_blank(fields))
        first = list(islice(rows, 1))
        if not first or first[0][-1] is not None or not self._others_are_closed():
            return
        line = records.line
        if all(fields[-1] is None for fields in rows):
            records.line = line
            raise records.error(self._misshapen(first[0], is_closed=True))

    def _misshapen(self, fields: Fields, is_closed: bool) -> str:
        if any(b"\r" in (field or b"") for field in fields) and len(fields) > self._width + 1:
            return "lines end in CR alone. Save the file with LF or CRLF"
        if is_closed and len(fields) == self._width and fields[-1] is not None:
            return "the row lacks its last delimiter, unlike the first. If it is not cut, add one"
        found = len(fields) - (is_closed and fields[-1] is None)
        return (
            f"the row has {found} field(s), but {self.definition.reference} has {self._width} "
            f"columns. Check that source.dbdelimiter is {self._notation.delimiter!r}, and put a "
            "backslash before each delimiter or line end in a value"
        )

    def _miscounted(self, found: str) -> str:
        return (
            f"the schema says `number of rows = {self.rows}`, but the file has {found}. Copy the "
            "file again or, if it was edited on purpose, correct that number"
        )


class _Decoder(FieldDecoder):
    def __init__(self, table: Table, readers: dict[str, Any], records: Records) -> None:
        super().__init__(table, readers, "utf-8")
        self._records = records

    def _bad_value(self, column: str, lsn: int, error: ValueError) -> DataError:
        return self._records.error(str(error), column)


def _is_blank(fields: Fields) -> bool:
    return len(fields) == 1 and not (fields[0] or b"").strip(_FILLER)


def _until_refused(records: Records) -> Iterator[Fields]:
    """Ends with a record of no fields."""
    with suppress(DataError):
        yield from records.read()
    yield []
