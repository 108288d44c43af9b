"""What Db2 and Oracle have in common: upper-case names, and text of a known encoding."""

import re
from dataclasses import replace
from typing import ClassVar

from oni_sinks.dialects.base import Dialect
from oni_sinks.dialects.storage import Storage


class LargeText(str):
    """Text for a CLOB, which a driver cannot always bind as it does a VARCHAR."""


class Enterprise(Dialect):
    transactional_ddl = False
    nul_literal: ClassVar[str]

    def fold(self, name: str) -> str:
        # Not str.upper, which would give "ß" and "ss" one name.
        return "".join(c.upper() if len(c.upper()) == 1 else c for c in name)

    def string_literal(self, text: str) -> str:
        quoted = super().string_literal
        if "\0" not in text:
            return quoted(text)
        parts = filter(None, re.split("(\0)", text))
        return "(" + " || ".join(self.nul_literal if p == "\0" else quoted(p) for p in parts) + ")"


def counted(storage: Storage, encoding: str | None, unit: str) -> Storage:
    """Text that passes through `encoding` (None for Unicode), with its length in `unit`s."""
    storage = replace(storage, encoding=encoding)
    if storage.length is None or unit == "character":
        return storage
    if unit == "utf-16":
        return replace(storage, length=2 * storage.length, counts_in="utf-16-le")
    return replace(storage, counts_in=encoding or "utf-8")
