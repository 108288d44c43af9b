# cython: wraparound=False, overflowcheck=False
"""A row image, kept as the JSON that a record holds. It reads like a dict, and cannot change."""

from collections.abc import ItemsView, Iterator, KeysView, ValuesView
from functools import lru_cache
from typing import Any

from orjson import dumps, loads

Row = dict[str, Any]
"""A row's values. An absent column was not captured, which is not NULL."""

_LONGEST_INTEGER = 18


class Shape:
    """The columns of an image, in order."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self.names = names
        self.places = {name: place for place, name in enumerate(names)}
        self.labels = tuple(
            (b"," if place else b"") + dumps(name) + b":" for place, name in enumerate(names)
        )
        """What stands before each value."""


@lru_cache(maxsize=8192)
def shape_of(names: tuple[str, ...]) -> Shape:
    return Shape(names)


_NO_COLUMNS = Shape(())


class Image:
    def __init__(self, text: bytes, likely: Shape | None = None) -> None:
        """The text is not looked at until it is needed."""
        self.fill(text, likely, False)

    def fill(self, text: bytes, shape: Shape | None, is_sound: bool) -> None:
        """`is_sound`: the text is known to be of that shape, and just as orjson would write it."""
        self.text, self.shape = text, _NO_COLUMNS if shape is None else shape
        self._is_scanned = is_sound
        self.has_nul = False
        """Known once `scan` has looked."""
        self._place, self._at = 0, 1
        """The column that a seek has reached, and where its label starts."""

    def scan(self) -> None:
        """Raises ValueError unless the text is an object of plain values. It looks only once."""
        if not (self._is_scanned or self._has_shape()):
            row = loads(self.text)
            if not isinstance(row, dict):
                raise ValueError("an image is no object")
            self.text, self.shape = json_of(row), shape_of(tuple(row))
            if not self._has_shape():
                raise ValueError("an image holds an object or a list")

    def seek(self, place: int) -> int:
        """Where a value starts. It costs least to seek them from left to right."""
        if not self._is_scanned:
            self.scan()
        if place < self._place:
            self._place, self._at = 0, 1
        while True:
            label: bytes = self.shape.labels[self._place]
            if self._place == place:
                return self._at + len(label)
            self.passed(self._value_end(self._at + len(label)))

    def passed(self, end: int) -> None:
        """The value that was sought ends here, so the next seek need not read it again."""
        self._place, self._at = self._place + 1, end

    def value(self, place: int) -> Any:
        at = start = self.seek(place)
        text, number = self.text, 0
        while text[at] not in b",}":
            if at - start == _LONGEST_INTEGER or not ord("0") <= text[at] <= ord("9"):
                return loads(text[start : self._value_end(start)])
            number, at = 10 * number + (text[at] - ord("0")), at + 1
        return number

    def row(self) -> Row:
        row: Row = loads(self.text)
        return row

    def get(self, name: str, default: Any = None) -> Any:
        self.scan()
        place = self.shape.places.get(name)
        return default if place is None else self.value(place)

    def keys(self) -> KeysView[str]:
        self.scan()
        return self.shape.places.keys()

    def values(self) -> ValuesView[Any]:
        return self.row().values()

    def items(self) -> ItemsView[str, Any]:
        return self.row().items()

    def __getitem__(self, name: str) -> Any:
        self.scan()
        return self.value(self.shape.places[name])

    def __contains__(self, name: object) -> bool:
        self.scan()
        return name in self.shape.places

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __len__(self) -> int:
        self.scan()
        return len(self.shape.labels)

    def __or__(self, other: "AnyRow") -> Row:
        return self.row() | as_row(other)

    def __ror__(self, other: Row) -> Row:
        return other | self.row()

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Image) and self.text == other.text:
            return True
        return isinstance(other, (Image, dict)) and self.row() == as_row(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.text, self.shape.names)

    def __repr__(self) -> str:
        return f"Image({self.text!r})"

    def _has_shape(self) -> bool:
        """Whether the text is just as orjson writes these columns."""
        text, labels = self.text, self.shape.labels
        at = 1
        for place in range(len(labels)):
            label: bytes = labels[place]
            if not (text.startswith(label, at) and (at := self._value_end(at + len(label)))):
                return False
        self._is_scanned = at == len(text) - 1 and text[0] == ord("{") and text[at] == ord("}")
        return self._is_scanned

    def _value_end(self, start: int) -> int:
        """0 if no value starts there."""
        text = self.text
        if start < len(text) and text[start] == ord('"'):
            return self._text_end(start)
        at, is_whole = start, True
        while at < len(text) and text[at] not in b',}"[{ \t\r\n':
            is_whole = is_whole and ord("0") <= text[at] <= ord("9")
            at += 1
        if at == start:
            return 0
        is_natural = is_whole and at - start <= _LONGEST_INTEGER and text[start] != ord("0")
        if not (
            is_natural or self._is_scanned or (at - start == 4 and text.startswith(b"null", start))
        ):
            loads(text[start:at])
        return at

    def _text_end(self, start: int) -> int:
        text, at, is_ascii = self.text, start + 1, True
        while True:
            while at < len(text) and ord('"') < text[at] < 128 and text[at] != ord("\\"):
                at += 1
            if at >= len(text) or text[at] < ord(" "):
                return 0
            if text[at] == ord('"'):
                if not (is_ascii or self._is_scanned):
                    text[start:at].decode()
                return at + 1
            if text[at] == ord("\\"):
                if (code := unescaped(text, at)) < 0:
                    return 0
                self.has_nul, at = self.has_nul or code == 0, at + 1
            is_ascii, at = is_ascii and text[at] < 128, at + 1


AnyRow = Row | Image


def unescaped(text: bytes, at: int) -> int:
    """The byte that the escape here stands for; -1 if orjson writes no such escape."""
    for place in range(7):
        if at + 1 < len(text) and text[at + 1] == b'"\\nrtbf'[place]:
            return b'"\\\n\r\t\b\f'[place]
    if at + 5 < len(text) and text.startswith(b"u00", at + 1) and text[at + 4] in b"01":
        for low in range(16):
            if text[at + 5] == b"0123456789abcdef"[low]:
                return 16 * (text[at + 4] - ord("0")) + low
    return -1


def image_of(row: AnyRow) -> Image:
    return row if isinstance(row, Image) else Image(json_of(row), shape_of(tuple(row)))


def as_row(row: AnyRow) -> Row:
    return row.row() if isinstance(row, Image) else row


def json_of(value: object) -> bytes:
    # A copy, since what orjson returns holds on to kilobytes of spare room.
    return memoryview(dumps(value)).tobytes()


def _restored(text: bytes, names: tuple[str, ...]) -> Image:
    return Image(text, shape_of(names))
