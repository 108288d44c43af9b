"""Writes a capture folder in the CDC API's byte format, for any type but large objects."""

import json
import re
import struct
from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any

from oni_shared.core import framing
from oni_shared.core.image import Row
from oni_shared.core.rows import value_reader
from oni_shared.locales import codec_for
from oni_shared.schema import Table
from oni_shared.types import ColumnType, Family, Kind, Unit

Change = tuple[Table, Row | None, Row | None]
"""A table, a row before, and that row after."""

_DAY_ZERO = date(1899, 12, 31)
_NULL_VARCHAR = b"\1\0"
_INT8S = (Kind.INT8, Kind.SERIAL8)
_VARIABLE = (Kind.VARCHAR, Kind.NVARCHAR, Kind.LVARCHAR)


def _packed(number: Decimal | None, width: int) -> bytes:
    """A byte of sign and exponent, then base-100 digits, complemented in a negative number."""
    if not number:
        return (b"" if number is None else b"\x80").ljust(width, b"\0")
    places, exponent = width - 1, number.adjusted() // 2 + 1
    digits = int(Fraction(number) * Fraction(100) ** (places - exponent)) % 100**places
    head = 192 + exponent if number > 0 else 63 - exponent
    return bytes([head, *(digits // 100**place % 100 for place in reversed(range(places)))])


def _temporal_number(type_: ColumnType, text: str) -> Decimal:
    """YYYYMMDDhhmmss.fffff: the point follows SECOND even when the type stops earlier."""
    whole, _, fraction = text.partition(".")
    fields = zip(type_.units, map(int, re.findall(r"\d+", whole)), strict=True)
    number = sum(field * 100 ** (Unit.SECOND - unit) for unit, field in fields)
    return Decimal(f"{'-' if text.startswith('-') else ''}{number}.{fraction}")


def _text(type_: ColumnType, stored: bytes | None) -> bytes:
    if type_.kind is Kind.LVARCHAR:
        return struct.pack(">H?", len(stored or b"") + 1, stored is None) + (stored or b"")
    if type_.kind in _VARIABLE:
        return _NULL_VARCHAR if stored is None else bytes([len(stored)]) + stored
    return (b"\0" if stored is None else stored).ljust(type_.length)


def encode(type_: ColumnType, value: Any, encoding: str = "latin-1") -> bytes:
    """Takes a value as a row image spells it, or an object whose text is that spelling."""
    if type_.family is Family.TEXT:
        return _text(type_, None if value is None else value.encode(encoding))
    width = value_reader(type_).width
    match type_.family:
        case Family.DECIMAL:
            return _packed(None if value is None else Decimal(value), width)
        case Family.DATETIME | Family.INTERVAL:
            return _packed(value and _temporal_number(type_, str(value)), width)
        case Family.FLOAT:
            form = ">d" if type_.kind is Kind.FLOAT else ">f"
            return b"\xff" * width if value is None else struct.pack(form, value)
        case Family.BOOLEAN:
            return bytes([value is None, bool(value)])
        case Family.DATE if value is not None:
            value = (date.fromisoformat(str(value)) - _DAY_ZERO).days
    if type_.kind in _INT8S:
        high, low = divmod(abs(int(value or 0)), 2**32)
        return struct.pack(">hII", 0 if value is None else -1 if int(value) < 0 else 1, low, high)
    return (-(2 ** (8 * width - 1)) if value is None else int(value)).to_bytes(width, signed=True)


def _layout(table: Table) -> tuple[list[str], list[str]]:
    """A row holds its fixed columns first, then its variable ones."""
    variable = [name for name, type_ in table.types.items() if type_.kind in _VARIABLE]
    return [name for name in table.types if name not in variable], variable


class CaptureWriter:
    def __init__(self, database: str, tables: Sequence[Table], locale: str = "en_US.819") -> None:
        self._locale = locale
        self._encoding = codec_for(locale)
        self._database = database
        self._ids = {table: number for number, table in enumerate(tables, 1)}
        self._stream = bytearray()
        for table, number in self._ids.items():
            fixed, variable = _layout(table)
            fixed_bytes = sum(value_reader(table.types[name]).width for name in fixed)
            fields = struct.pack(">5I", number, 0, fixed_bytes, len(fixed), len(variable))
            text = ", ".join(f"{name} {table.types[name]}" for name in fixed + variable)
            self._append(framing.TABSCHEMA, fields, text.encode() + b"\0")

    def begin(self, txid: int, time: datetime, user_id: int) -> None:
        self._log(framing.BEGINTX, txid, struct.pack(">qI", int(time.timestamp()), user_id))

    def commit(self, txid: int, time: datetime) -> None:
        self._log(framing.COMMTX, txid, struct.pack(">q", int(time.timestamp())))

    def rollback(self, txid: int) -> None:
        self._log(framing.RBTX, txid)

    def change(self, txid: int, table: Table, before: Row | None, after: Row | None) -> None:
        if before:
            self._row(framing.UPDBEF if after else framing.DELETE, txid, table, before)
        if after:
            self._row(framing.UPDAFT if before else framing.INSERT, txid, table, after)

    def save(self, folder: Path) -> None:
        tables = [
            {
                "id": number,
                "owner": table.owner,
                "name": table.name,
                "key": table.key,
                "columns": [{"name": c.name, "type": str(c.type)} for c in table.columns],
            }
            for table, number in self._ids.items()
        ]
        catalog = {
            "version": 1,
            "database": self._database,
            "locale": self._locale,
            "tables": tables,
        }
        folder.mkdir(exist_ok=True)
        (folder / "catalog.json").write_text(json.dumps(catalog, indent=1))
        (folder / "stream.cdc").write_bytes(self._stream)

    def _row(self, kind: int, txid: int, table: Table, row: Row) -> None:
        fixed, variable = (
            [encode(table.types[name], row[name], self._encoding) for name in names]
            for names in _layout(table)
        )
        fields = struct.pack(f">{2 + len(variable)}I", self._ids[table], 0, *map(len, variable))
        self._log(kind, txid, fields, b"".join(fixed + variable))

    def _log(self, kind: int, txid: int, fields: bytes = b"", payload: bytes = b"") -> None:
        lsn = (1 << 32) + len(self._stream)
        self._append(kind, struct.pack(">QI", lsn, txid) + fields, payload)

    def _append(self, kind: int, fields: bytes, payload: bytes) -> None:
        self._stream += struct.pack(
            ">4I", 16 + len(fields), len(payload), framing.PACKET_SCHEME, kind
        )
        self._stream += fields + payload
