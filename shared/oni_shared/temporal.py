"""Reads the text that a row image holds for a DATETIME or an INTERVAL."""

import re
from functools import cache

from oni_shared.types import ColumnType, Unit

INTERVAL_STEPS = {
    Unit.YEAR: 12,
    Unit.MONTH: 1,
    Unit.DAY: 86_400_000_000,
    Unit.HOUR: 3_600_000_000,
    Unit.MINUTE: 60_000_000,
    Unit.SECOND: 1_000_000,
    Unit.FRACTION: 1,
}
"""Each unit in months, or else in microseconds."""
_CALENDAR = "0001-01-01 00:00:00"
_FIELD_END = {unit: 4 + 3 * unit for unit in Unit}


def interval_amount(text: str, type_: ColumnType) -> int:
    """Signed months of a YEAR or MONTH interval; signed microseconds of any other."""
    match = _interval_pattern(type_).fullmatch(text)
    if match is None:
        raise ValueError(f"not a value of {type_}")
    sign, *fields, fraction = match.groups()
    amount = sum(int(n) * INTERVAL_STEPS[unit] for n, unit in zip(fields, type_.units, strict=True))
    amount += int((fraction or "").ljust(6, "0"))
    return -amount if sign else amount


def interval_text(amount: int, type_: ColumnType) -> str:
    """The inverse of `interval_amount`. Raises OverflowError if the first field is too narrow."""
    rest, text = abs(amount), ""
    if rest >= (10**type_.precision * INTERVAL_STEPS[type_.first] if type_.units else 1_000_000):
        raise OverflowError
    for unit in type_.units:
        count, rest = divmod(rest, INTERVAL_STEPS[unit])
        text += f"{unit.separator}{count:02}" if text else str(count)
    if type_.scale:
        text += f".{rest:06}"[: type_.scale + 1]
    return "-" + text if amount < 0 else text


@cache
def _interval_pattern(type_: ColumnType) -> re.Pattern[str]:
    fields = "".join(
        (unit.separator if unit is not type_.first else "") + r"(\d+)" for unit in type_.units
    )
    return re.compile(rf"(-?){fields or '0?'}(?:\.(\d{{1,6}}))?")


def missing_fields(type_: ColumnType) -> str:
    """What to append to a DATETIME's text so that it runs to SECOND."""
    return _CALENDAR[_FIELD_END[type_.last] :]
