"""Informix column types, and the parser of their spellings."""

import re
from dataclasses import dataclass, replace
from enum import Enum, IntEnum, auto
from functools import cache


class Family(Enum):
    """Types that hold the same sort of value, however the source stores it."""

    INTEGER = auto()
    FLOAT = auto()
    DECIMAL = auto()
    BOOLEAN = auto()
    DATE = auto()
    DATETIME = auto()
    INTERVAL = auto()
    TEXT = auto()
    BINARY = auto()


NUMBERS = (Family.INTEGER, Family.DECIMAL, Family.FLOAT)
MOMENTS = (Family.DATE, Family.DATETIME)


class Kind(Enum):
    """A type without its parameters. The value is its name in SQL."""

    SMALLINT = "smallint"
    INTEGER = "integer"
    SERIAL = "serial"
    BIGINT = "bigint"
    BIGSERIAL = "bigserial"
    INT8 = "int8"
    SERIAL8 = "serial8"
    SMALLFLOAT = "smallfloat"
    FLOAT = "float"
    DECIMAL = "decimal"
    MONEY = "money"
    BOOLEAN = "boolean"
    DATE = "date"
    DATETIME = "datetime"
    INTERVAL = "interval"
    CHAR = "char"
    NCHAR = "nchar"
    VARCHAR = "varchar"
    NVARCHAR = "nvarchar"
    LVARCHAR = "lvarchar"
    TEXT = "text"
    CLOB = "clob"
    BYTE = "byte"
    BLOB = "blob"


class Unit(IntEnum):
    """A field of a DATETIME or an INTERVAL."""

    YEAR = 0
    MONTH = 1
    DAY = 2
    HOUR = 3
    MINUTE = 4
    SECOND = 5
    FRACTION = 6

    @property
    def digits(self) -> int:
        """The field's whole digits, unless an INTERVAL declares more for its first field."""
        return {Unit.YEAR: 4, Unit.FRACTION: 0}.get(self, 2)

    @property
    def separator(self) -> str:
        """What stands between this field and the one before it."""
        return ("", "-", "-", " ", ":", ":", ".")[self]


INTEGER_BITS = {
    Kind.SMALLINT: 16,
    Kind.INTEGER: 32,
    Kind.SERIAL: 32,
    Kind.BIGINT: 64,
    Kind.BIGSERIAL: 64,
    Kind.INT8: 64,
    Kind.SERIAL8: 64,
}
SERIALS = {Kind.SERIAL: Kind.INTEGER, Kind.SERIAL8: Kind.INT8, Kind.BIGSERIAL: Kind.BIGINT}
"""Each with the plain integer that holds its values."""
LARGE_OBJECTS = frozenset({Kind.TEXT, Kind.CLOB, Kind.BYTE, Kind.BLOB})

# Each sized text type's default and greatest length in bytes.
_TEXT_LENGTHS = {
    Kind.CHAR: (1, 32767),
    Kind.NCHAR: (1, 32767),
    Kind.VARCHAR: (1, 255),
    Kind.NVARCHAR: (1, 255),
    Kind.LVARCHAR: (2048, 32739),
}
_FAMILIES = {
    **dict.fromkeys(INTEGER_BITS, Family.INTEGER),
    **dict.fromkeys((*_TEXT_LENGTHS, Kind.TEXT, Kind.CLOB), Family.TEXT),
    **dict.fromkeys((Kind.SMALLFLOAT, Kind.FLOAT), Family.FLOAT),
    **dict.fromkeys((Kind.DECIMAL, Kind.MONEY), Family.DECIMAL),
    **dict.fromkeys((Kind.BYTE, Kind.BLOB), Family.BINARY),
    Kind.BOOLEAN: Family.BOOLEAN,
    Kind.DATE: Family.DATE,
    Kind.DATETIME: Family.DATETIME,
    Kind.INTERVAL: Family.INTERVAL,
}
_NAMES = {kind.value: kind for kind in Kind} | {
    "int": Kind.INTEGER,
    "real": Kind.SMALLFLOAT,
    "double precision": Kind.FLOAT,
    "dec": Kind.DECIMAL,
    "numeric": Kind.DECIMAL,
    "character": Kind.CHAR,
    "character varying": Kind.VARCHAR,
}
_FLOATING_SCALE = 255


@dataclass(frozen=True, slots=True)
class ColumnType:
    """A type with its parameters. `str()` spells it as the CDC API does."""

    kind: Kind
    length: int = 0
    """Bytes of a text type; 0 when it has no limit."""
    precision: int = 0
    """Digits of a DECIMAL, or of the first field of a DATETIME or an INTERVAL."""
    scale: int | None = 0
    """Digits after the point; None in a floating DECIMAL."""
    first: Unit = Unit.YEAR
    last: Unit = Unit.YEAR

    @property
    def family(self) -> Family:
        return _FAMILIES[self.kind]

    @property
    def plain(self) -> "ColumnType":
        """Without a counter: a target's serial could put a number of its own in place of a 0."""
        return replace(self, kind=SERIALS.get(self.kind, self.kind))

    @property
    def units(self) -> list[Unit]:
        """The whole fields of a DATETIME or an INTERVAL, FRACTION left out."""
        return [unit for unit in Unit if self.first <= unit <= min(self.last, Unit.SECOND)]

    @property
    def qualifier(self) -> str:
        first, last = self.first.name.lower(), self.last.name.lower()
        if self.precision != self.first.digits:
            first += f"({self.precision})"
        if self.last is Unit.FRACTION:
            last += f"({self.scale})"
        return f"{first} to {last}"

    def __str__(self) -> str:
        name = self.kind.value
        if self.family in (Family.DATETIME, Family.INTERVAL):
            return f"{name} {self.qualifier}"
        if self.family is Family.DECIMAL:
            scale = "" if self.scale is None else f",{self.scale}"
            return f"{name}({self.precision}{scale})"
        if self.kind in (Kind.VARCHAR, Kind.NVARCHAR):
            return f"{name}({self.length},0)"
        return f"{name}({self.length})" if self.length else name


_UNIT = "|".join(unit.name.lower() for unit in Unit)
_TEMPORAL = re.compile(
    rf"(datetime|interval) ({_UNIT})(?: \( (\d+) \))? to ({_UNIT})(?: \( (\d+) \))?"
)
_SCALAR = re.compile(r"([a-z][a-z8 ]*?)(?: \( (\d+)(?: , (\d+))? \))?")


@cache
def parse_type(text: str) -> ColumnType:
    """Read a type as TABSCHEMA or DDL spells it. Raises ValueError for any other."""
    spaced = " ".join(re.findall(r"\w+|\S", text.lower()))
    parsed = None
    if match := _TEMPORAL.fullmatch(spaced):
        kind, first, precision, last, scale = match.groups()
        parsed = _temporal(
            Kind(kind), Unit[first.upper()], _number(precision), Unit[last.upper()], _number(scale)
        )
    elif (match := _SCALAR.fullmatch(spaced)) and match[1] in _NAMES:
        parsed = _scalar(_NAMES[match[1]], _number(match[2]), _number(match[3]))
    if parsed is None:
        raise ValueError(f"{text!r} is not an Informix type that oni can carry")
    return parsed


def _number(digits: str | None) -> int | None:
    return None if digits is None else int(digits)


def _scalar(kind: Kind, size: int | None, second: int | None) -> ColumnType | None:
    if kind in _TEXT_LENGTHS:
        default, greatest = _TEXT_LENGTHS[kind]
        length = default if size is None else size
        return ColumnType(kind, length=length) if 1 <= length <= greatest else None
    if kind in (Kind.DECIMAL, Kind.MONEY):
        precision = 16 if size is None else size
        scale = None if second == _FLOATING_SCALE else second
        if kind is Kind.MONEY and scale is None:
            scale = 2
        valid = 1 <= precision <= 32 and (scale or 0) <= precision
        return ColumnType(kind, precision=precision, scale=scale) if valid else None
    # FLOAT's precision and a serial's start value do not change what the column holds.
    takes_size = kind in (Kind.FLOAT, Kind.SERIAL, Kind.SERIAL8, Kind.BIGSERIAL)
    takes_size |= kind is Kind.BOOLEAN and size == 1
    if kind in (Kind.DATETIME, Kind.INTERVAL) or (size is not None and not takes_size):
        return None
    return ColumnType(kind)


def _temporal(
    kind: Kind, first: Unit, precision: int | None, last: Unit, scale: int | None
) -> ColumnType | None:
    may_declare_precision = kind is Kind.INTERVAL and first is not Unit.FRACTION
    if (
        first > last
        or (kind is Kind.INTERVAL and first <= Unit.MONTH < last)
        or (precision is not None and not (may_declare_precision and 1 <= precision <= 9))
        or (scale is not None and not (last is Unit.FRACTION and 1 <= scale <= 5))
    ):
        return None
    if last is Unit.FRACTION:
        scale = scale or 3
    return ColumnType(
        kind, precision=precision or first.digits, scale=scale or 0, first=first, last=last
    )
