"""The limits that MySQL and InnoDB, with its default page of 16 KiB, set on a row and a key."""

from collections.abc import Iterable

from oni_shared.schema import Table
from oni_shared.types import ColumnType, Family

LONGEST_KEY = 3072
_LONGEST_ROW = 65535
_LONGEST_IN_PAGE = 8000
"""8126, less the record's header and hidden columns."""
_TELLING = (Family.INTEGER, Family.DECIMAL, Family.DATE, Family.DATETIME)
_OFF_PAGE = 40
"""The most that a column which can leave the page keeps in it."""


def _is_varchar(type_: ColumnType) -> bool:
    return type_.family is Family.TEXT and type_.length > 0


def _bytes(type_: ColumnType) -> int:
    """At most, in utf8mb4."""
    if _is_varchar(type_):
        return 4 * type_.length
    match type_.family:
        case Family.INTEGER | Family.FLOAT | Family.BOOLEAN | Family.DATE:
            return 8
        case Family.DECIMAL:
            return 30 if type_.scale is None else type_.precision // 2 + 2
        case Family.DATETIME | Family.INTERVAL:
            return 32
    return _OFF_PAGE


def _bytes_in_page(type_: ColumnType) -> int:
    return size if (size := _bytes(type_)) < 256 else _OFF_PAGE


def key_bytes(table: Table, key: Iterable[str]) -> int:
    return sum(_bytes(table.types[name]) for name in key)


def spilled_columns(table: Table) -> set[str]:
    """The widest text columns, which must be large objects for the row to fit."""
    keyed = {name for key in table.keys for name in key}
    movable = [n for n, type_ in table.types.items() if _is_varchar(type_) and n not in keyed]
    spilled: set[str] = set()
    for limit, measure in ((_LONGEST_ROW, _bytes), (_LONGEST_IN_PAGE, _bytes_in_page)):
        sizes = {n: _OFF_PAGE if n in spilled else measure(t) for n, t in table.types.items()}
        # Each column also has a length and a NULL flag.
        excess = sum(sizes.values()) + 3 * len(sizes) - limit
        for name in sorted(movable, key=lambda name: -sizes[name]):
            if excess > 0 and sizes[name] > _OFF_PAGE:
                excess -= sizes[name] - _OFF_PAGE
                spilled.add(name)
    return spilled


def telling_columns(table: Table) -> list[str]:
    """A few narrow columns that may tell a table's rows apart, numbers and times first."""
    large = spilled_columns(table)
    narrow = [
        name
        for name, type_ in table.types.items()
        if type_.family in _TELLING or (_is_varchar(type_) and type_.length <= 64)
        if name not in large
    ]
    return sorted(narrow, key=lambda name: _is_varchar(table.types[name]))[:6]
