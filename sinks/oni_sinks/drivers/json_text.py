"""Spells many values in one call, where their JSON is also what a server reads.

That holds for numbers, booleans, null, and text that needs no escape. Anything else gives None,
and goes through the driver. An image holds a float that is not finite as text.
"""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import orjson

from oni_sinks.drivers.base import Values


def _number(value: Any) -> orjson.Fragment:
    if not (isinstance(value, Decimal) and value.is_finite()):
        raise TypeError
    return orjson.Fragment(format(value, "f"))


def joined_values(values: Sequence[Any]) -> bytes | None:
    try:
        text = orjson.dumps(values, _number, orjson.OPT_PASSTHROUGH_DATETIME)
    except TypeError:
        return None
    return None if b"\\" in text else text[1:-1]


def joined_rows(rows: Sequence[Values], between: bytes) -> bytes | None:
    """Commas part a row's values, and `between` the rows."""
    text = joined_values(rows)
    if text is None or text.count(b"],[") != len(rows) - 1:
        return None
    return text[1:-1].replace(b"],[", between)
