"""What the round trip writes: each type's extremes, as row images spell them."""

from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from typing import Any

from oni_shared.core.image import Row
from oni_shared.schema import Column, Table
from oni_shared.types import LARGE_OBJECTS, SERIALS, ColumnType, Family, parse_type
from oni_tools.demo.capture import Change

_BIGGEST = "9223372036854775807"
_TEXTS = ("", " a ", 'it\'s "so" \\ 100% ?', "a\r\nb\tc", "NULL", "ÿäß", "日本語", "😀")
EXTREMES: dict[str, tuple[Any, ...]] = {
    "smallint": (-32767, 32767),
    "integer": (-2147483647, 2147483647),
    "bigint": (f"-{_BIGGEST}", _BIGGEST),
    "int8": (f"-{_BIGGEST}", _BIGGEST),
    "serial": (1, 2147483647),
    "bigserial": ("1", _BIGGEST),
    "serial8": ("1", _BIGGEST),
    "smallfloat": (3.4028234663852886e38, -1.1754943508222875e-38, 0.10000000149011612),
    "float": (1.7976931348623157e308, -2.2250738585072014e-308, 0.1),
    "decimal(32,0)": ("9" * 32, "-" + "9" * 32, "0"),
    "decimal(32,32)": ("0." + "9" * 32, "-0." + "0" * 31 + "1"),
    "decimal(32)": ("77.323", "-" + "9" * 32, "1" + "0" * 123, "0." + "0" * 129 + "1"),
    "money(16,2)": ("99999999999999.99", "-0.01"),
    "boolean": (True, False),
    "date": ("0001-01-01", "1582-10-10", "1899-12-31", "9999-12-31"),
    "datetime year to fraction(5)": ("0001-01-01 00:00:00.00001", "9999-12-31 23:59:59.99999"),
    "datetime hour to fraction(5)": ("00:00:00.00000", "23:59:59.99999"),
    "datetime month to day": ("01-01", "12-31"),
    "interval day(9) to fraction(5)": ("999999999 23:59:59.99999", "-0 00:00:00.00001"),
    "interval year(8) to month": ("99999999-11", "-1-06", "-0-01"),
    "char(5)": ("", " a", "abcde"),
    "nchar(9)": ("ÿäß", "日本語"),
    "varchar(255,0)": ("x" * 255, *_TEXTS),
    "nvarchar(255,0)": ("x" * 255, "ÿäß", "日本語"),
    "lvarchar(32000)": ("y" * 32000, "é" * 16000),
}
_LONG_TEXTS = ("a\r\n'b' \\ ", "ÿäß", "日本語", "z" * 70_000)
_BYTES = tuple(b64encode(raw).decode() for raw in (b"\0", bytes(range(256)) * 300))
OBJECTS = {"text": _LONG_TEXTS, "byte": _BYTES, "clob": _LONG_TEXTS, "blob": _BYTES}
"""They are read from a server by key, so they need both."""
ROWS_PER_VALUE = 10
"""A row's number, divided by this, is its value's place in its trial."""


@dataclass(frozen=True)
class Trial:
    """One type's values, and its tables: one with a key and one without."""

    type: ColumnType
    values: tuple[Any, ...]
    tables: tuple[Table, ...]

    def steps(self, phase: int) -> Iterator[tuple[Row | None, Row | None]]:
        """Phase 0 inserts. Phase 1 changes those rows, once they have reached the target."""
        for place, value in enumerate(self.values):
            first = place * ROWS_PER_VALUE
            kept, deleted, old, moved, filled = ({"n": first + n, "v": value} for n in range(5))
            # A serial is never NULL, and cannot be updated.
            blanks = [] if self.type.kind in SERIALS else [filled | {"v": None}]
            if phase == 0:
                yield from ((None, row) for row in (kept, deleted, old, *blanks))
            else:
                yield from ((deleted, None), (old, moved), *((row, filled) for row in blanks))

    def changes(self, phase: int) -> list[Change]:
        return [(table, *step) for table in self.tables for step in self.steps(phase)]

    def rows_after(self, phase: int) -> dict[int, Any]:
        rows: dict[int, Any] = {}
        for before, after in (step for done in range(phase + 1) for step in self.steps(done)):
            if before:
                del rows[before["n"]]
            if after:
                rows[after["n"]] = after["v"]
        return rows


def trials(prefix: str, encoding: str) -> list[Trial]:
    """Leaves out text that a source in this encoding cannot hold."""
    made = []
    for number, (spelling, values) in enumerate((EXTREMES | OBJECTS).items()):
        type_ = parse_type(spelling)
        is_serial = type_.kind in SERIALS
        columns = Column("n", parse_type("integer"), False), Column("v", type_, not is_serial)
        tables: tuple[Table, ...] = (
            Table("informix", f"{prefix}_{number}k", columns, ("n",)),
            Table("informix", f"{prefix}_{number}n", columns),
        )
        tables = tables[:1] if type_.kind in LARGE_OBJECTS else tables
        held = [v for v in values if type_.family is not Family.TEXT or _fits(v, type_, encoding)]
        made.append(Trial(type_, (*held, *([] if is_serial else [None])), tables))
    return made


def _fits(text: str, type_: ColumnType, encoding: str) -> bool:
    try:
        return len(text.encode(encoding)) <= (type_.length or inf)
    except UnicodeError:
        return False
