"""A source whose changes are transformed."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from oni_producer.model.events import Change, Progress, Transaction
from oni_producer.model.position import Position
from oni_producer.stages.transforms.plan import Transforms
from oni_shared.schema import Table

if TYPE_CHECKING:
    from oni_producer.model.source import Source


class TransformedSource:
    def __init__(self, source: "Source", transforms: Transforms) -> None:
        transforms.check(source.tables)
        self._source = source
        self._transforms = transforms
        self.database = source.database
        self.identity = source.identity
        self.encoding = source.encoding

    @property
    def tables(self) -> Sequence[Table]:
        return tuple(self._transforms.of(table).table for table in self._source.tables)

    def first_position(self, start_lsn: int) -> Position:
        return self._source.first_position(start_lsn)

    def read(self, position: Position) -> Generator[Transaction | Progress, None, None]:
        with closing(self._source.read(position)) as events:
            for event in events:
                if isinstance(event, Transaction):
                    yield replace(event, changes=partial(self._changes, event.changes))
                else:
                    yield event

    def close(self) -> None:
        self._source.close()

    def _changes(self, changes: Callable[[], Iterator[Change]]) -> Iterator[Change]:
        for change in changes():
            transform = self._transforms.of(change.table)
            if transform.table is transform.source:
                yield change
                continue
            before, after, lsn = change.before, change.after, change.lsn
            yield change._replace(
                table=transform.table,
                before=before and transform.row(before, lsn),
                after=after and transform.row(after, lsn),
            )
