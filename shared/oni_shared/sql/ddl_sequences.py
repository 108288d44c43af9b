"""Reads the options of CREATE SEQUENCE and ALTER SEQUENCE."""

from oni_shared.sql.ddl_model import NumberSequence, Reference
from oni_shared.sql.tokens import Cursor, TokenKind

_LARGEST = 2**63 - 1
_NUMBERS = ("increment", "start", "restart", "minvalue", "maxvalue", "cache")
_FLAGS = ("nominvalue", "nomaxvalue", "cycle", "nocycle", "nocache", "order", "noorder")


def read_sequence(
    cursor: Cursor, reference: Reference, was: NumberSequence | None
) -> NumberSequence:
    """What follows its name."""
    options = _options(cursor)
    step = options.get("increment", was.step if was else 1)
    lowest, highest = (1, _LARGEST) if step > 0 else (-_LARGEST, -1)
    if was:
        lowest = lowest if "nominvalue" in options else was.lowest
        highest = highest if "nomaxvalue" in options else was.highest
    lowest, highest = options.get("minvalue", lowest), options.get("maxvalue", highest)
    first = was.following if was else lowest if step > 0 else highest
    following = options.get("restart", options.get("start", first))
    cycles = "cycle" in options or bool(was and was.cycles and "nocycle" not in options)
    return NumberSequence(reference, following, step, lowest, highest, cycles)


def _options(cursor: Cursor) -> dict[str, int]:
    options = {}
    while not cursor.done:
        word = cursor.peek().text.lower()
        if word not in (*_NUMBERS, *_FLAGS):
            raise cursor.expected("an option of a sequence")
        cursor.take()
        options[word] = _number(cursor) if word in _NUMBERS else 0
        cursor.accept(",")
    return options


def _number(cursor: Cursor) -> int:
    if not cursor.accept("by"):
        cursor.accept("with")
    sign = cursor.take().text if cursor.peek().text in ("-", "+") else ""
    if not (cursor.peek().text.isdecimal() and len(cursor.peek().text) < 20):
        raise cursor.expected("a whole number")
    return int(sign + cursor.take(TokenKind.NUMBER).text)
