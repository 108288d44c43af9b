"""Turns an image's value into the one to bind, and refuses what its column would round or cut."""

import re
from base64 import b64decode
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import partial, reduce
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from oni_shared.temporal import INTERVAL_STEPS, interval_amount, missing_fields
from oni_shared.types import INTEGER_BITS, MOMENTS, NUMBERS, ColumnType, Family, Kind, Unit
from oni_sinks.dialects.base import Dialect
from oni_sinks.dialects.floats import as_single
from oni_sinks.dialects.storage import Converter, MisfitError, Storage

_FIXED_OFFSET = re.compile(r"UTC|GMT|(<[^>]*>|[A-Za-z]*)[-+]?[\d:.]+")
_LARGEST_SINGLE = 3.4028235e38


def converter(dialect: Dialect | None, source: ColumnType, storage: Storage) -> Converter | None:
    """None where values are bound as they stand. Raises MisfitError if no value would fit."""
    adapter = dialect.adapter(source, storage) if dialect else None
    steps = [*_steps(source, storage), *filter(None, [adapter])]
    return reduce(_then, steps) if steps else None


def _then(first: Converter, second: Converter) -> Converter:
    return lambda value: second(first(value))


def risks(source: ColumnType, storage: Storage) -> list[str]:
    """How the column could change some of the source's values."""
    steps = _steps(source, storage)
    return [step.effect for step in steps if isinstance(step, _Refusal) and not step.is_remote]


@dataclass(frozen=True, slots=True)
class _Refusal:
    is_misfit: Callable[[Any], object]
    effect: str
    is_remote: bool = False
    """Too unlikely to warn of."""

    def __call__(self, value: Any) -> Any:
        if self.is_misfit(value):
            raise MisfitError(self.effect)
        return value


def _steps(source: ColumnType, storage: Storage) -> Iterator[Converter]:
    family = source.family
    if family is Family.BINARY:
        if storage.family not in (Family.BINARY, None):
            raise MisfitError("does not hold bytes")
        yield b64decode
        yield from _length_check(source, storage)
        if storage.padded:
            yield partial(_filling, storage.length)
    elif storage.family is Family.TEXT:
        yield from _text_steps(source, storage)
    elif storage.family is None:
        if family is Family.INTEGER:
            yield int
    elif family is Family.BOOLEAN and storage.family in NUMBERS:
        yield int
    elif family in NUMBERS and storage.family in NUMBERS:
        yield from _number_steps(source, storage)
    elif family in MOMENTS and storage.family in MOMENTS:
        yield from _moment_steps(source, storage)
    elif family is not storage.family:
        raise MisfitError("holds another sort of value")
    elif family is Family.INTERVAL:
        yield from _interval_check(source, storage)
    if storage.choices:
        yield _Refusal(partial(_is_no_choice, storage), "would not keep the value as it is")


def _filling(length: int | None, value: bytes) -> bytes:
    if len(value) != length:
        raise MisfitError("would pad the value with zeros")
    return value


def _is_no_choice(storage: Storage, value: Any) -> bool:
    if not storage.combines_choices:
        return str(value) not in storage.choices
    given = value.split(",") if value else []
    return given != [choice for choice in storage.choices if choice in given]


def _length_check(source: ColumnType, storage: Storage) -> Iterator[Converter]:
    # Even strict servers cut trailing blanks without a word.
    limit, codec = storage.length, storage.counts_in
    if limit is not None and codec is not None and not 0 < 4 * source.length <= limit:
        # Where the source's bytes fit, only text that grows in this code set can be too long.
        fits = 0 < source.length <= limit
        yield _Refusal(lambda text: len(text.encode(codec)) > limit, "would cut the value", fits)
    elif limit is not None and not 0 < source.length <= limit:
        yield _Refusal(lambda value: len(value) > limit, "would cut the value")


def _text_steps(source: ColumnType, storage: Storage) -> Iterator[Converter]:
    if source.family is Family.BOOLEAN:
        yield lambda value: "t" if value else "f"
    elif source.family in (Family.INTEGER, Family.FLOAT):
        yield str
    elif (encoding := storage.encoding) is not None:
        yield _Refusal(
            lambda text: text.encode(encoding, "ignore").decode(encoding) != text,
            f"is in {encoding} and lacks one of the value's characters",
        )
    yield from _length_check(source, storage)
    if storage.padded and source.kind not in (Kind.CHAR, Kind.NCHAR):
        yield _Refusal(lambda text: text.endswith(" "), "would lose the value's trailing blanks")


def _number_steps(source: ColumnType, storage: Storage) -> Iterator[Converter]:
    if storage.family is Family.FLOAT and source.family is Family.FLOAT:
        if storage.precision == 32 and source.kind is Kind.FLOAT:
            yield _Refusal(_is_beyond_single, "would round the value")
        if storage.scale is None:
            return
    if source.family is Family.FLOAT:
        yield lambda value: format(Decimal(str(value)), "f")
    elif storage.family is Family.FLOAT:
        digits = 6 if storage.precision == 32 else 15
        yield _Refusal(lambda value: _significant(str(value)) > digits, "would round the value")
        if storage.precision == 32:
            yield _Refusal(_is_outside_single, "cannot hold a number of that size", is_remote=True)
    scale = storage.scale
    source_scale = None if source.family is Family.FLOAT else source.scale
    if scale is not None and (source_scale is None or source_scale > scale):
        yield _Refusal(lambda value: _places(str(value)) > scale, "would round the value")
    yield from _range_check(source, storage)
    if storage.family is Family.FLOAT:
        yield float
    elif storage.family is Family.INTEGER and source.family is not Family.INTEGER:
        yield _whole
    elif INTEGER_BITS.get(source.kind) == 64:
        yield int


def _range_check(source: ColumnType, storage: Storage) -> Iterator[Converter]:
    """Servers refuse an overflow too, but do not say in which column."""
    if storage.precision is None or storage.family is Family.FLOAT:
        return
    if storage.family is Family.INTEGER:
        limit = Decimal(2 ** (storage.precision - 1))
    else:
        limit = Decimal(f"1e{storage.precision - (storage.scale or 0)}")
    if source.family is Family.INTEGER:
        always_fits = 2 ** (INTEGER_BITS[source.kind] - 1) <= limit
    else:
        is_fixed = source.family is Family.DECIMAL and source.scale is not None
        always_fits = is_fixed and 10 ** (source.precision - (source.scale or 0)) <= limit
    if not always_fits:
        lowest = limit.copy_negate() if storage.family is Family.INTEGER else None

        def overflows(value: int | str) -> bool:
            number = Decimal(value)
            return number.is_nan() or (number.copy_abs() >= limit and number != lowest)

        yield _Refusal(overflows, "is too small for the value")


def _is_beyond_single(value: float | str) -> bool:
    return not isinstance(value, str) and (
        abs(value) > _LARGEST_SINGLE or as_single(value) != value
    )


def _is_outside_single(value: int | str) -> bool:
    """It would become an infinity, or lose digits on its way to 0."""
    return abs(float(value)) > _LARGEST_SINGLE or 0 < abs(float(value)) < 1.1754944e-38


def _significant(number: str) -> int:
    return len(number.replace(".", "").strip("-0"))


def _places(number: str) -> int:
    """Digits needed after the point; negative for a multiple of ten."""
    whole, _, fraction = number.partition(".")
    if fraction := fraction.rstrip("0"):
        return len(fraction)
    return len(whole.rstrip("0")) - len(whole) if whole.strip("-0") else -1000


def _whole(number: str) -> int:
    if not Decimal(number).is_finite():
        raise MisfitError("holds only finite numbers")
    return int(Decimal(number))


def _moment_steps(source: ColumnType, storage: Storage) -> Iterator[Converter]:
    if source.first is not storage.first:
        raise MisfitError("has other fields")
    if source.family is Family.DATE:
        if storage.family is Family.DATETIME:
            yield lambda text: text + " 00:00:00"
            yield from _zone_check(storage)
        return
    if rest := missing_fields(source):
        yield lambda text: text + rest
    yield from _zone_check(storage)
    if storage.family is Family.DATE:
        yield _Refusal(lambda text: text[10:].strip(" 0:."), "would drop the time of day")
        yield lambda text: text[:10]
    elif (scale := storage.scale) is not None and scale < (source.scale or 0):
        yield _Refusal(
            lambda text: text.partition(".")[2][scale:].strip("0"), "would round the seconds"
        )


def _zone_check(storage: Storage) -> Iterator[Converter]:
    if storage.zone is None or _FIXED_OFFSET.fullmatch(storage.zone):
        return
    try:
        zone = ZoneInfo(storage.zone)
    except (ZoneInfoNotFoundError, ValueError):
        raise MisfitError("is read in a time zone whose rules oni does not know") from None

    def is_skipped(text: str) -> bool:
        # In a gap the first reading has the offset from before it, which is the smaller.
        moment = datetime.fromisoformat(text)
        before, after = zone.utcoffset(moment), zone.utcoffset(moment.replace(fold=1))
        return before is not None and after is not None and before < after

    yield _Refusal(is_skipped, "would move the value, since the clocks skip it in that zone")


def _interval_check(source: ColumnType, storage: Storage) -> Iterator[Converter]:
    if source.first <= Unit.MONTH:
        step = 12 if storage.last is Unit.YEAR else 1
    elif storage.last <= Unit.MONTH:
        raise MisfitError("counts months, not days")
    else:
        step = _step(storage.last, storage.scale)
    if _step(source.last, source.scale) % step:
        yield _Refusal(lambda text: interval_amount(text, source) % step, "would cut the value")


def _step(last: Unit, scale: int | None) -> int:
    return INTERVAL_STEPS[last] if last < Unit.SECOND else int(10 ** max(0, 6 - (scale or 0)))
