"""Spells an image's value as a literal that stores just what binding it would."""

import math
import sys
from decimal import Decimal
from typing import Any

from oni_shared.types import ColumnType, Family, Unit
from oni_sinks.dialects.base import PARAM, Dialect
from oni_sinks.dialects.storage import MisfitError, Storage
from oni_sinks.dialects.values import converter


def filled(dialect: Dialect, form: str, **fields: str) -> str:
    """One of the dialect's `literals`."""
    if form not in dialect.literals:
        raise MisfitError(f"has no {form} literal")
    return dialect.literals[form].format(**fields)


def bytes_literal(dialect: Dialect, value: bytes) -> str:
    if not value and "empty binary" in dialect.literals:
        return filled(dialect, "empty binary")
    return filled(dialect, "binary", hex=value.hex().upper())


def within_limits(dialect: Dialect, literal: str) -> str:
    limit = dialect.longest_literal
    if limit is not None and len(literal.encode()) > limit:
        raise MisfitError(f"takes no literal longer than {limit} bytes")
    if PARAM in literal:
        raise MisfitError("has no literal for a NUL character")
    return literal


class Speller:
    """Spells one column's values, NULL excepted. Raises MisfitError where there is no literal."""

    def __init__(self, dialect: Dialect, source: ColumnType, storage: Storage) -> None:
        self._dialect = dialect
        self._source = source
        self._storage = storage
        self._standard = converter(None, source, storage)
        self._adapter = dialect.adapter(source, storage)

    def __call__(self, value: Any) -> str:
        standard = self._standard(value) if self._standard else value
        adapted = self._adapter(standard) if self._adapter else standard
        if self._storage.family is Family.TEXT and isinstance(adapted, str):
            standard = adapted
        return within_limits(self._dialect, self._spell(standard))

    def _spell(self, value: Any) -> str:
        dialect, family = self._dialect, self._storage.family
        if isinstance(value, bytes):
            return bytes_literal(dialect, value)
        if isinstance(value, bool):
            return filled(dialect, "true" if value else "false")
        if family is Family.FLOAT or isinstance(value, float):
            return self._float(float(value))
        if family in (Family.INTEGER, Family.DECIMAL) or isinstance(value, int):
            if not Decimal(value).is_finite():
                raise MisfitError("has no literal for a number that is not finite")
            return dialect.number_literal(str(value))
        if family is Family.INTERVAL:
            return dialect.interval_literal(value, self._source)
        if family is Family.DATE:
            return filled(dialect, "date", date=value)
        if family is Family.DATETIME:
            return self._moment(value)
        return dialect.string_literal(value)

    def _float(self, number: float) -> str:
        # Engines read a negative zero as zero, and may refuse a subnormal number.
        is_plain_zero = number == 0 and math.copysign(1, number) > 0
        if not (is_plain_zero or sys.float_info.min <= abs(number) < math.inf):
            raise MisfitError("has no literal for a float that is not finite, subnormal, or -0")
        digits = repr(number).upper()
        form = "float32" if self._storage.precision == 32 else "float64"
        return filled(self._dialect, form, number=digits if "E" in digits else digits + "E0")

    def _moment(self, text: str) -> str:
        if self._storage.first is Unit.YEAR:
            date, _, time = text.partition(" ")
            dotted = time.replace(":", ".")
            return filled(self._dialect, "timestamp", date=date, time=time, dotted_time=dotted)
        if self._storage.first is Unit.HOUR:
            return filled(self._dialect, "time", time=text)
        raise MisfitError(f"has no literal for {self._source}")
