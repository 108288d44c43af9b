"""Floating-point values, as a column holds them."""

from decimal import Context, Decimal
from math import isfinite
from struct import Struct

from oni_sinks.dialects.storage import MisfitError, Storage

_SINGLE = Struct("f")
_UNROUNDED = Context(prec=1000)


def as_single(number: float) -> float:
    """A 4-byte column is compared as a double, so it equals only the value that it stores."""
    return float(_SINGLE.unpack(_SINGLE.pack(number))[0])


def finite(value: float | str) -> float:
    if not isfinite(number := float(value)):
        raise MisfitError("holds only finite numbers")
    return number


def finite_single(value: float | str) -> float:
    return as_single(finite(value))


def stored_float(value: float | str, storage: Storage) -> float:
    number = float(value)
    return as_single(number) if storage.precision == 32 and isfinite(number) else number


def floating_decimal(value: int | str, digits: int) -> Decimal:
    """Without its trailing zeros, for a column of so many significant digits."""
    number = Decimal(value).normalize(_UNROUNDED)
    if len(number.as_tuple().digits) > digits:
        raise MisfitError("would round the value")
    return number
