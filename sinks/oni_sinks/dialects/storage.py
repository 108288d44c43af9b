"""What a target column can hold, read from its type as the target's catalog spells it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from oni_shared.types import INTEGER_BITS, ColumnType, Family, Kind, Unit

Converter = Callable[[Any], Any]


class MisfitError(ValueError):
    """The column would change this value. The text says how, and never shows the value."""


@dataclass(frozen=True, slots=True)
class Storage:
    family: Family | None
    """None for a type that oni does not know: the target alone judges its values."""
    length: int | None = None
    """Characters or bytes; None without a limit."""
    encoding: str | None = None
    """The Python codec of a text column that cannot hold every character."""
    counts_in: str | None = None
    """The codec whose bytes `length` counts, where it does not count characters."""
    folds: bool = False
    """Its collation takes different texts, such as `a` and `A`, for equal."""
    is_large: bool = False
    """A large object, which some engines cannot compare."""
    padded: bool = False
    """Trailing blanks are not kept apart from padding."""
    precision: int | None = None
    """Digits of a decimal, or bits of a float or a signed integer."""
    scale: int | None = None
    """Digits after the point; None without a limit."""
    choices: tuple[str, ...] = ()
    """The only values that it keeps as they are given, if there are few."""
    combines_choices: bool = False
    """It also keeps any list of them, in their order and parted by commas."""
    zone: str | None = None
    """The time zone in which it reads a date and time, to store an instant."""
    first: Unit = Unit.YEAR
    last: Unit = Unit.FRACTION


INTEGER = Storage(Family.INTEGER, scale=0)
BIGINT = replace(INTEGER, precision=64)
DECIMAL = Storage(Family.DECIMAL)
SINGLE = Storage(Family.FLOAT, precision=32)
DOUBLE = Storage(Family.FLOAT, precision=64)
TEXT = Storage(Family.TEXT)
PADDED_TEXT = Storage(Family.TEXT, padded=True)
LARGE_TEXT = Storage(Family.TEXT, is_large=True)
BINARY = Storage(Family.BINARY)
BOOLEAN = Storage(Family.BOOLEAN)
DATE = Storage(Family.DATE, last=Unit.DAY)
TIMESTAMP = Storage(Family.DATETIME, scale=6)
TIME = Storage(Family.DATETIME, scale=6, first=Unit.HOUR)
INTERVAL = Storage(Family.INTERVAL, scale=6)
UNKNOWN = Storage(None)

STANDARD_TYPES = {
    **dict.fromkeys(("integer", "int"), replace(INTEGER, precision=32)),
    **dict.fromkeys(("numeric", "decimal"), DECIMAL),
    **dict.fromkeys(("double precision", "double", "float"), DOUBLE),
    **dict.fromkeys(("character varying", "varchar", "nvarchar", "text", "clob"), TEXT),
    **dict.fromkeys(("character", "char", "nchar"), PADDED_TEXT),
    **dict.fromkeys(("varbinary", "blob"), BINARY),
    "smallint": replace(INTEGER, precision=16),
    "bigint": BIGINT,
    "real": SINGLE,
    "boolean": BOOLEAN,
    "date": DATE,
    "timestamp": TIMESTAMP,
    "time": TIME,
    "interval": INTERVAL,
}

_PARAMETERS = re.compile(r"\(([^)]*)\)")


def parse_storage(spelling: str, known: Mapping[str, Storage]) -> Storage:
    """Look a type up by its longest known start, then apply its parameters."""
    words = _PARAMETERS.sub(" ", spelling.lower()).split()
    starts = (" ".join(words[:n]) for n in range(len(words), 0, -1))
    storage = next((known[start] for start in starts if start in known), UNKNOWN)
    numbers = [int(n) for n in re.findall(r"-?\d+", " ".join(_PARAMETERS.findall(spelling)))]
    if storage.family is Family.INTERVAL and words[-1].upper() in Unit.__members__:
        last = Unit[words[-1].upper()]
        if last < Unit.SECOND:
            return replace(storage, last=last, scale=0)
    if not numbers:
        return storage
    match storage.family:
        case Family.TEXT | Family.BINARY:
            return replace(storage, length=numbers[0] if numbers[0] > 0 else None)
        case Family.DECIMAL:
            return replace(storage, precision=numbers[0], scale=[*numbers, 0][1])
        case Family.FLOAT if len(numbers) == 2:
            return replace(storage, scale=numbers[1])
        case Family.DATETIME | Family.INTERVAL:
            return replace(storage, scale=numbers[-1])
    return storage


def sort_of(type_: ColumnType) -> str:
    """The row of `Dialect.types` that serves a source type."""
    match type_.family:
        case Family.INTEGER:
            return f"int{INTEGER_BITS[type_.kind]}"
        case Family.FLOAT:
            return "float32" if type_.kind is Kind.SMALLFLOAT else "float64"
        case Family.DECIMAL:
            return "floating decimal" if type_.scale is None else "decimal"
        case Family.DATETIME:
            return {Unit.YEAR: "timestamp", Unit.HOUR: "time"}.get(type_.first, "partial datetime")
        case Family.INTERVAL:
            return "month interval" if type_.first <= Unit.MONTH else "day interval"
        case Family.TEXT:
            return "text" if type_.length else "large text"
    return type_.family.name.lower()
