"""Text that a target cannot store: `sink.nul` and `sink.empty_string` say what becomes of it."""

import logging
from collections import Counter
from collections.abc import Callable
from functools import cache
from operator import not_

from oni_shared.config.model import SinkConfig
from oni_shared.core.image import Row
from oni_shared.types import Family, Kind
from oni_sinks.dialects.base import Dialect
from oni_sinks.dialects.storage import Converter
from oni_sinks.drivers.base import Fault, TargetError
from oni_sinks.writing.replica import Replica

log = logging.getLogger(__name__)

_NUL_BECOMES = {"strip": "", "replace": "\N{REPLACEMENT CHARACTER}"}
_EMPTY_BECOMES = {"null": None, "blank": " "}


class TextPolicy:
    """Under `error` a value is refused only if it comes to be written or looked for."""

    def __init__(self, dialect: Dialect, sink: SinkConfig) -> None:
        self._dialect = dialect
        self._sink = sink
        self._altered: Counter[tuple[str, str]] = Counter()

    def mend(self, table: Replica, row: Row, is_new: bool) -> None:
        """Old images are altered like new ones, so that they still find their rows."""
        dialect, sink = self._dialect, self._sink
        for name, value in row.items():
            if not isinstance(value, str):
                continue
            if not dialect.holds_nul and "\0" in value:
                if sink.nul == "error":
                    table.screen(name, _refusing(_has_nul, _nul_reason(name, dialect)))
                    continue
                value = row[name] = value.replace("\0", _NUL_BECOMES[sink.nul])
                self._count(table, name, f"had a NUL character; sink.nul is {sink.nul}", is_new)
            if not (value or dialect.holds_empty_text) and _loses_empty_text(table, name):
                if (choice := sink.empty_string) == "error":
                    table.screen(name, _refusing(not_, _empty_reason(name, dialect)))
                    continue
                row[name] = _EMPTY_BECOMES[choice]
                self._count(table, name, f"were empty; sink.empty_string is {choice}", is_new)

    def report(self) -> None:
        """Call after a commit."""
        for (column, what), count in self._altered.items():
            log.warning("%s: %d value(s) %s.", column, count, what)
        self._altered.clear()

    def _count(self, table: Replica, name: str, what: str, is_new: bool) -> None:
        if is_new:
            self._altered[f"{table.source.full_name}.{name}", what] += 1


@cache
def _refusing(is_refused: Callable[[str], bool], reason: str) -> Converter:
    def check(text: str) -> str:
        if is_refused(text):
            raise TargetError(Fault.DATA, reason)
        return text

    return check


def _has_nul(text: str) -> bool:
    return "\0" in text


def _nul_reason(name: str, dialect: Dialect) -> str:
    return (
        f"column {name} holds a NUL character, which {dialect.name} cannot store. "
        "Set sink.nul to strip or replace"
    )


def _empty_reason(name: str, dialect: Dialect) -> str:
    return (
        f"column {name} holds empty text, which {dialect.name} would store as NULL. "
        "Set sink.empty_string to null or blank"
    )


def _loses_empty_text(table: Replica, name: str) -> bool:
    """An empty CHAR is all blanks, so one blank is exact. A large object can be empty."""
    type_ = table.source.types[name]
    return (
        type_.family is Family.TEXT
        and type_.kind not in (Kind.CHAR, Kind.NCHAR)
        and not table.columns[name].storage.is_large
    )
