"""A source table and its replica, with the rows of both in one form."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from operator import attrgetter
from typing import Any, NamedTuple

import orjson
from more_itertools import chunked

from oni_producer.stages.transforms import TableTransform
from oni_shared.core.image import AnyRow, Row, as_row, image_of
from oni_shared.errors import OniError
from oni_shared.schema import Table
from oni_sinks.dialects.layout import Layout
from oni_sinks.drivers.base import Target
from oni_sinks.intake.text_policy import TextPolicy
from oni_sinks.writing.replica import Replica
from oni_tools.verify.piles import Batch
from oni_tools.verify.reading import TargetRows
from oni_tools.verify.values import source_speller


class Spelled(NamedTuple):
    identity: bytes
    """A digest of the key or, without one, of the row."""
    digest: bytes
    text: bytes
    """The values, as a JSON list."""


def column_faults(target: Target, table: Table, layout: Layout) -> list[str]:
    """The columns that the replica lacks, or has in a type that holds none of their values."""
    faults = []
    present = {column.name.lower() for column in layout.columns}
    for column in table.columns:
        try:
            Replica(target.dialect, Table(table.owner, table.name, (column,)), layout)
        except OniError:
            fault = "of a type that cannot hold" if column.name.lower() in present else "missing:"
            faults.append(f"column {column.name} is {fault} {column.type}")
    return faults


def finds_by_key(transform: TableTransform) -> bool:
    """Whether a target's key tells which row of the source to read."""
    return bool(transform.table.key) and transform.rules.keys().isdisjoint(transform.source.key)


class Pairing:
    def __init__(self, target: Target, transform: TableTransform, layout: Layout) -> None:
        self.source, self.table = transform.source, transform.table
        self.hidden = transform.hidden
        self.replica = Replica(target.dialect, self.table, layout)
        self.target_rows = TargetRows(target, self.replica)
        self._transform = transform
        self._names = names = list(self.table.types)
        self._key = [names.index(name) for name in self.table.key]
        spellers = ((name, source_speller(type_)) for name, type_ in self.table.types.items())
        self._spellers = {name: speller for name, speller in spellers if speller}
        self._policy = TextPolicy(target.dialect, target.config.sink)
        self.may_repeat_keys = bool(self._key) and (
            bool(self.table.configured_key) or not self.replica.key_is_enforced
        )
        self.finds_by_key = finds_by_key(transform)

    def of_source(self, images: Iterable[AnyRow]) -> Iterator[Spelled]:
        """Untransformed images go no further than this."""
        is_transformed = self.table is not self.source
        for image in map(as_row, images):
            row = self.as_stored(self._transform.row(image) if is_transformed else image)
            yield self._spelled([row[name] for name in self._names])

    def of_target(self, rows: Iterable[list[Any]]) -> Iterator[Spelled]:
        return map(self._spelled, rows)

    def source_batches(self, images: Iterable[AnyRow]) -> Iterator[Batch]:
        """As they are published. `of_texts` evens out what a target spells otherwise."""
        if self.table is not self.source:
            images = (self._transform.row(as_row(image)) for image in images)
        return chunked(map(attrgetter("text"), map(image_of, images)), self.target_rows.batch)

    def target_batches(self) -> Iterator[Batch]:
        return (_images(self._names, columns) for columns in self.target_rows.scan_columns())

    def of_texts(self, texts: Iterable[bytes], is_source: bool) -> Iterator[Spelled]:
        """Those of a batch."""
        rows = map(orjson.loads, texts)
        for row in map(self.as_stored, rows) if is_source else rows:
            yield self._spelled([row[name] for name in self._names])

    def identity_of(self, published: Row) -> bytes:
        """Of an image in a record. Raises KeyError if it was written for other columns."""
        row = self.as_stored(published)
        return _digest(orjson.dumps([row[name] for name in self.table.key or self._names]))

    def row(self, text: bytes) -> Row:
        return dict(zip(self._names, orjson.loads(text), strict=True))

    def source_keys(self, published: Sequence[Row]) -> list[Row]:
        pairs = list(zip(self.source.key, self.table.key, strict=True))
        return [{old: row[new] for old, new in pairs} for row in published]

    def as_stored(self, image: Row) -> Row:
        row = image.copy()
        for name, spell in self._spellers.items():
            if (value := row.get(name)) is not None:
                row[name] = spell(value)
        # What the sink would refuse stays as it is, and so differs.
        self._policy.mend(self.replica, row, is_new=False)
        return row

    def _spelled(self, values: list[Any]) -> Spelled:
        text = orjson.dumps(values)
        digest = _digest(text)
        key = _digest(orjson.dumps([values[n] for n in self._key])) if self._key else digest
        return Spelled(key, digest, text)


def _images(names: Sequence[str], columns: Sequence[Sequence[Any]]) -> Batch:
    """From one flat list of labels and values, which is far quicker than a dict for each row.

    JSON holds no raw NUL or line end, so those can mark the commas that do not belong.
    """
    labels = [orjson.dumps(name) + b":\0" for name in names]
    labels[0] = b"\n{" + labels[0]
    cells: list[Any] = [cell for label in labels for cell in (orjson.Fragment(label), None)]
    cells *= len(columns[0])
    for place, values in enumerate(columns):
        cells[2 * place + 1 :: 2 * len(names)] = values
    text = orjson.dumps(cells)[2:-1].replace(b"\0,", b"").replace(b",\n", b"}\n")
    return (text + b"}").split(b"\n")


def _digest(text: bytes) -> bytes:
    return blake2b(text, digest_size=16).digest()
