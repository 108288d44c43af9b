"""An interval's text, in the forms that several engines read."""

from oni_shared.temporal import interval_amount
from oni_shared.types import ColumnType, Unit

DAY = 86_400_000_000
"""In microseconds."""


def clock(microseconds: int) -> str:
    seconds, fraction = divmod(microseconds, 1_000_000)
    whole = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return whole + f".{fraction:06}".rstrip("0").rstrip(".")


def standard_interval(text: str, type_: ColumnType) -> str:
    """As YEAR TO MONTH or DAY TO SECOND. The sign covers every field."""
    amount = interval_amount(text, type_)
    sign = "-" if amount < 0 else ""
    if type_.first <= Unit.MONTH:
        return "{}{}-{:02}".format(sign, *divmod(abs(amount), 12))
    days, rest = divmod(abs(amount), DAY)
    return f"{sign}{days} {clock(rest)}"
