"""Where a plan keeps what it works on: in memory, unless its caller lends it a larger place."""

import sys
from collections.abc import Iterable, Iterator, MutableMapping
from itertools import islice
from typing import Any, Protocol, TypeVar

_Item = TypeVar("_Item")


class Series(Protocol[_Item]):
    """The part of a list that a plan uses."""

    def append(self, item: _Item, /) -> None: ...

    def __getitem__(self, place: int, /) -> _Item: ...

    def __iter__(self) -> Iterator[_Item]: ...

    def __len__(self) -> int: ...


class Scratch:
    """What is stored may come back as a copy, so it is never changed in place."""

    most_rows = sys.maxsize
    """To have in hand at once."""

    def mapping(self) -> MutableMapping[Any, Any]:
        return {}

    def series(self) -> Series[Any]:
        return []

    def slices(self, items: Iterable[_Item]) -> Iterator[list[_Item]]:
        rest = iter(items)
        while some := list(islice(rest, self.most_rows)):
            yield some
