"""Turns a committed transaction's records into changes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from oni_producer.cdc.buffer import Entry
from oni_producer.cdc.framing import DELETE, INSERT, TRUNCATE, UPDAFT, UPDBEF, StreamError
from oni_producer.cdc.rows import DAMAGED_RECORD, RowDecoder
from oni_producer.cdc.tabschema import read_tabschema
from oni_producer.model.catalog import CatalogTable
from oni_producer.model.events import Change
from oni_shared.errors import DataError
from oni_shared.record import Op
from oni_shared.schema import Column, Table

# Once a row, even looking up an enum's member or calling a named tuple's constructor shows.
_INSERT, _UPDATE, _DELETE = Op.INSERT, Op.UPDATE, Op.DELETE
_new = tuple.__new__


class ChangeDecoder:
    """Numbers each layout that a TABSCHEMA announces, so a buffered record keeps its own."""

    def __init__(
        self, catalog: Sequence[CatalogTable], selected: Mapping[int, Table], encoding: str
    ) -> None:
        self._catalog = {table.id: table for table in catalog}
        self._selected = selected
        self._encoding = encoding
        self._decoders: list[RowDecoder] = []
        self._numbers: dict[tuple[int, tuple[Column, ...]], int] = {}
        self._current: dict[int, int] = {}

    def announce(self, table_id: int, tabschema: bytes) -> None:
        if self._is_selected(table_id):
            columns = read_tabschema(tabschema, self._catalog[table_id], self._selected[table_id])
            self._current[table_id] = self._number(table_id, columns)

    def layout(self, table_id: int, kind: int) -> int | None:
        """The number of the layout now in force; None for a table that is not selected."""
        number = self._current.get(table_id)
        if number is None and self._is_selected(table_id):
            table = self._selected[table_id]
            if kind == TRUNCATE:
                return self._number(table_id, ())
            raise StreamError(f"a row of {table.full_name} comes before the table's TABSCHEMA")
        return number

    def changes(self, entries: Iterable[Entry]) -> Iterator[Change]:
        records = iter(entries)
        for lsn, kind, number, record in records:
            decoder = self._decoders[number]
            table = decoder.table
            if kind == INSERT:
                yield _new(Change, (_INSERT, table, lsn, None, decoder.decode(record, lsn), None))
            elif kind == UPDBEF:
                after_lsn, kind, number, after_record = next(records, (lsn, kind, number, record))
                if kind != UPDAFT or self._decoders[number].table is not table:
                    raise _half_update(table, lsn, "an UPDBEF record has no UPDAFT")
                before = decoder.decode(record, lsn)
                after = self._decoders[number].decode(after_record, after_lsn)
                yield _new(Change, (_UPDATE, table, after_lsn, before, after, None))
            elif kind == DELETE:
                yield _new(Change, (_DELETE, table, lsn, decoder.decode(record, lsn), None, None))
            elif kind == TRUNCATE:
                yield Change(Op.TRUNCATE, table, lsn, None, None)
            else:
                raise _half_update(table, lsn, "an UPDAFT record has no UPDBEF")

    def _is_selected(self, table_id: int) -> bool:
        if table_id not in self._catalog:
            raise StreamError(f"the record names table id {table_id}, which is not in the catalog")
        return table_id in self._selected

    def _number(self, table_id: int, columns: tuple[Column, ...]) -> int:
        number = self._numbers.setdefault((table_id, columns), len(self._decoders))
        if number == len(self._decoders):
            self._decoders.append(RowDecoder(self._selected[table_id], columns, self._encoding))
        return number


def _half_update(table: Table, lsn: int, cause: str) -> DataError:
    return DataError(f"Table {table.full_name}, LSN {lsn:#x}: {cause}. {DAMAGED_RECORD}")
