# cython: wraparound=False, overflowcheck=False
"""Some columns of many rows: values to bind one by one, or the text of a bulk statement."""

from collections.abc import Iterator, Sequence
from typing import Any

from oni_shared.core.buffer import Buffer
from oni_shared.core.image import AnyRow, Image, Shape
from oni_shared.core.notation import Notation

Values = Sequence[Any]


class Cells:
    def __init__(self, rows: list[AnyRow], columns: list[str | list[Any]]) -> None:
        """A column is a name in the rows, or else has its own list of values."""
        self._rows = rows
        self._columns = columns
        self._shape: Shape | None = None
        self._places = [0] * len(columns)

    @staticmethod
    def of(rows: Sequence[Values]) -> "Cells":
        return Cells([{}] * len(rows), [list(column) for column in zip(*rows, strict=True)])

    def with_column(self, values: list[Any]) -> "Cells":
        """These values come first."""
        return Cells(self._rows, [values, *self._columns])

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, n: int) -> Values:
        row = self._rows[n]
        return tuple([row[c] if isinstance(c, str) else c[n] for c in self._columns])

    def __iter__(self) -> Iterator[Values]:
        return map(self.__getitem__, range(len(self._rows)))

    def lines(self, notation: Notation, comma: bytes, between: bytes, room: int) -> Iterator[bytes]:
        """In pieces of whole rows that fit the room. A row too long for it is a piece by itself."""
        n = 0
        out = Buffer()
        while n < len(self._rows):
            n = self._add_lines(out, notation, comma, between, room, n)
            yield out.take()

    def lists(self, notation: Notation) -> list[bytes]:
        """Each column's values, with commas between them."""
        outs = [Buffer() for _ in self._columns]
        for n in range(len(self._rows)):
            for column in range(len(outs)):
                out: Buffer = outs[column]
                if n:
                    out.put(ord(","))
                self._add(out, notation, n, column)
        return [out.take() for out in outs]

    def _add_lines(
        self, out: Buffer, notation: Notation, comma: bytes, between: bytes, room: int, first: int
    ) -> int:
        for n in range(first, len(self._rows)):
            size = out.size
            for column in range(len(self._columns)):
                if column or n > first:
                    out.add(comma if column else between)
                self._add(out, notation, n, column)
            if out.size > room and n > first:
                out.size = size
                return n
        return len(self._rows)

    def _add(self, out: Buffer, notation: Notation, n: int, column: int) -> None:
        row, named = self._rows[n], self._columns[column]
        if not isinstance(named, str):
            notation.add_value(out, named[n])
        elif not isinstance(row, Image):
            notation.add_value(out, row[named])
        else:
            image: Image = row
            image.scan()
            if image.shape is not self._shape:
                self._find_columns(image.shape)
            image.passed(notation.add_json(out, image.text, image.seek(self._places[column])))

    def _find_columns(self, shape: Shape) -> None:
        self._places = [shape.places[c] if isinstance(c, str) else 0 for c in self._columns]
        self._shape = shape
