# cython: wraparound=False, overflowcheck=False
"""Makes the images of one table's rows, from CDC records, or a query's or a file's fields."""

from collections.abc import Sequence
from contextlib import suppress

from orjson import loads

from oni_shared.core import framing, packed, values
from oni_shared.core.buffer import Buffer
from oni_shared.core.image import Image, shape_of
from oni_shared.core.values import ValueReader
from oni_shared.errors import DataError, TableError
from oni_shared.schema import Column, Table
from oni_shared.types import INTEGER_BITS, LARGE_OBJECTS, ColumnType, Family, Kind

DAMAGED_RECORD = "The record is damaged or is another table's, so the table needs a load."
_LOCATOR_BYTES = 76


def value_reader(type_: ColumnType, encoding: str = "ascii", errors: str = "strict") -> ValueReader:
    """For a CDC record. That of a BLOB or CLOB has only a width, which is its locator's."""
    kind, family = type_.kind, type_.family
    if kind in (Kind.TEXT, Kind.BYTE):
        raise ValueError(f"CDC rows cannot hold {type_}")
    if kind in LARGE_OBJECTS:
        return ValueReader(_LOCATOR_BYTES)
    if kind in (Kind.INT8, Kind.SERIAL8):
        return values.Int8(10)
    if family is Family.INTEGER:
        return values.Integer(INTEGER_BITS[kind] // 8)
    if family is Family.FLOAT:
        return values.Float(8 if kind is Kind.FLOAT else 4)
    if family is Family.BOOLEAN:
        return values.Boolean(2)
    if family is Family.DATE:
        return values.Date(4)
    if family is Family.DECIMAL:
        return packed.Decimal(type_)
    if family is not Family.TEXT:
        return packed.Temporal(type_)
    if kind in (Kind.CHAR, Kind.NCHAR):
        return values.Char(type_.length, type_.length, encoding, errors)
    reader = values.Lvarchar if kind is Kind.LVARCHAR else values.Varchar
    return reader(0, type_.length, encoding, errors)


class _Slot:
    """A column, and where the row in hand has its bytes."""

    def __init__(self, reader: ValueReader) -> None:
        self.reader, self.label = reader, b""
        self.data: bytes | None = None
        self.start = self.end = 0


class _Decoder:
    def __init__(self, table: Table, slots: dict[str, _Slot], encoding: str) -> None:
        self.table, self.names = table, tuple(slots)
        self._shape = shape_of(self.names)
        self._wanted = list(slots.values())
        for slot, label in zip(self._wanted, self._shape.labels, strict=True):
            slot.label = label
        self._encoding = encoding
        self._out = Buffer()

    def _image(self, lsn: int) -> Image:
        out = self._out
        out.size = 0
        out.put(ord("{"))
        try:
            for slot in self._wanted:
                out.add(slot.label)
                if slot.data is None or not slot.reader.write(out, slot.data, slot.start, slot.end):
                    out.add(b"null")
        except ValueError as error:
            raise self._bad_value(self.names[self._wanted.index(slot)], lsn, error) from None
        out.put(ord("}"))
        image = Image.__new__(Image)
        image.fill(out.take(), self._shape, True)
        return image

    def _bad_value(self, column: str, lsn: int, error: ValueError) -> DataError:
        place = f"LSN {lsn:#x}" if lsn else "in a row read from the table"
        if isinstance(error, UnicodeError):
            cause = (
                f"the text is not valid {self._encoding}. "
                "Correct the row, or set source.encoding to the code set that the data is really "
                "in, or set source.invalid_text: replace"
            )
        else:
            cause = (
                f"the bytes are not a valid {self.table.types[column]}, because {error}. "
                "Correct the row at the source"
            )
        return TableError(
            self.table.full_name,
            f"Table {self.table.full_name}, column {column}, {place}: {cause}, or leave the "
            f'column out with `columns: ["!{column}"]` in source.tables.',
            self._key(),
        )

    def _key(self) -> dict[str, object]:
        """Of the row in hand. Empty if that cannot be read either."""
        key = {}
        with suppress(ValueError):
            for name in self.table.key:
                slot = self._wanted[self.names.index(name)]
                out = Buffer()
                is_given = slot.data is not None and slot.reader.write(
                    out, slot.data, slot.start, slot.end
                )
                key[name] = loads(out.take()) if is_given else None
            return key
        return {}


class RowDecoder(_Decoder):
    """For one TABSCHEMA. It steps over large objects, and the columns that `table` lacks."""

    def __init__(
        self, table: Table, stream_columns: Sequence[Column], encoding: str, errors: str = "strict"
    ) -> None:
        slots = {c.name: _Slot(value_reader(c.type, encoding, errors)) for c in stream_columns}
        names = [name for name, type_ in table.types.items() if type_.kind not in LARGE_OBJECTS]
        super().__init__(table, {name: slots[name] for name in names}, encoding)
        self._variable = [slot for slot in slots.values() if not slot.reader.width]
        self._fixed = [slot for slot in slots.values() if slot.reader.width]
        self._header_size = framing.ROW_HEADER_BYTES + 4 * len(self._variable)

    def decode(self, record: bytes, lsn: int) -> Image:
        at = self._header_size
        if len(record) >= at and framing.unsigned_at(record, 0, 4) == at:
            for slot in self._fixed:
                slot.data, slot.start = record, at
                slot.end = at = at + slot.reader.width
            size_at = self._header_size - 4 * len(self._variable)
            for slot in self._variable:
                slot.data, slot.start = record, at
                slot.end = at = at + framing.unsigned_at(record, size_at, 4)
                size_at += 4
            if at == len(record):
                return self._image(lsn)
        raise TableError(
            self.table.full_name,
            f"Table {self.table.full_name}, LSN {lsn:#x}: the row's sizes disagree with its "
            f"TABSCHEMA. {DAMAGED_RECORD}",
        )


class _QueryBoolean(ValueReader):
    def write(self, out: Buffer, data: bytes, start: int, end: int) -> bool:
        out.add(b"true" if data[:1] in (b"\1", b"t", b"T") else b"false")
        return True


def query_decoder(table: Table, encoding: str, errors: str) -> "FieldDecoder":
    """A query frames an LVARCHAR and a BOOLEAN in its own way, and the rest as CDC does."""
    readers: dict[str, ValueReader] = {}
    for name, type_ in table.types.items():
        if type_.kind is Kind.LVARCHAR:
            readers[name] = values.Text(0, type_.length, encoding, errors)
        elif type_.kind is Kind.BOOLEAN:
            readers[name] = _QueryBoolean(0)
        elif type_.kind not in LARGE_OBJECTS:
            readers[name] = value_reader(type_, encoding, errors)
    return FieldDecoder(table, readers, encoding)


class FieldDecoder(_Decoder):
    def __init__(self, table: Table, readers: dict[str, ValueReader], encoding: str) -> None:
        super().__init__(table, {name: _Slot(each) for name, each in readers.items()}, encoding)

    def decode(self, fields: Sequence[bytes | None]) -> Image:
        for place in range(len(self._wanted)):
            slot: _Slot = self._wanted[place]
            slot.data = fields[place]
            slot.end = 0 if slot.data is None else len(slot.data)
            if slot.data is not None and slot.reader.width not in (0, slot.end):
                name = self.names[place]
                raise TableError(
                    self.table.full_name,
                    f"Table {self.table.full_name}, column {name}, in a row read from the table: "
                    f"it is no longer a {self.table.types[name]}.",
                )
        return self._image(0)
