"""The limits that MySQL and InnoDB, with its default page of 16 KiB, set on a row and a key."""

import re
from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple

from oni_shared.schema import Table
from oni_shared.types import ColumnType, Family

LONGEST_KEY = 3072
LONGEST_ROW = 65535
LONGEST_IN_PAGE = 8125
KEPT_IN_PAGE = 41
"""The most that a value which can leave the page keeps in it."""
_TELLING = (Family.INTEGER, Family.DECIMAL, Family.DATE, Family.DATETIME)
_TYPE = re.compile(r"\s*([a-z]*)[^(]*(?:\(\s*(\d+)\s*(?:,\s*(\d+))?)?")
_CHARSET = re.compile(r"(?:collate|charset|character set)\s+([a-z0-9]+)")
_CHARACTER_BYTES = {
    **dict.fromkeys(("utf8mb4", "utf16", "utf16le", "utf32", "gb18030"), 4),
    **dict.fromkeys(("utf8", "utf8mb3", "ujis", "eucjpms"), 3),
    **dict.fromkeys(("ucs2", "big5", "gbk", "gb2312", "sjis", "cp932", "euckr"), 2),
}
_FIXED = {"boolean": 1, "tinyint": 1, "smallint": 2, "mediumint": 3, "date": 3, "time": 3}
_FIXED |= {"int": 4, "integer": 4, "float": 4, "timestamp": 4, "datetime": 5}


class _Width(NamedTuple):
    most: int
    """In bytes. A large object has only its pointer in the row."""
    varies: bool = False
    is_large: bool = False

    @property
    def in_row(self) -> int:
        return self.most + self.varies + (self.most > 255)

    def in_page(self, off_page: int, longest_kept: int) -> int:
        return off_page if self.is_large or self.most > longest_kept else self.in_row


def _width(spelling: str) -> _Width:
    found = _TYPE.match(spelling := spelling.lower())
    assert found is not None
    name, size, scale = found[1], int(found[2] or 0), int(found[3] or 0)
    if name.endswith(("text", "blob", "json")):
        return _Width(12, is_large=True)
    if name.endswith(("char", "binary")):
        charset = named[1] if (named := _CHARSET.search(spelling)) else "utf8mb4"
        unit = 1 if name.endswith("binary") else _CHARACTER_BYTES.get(charset, 1)
        return _Width(size * unit, varies=name.startswith("var"))
    if name in ("decimal", "numeric"):
        return _Width(sum(n // 9 * 4 + (n % 9 + 1) // 2 for n in (size - scale, scale)))
    return _Width(_FIXED.get(name, 8) + ((size + 1) // 2 if "time" in name else 0))


def is_large(type_: str) -> bool:
    return _width(type_).is_large


def key_bytes(types: Iterable[str]) -> int:
    return sum(_width(type_).most for type_ in types)


def _null_flags(table: Table) -> int:
    return (sum(c.nullable and c.name not in table.primary_key for c in table.columns) + 7) // 8


def row_bytes(table: Table, types: Mapping[str, str]) -> int:
    return _null_flags(table) + sum(_width(type_).in_row for type_ in types.values())


def page_bytes(table: Table, types: Mapping[str, str], off_page: int, longest_kept: int) -> int:
    """A column of more than `longest_kept` bytes counts as `off_page`."""
    hidden = 18 if table.primary_key else 24
    columns = sum(_width(type_).in_page(off_page, longest_kept) for type_ in types.values())
    return hidden + _null_flags(table) + columns


def spilled_columns(table: Table, types: Mapping[str, str], off_page: int) -> set[str]:
    """The widest text columns, which must be large objects for every row to fit."""
    indexed = [table.key, *(k for k in table.keys if key_bytes(types[n] for n in k) <= LONGEST_KEY)]
    kept = {name for key in (table.primary_key, *indexed) for name in key}
    movable = {
        name: _width(types[name])
        for name, type_ in table.types.items()
        if _is_varchar(type_) and name not in kept
    }
    now = dict(types)

    def spill(excess: int, savings: Mapping[str, int]) -> None:
        for name in sorted(savings, key=lambda name: -savings[name]):
            if excess > 0 and savings[name] > 0 and now[name] == types[name]:
                excess, now[name] = excess - savings[name], "text"

    spill(row_bytes(table, now) - LONGEST_ROW, {n: w.in_row - 12 for n, w in movable.items()})
    for left in (KEPT_IN_PAGE, off_page):
        savings = {name: width.in_page(left, 255) - left for name, width in movable.items()}
        spill(page_bytes(table, now, left, 255) - LONGEST_IN_PAGE, savings)
    return {name for name in movable if now[name] != types[name]}


def _is_varchar(type_: ColumnType) -> bool:
    return type_.family is Family.TEXT and type_.length > 0


def telling_columns(table: Table, large: Container[str]) -> list[str]:
    """A few narrow columns that may tell a table's rows apart, numbers and times first."""
    narrow = [
        name
        for name, type_ in table.types.items()
        if type_.family in _TELLING or (_is_varchar(type_) and type_.length <= 64)
        if name not in large
    ]
    return sorted(narrow, key=lambda name: _is_varchar(table.types[name]))[:6]
