"""Reads the clauses after a column's type in SHOW CREATE TABLE, to restate them."""

import re

from oni_shared.types import Family
from oni_sinks.dialects.base import Attributes
from oni_sinks.dialects.storage import Storage

_STRING = r"'(?:[^'\\]|\\.|'')*'"
_CLAUSES = re.compile(r"(?: CHARACTER SET \w+)?(?: COLLATE \w+)?(?:( NOT)? NULL)?(.*)")
_NOW = re.compile(rf"({_STRING})|(?<=DEFAULT |.UPDATE )current_timestamp(?:\(\d?\))?", re.I)
_CONSTANT_DEFAULT = re.compile(rf"^ DEFAULT ({_STRING}|0x\w+)")
_LONGEST_VARCHAR = 2**16 - 1


def attributes_in(text: str, new: Storage) -> Attributes:
    match = _CLAUSES.fullmatch(text)
    assert match is not None
    # The clock must have the column's own scale.
    clauses = _NOW.sub(lambda m: m[1] or f"CURRENT_TIMESTAMP({new.scale or 0})", match[2])
    if new.family is Family.TEXT and (new.length or _LONGEST_VARCHAR) >= _LONGEST_VARCHAR:
        # A TEXT column takes a default only as an expression.
        clauses = _CONSTANT_DEFAULT.sub(r" DEFAULT (\1)", clauses)
    return Attributes(is_required=bool(match[1]), clauses=clauses)
