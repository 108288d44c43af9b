"""Turns a committed transaction's records into changes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from oni_producer.cdc.buffer import Entry
from oni_producer.cdc.tabschema import read_tabschema
from oni_producer.model.catalog import CatalogTable
from oni_shared.changes import Change
from oni_shared.core.framing import DELETE, INSERT, TRUNCATE, UPDAFT, UPDBEF, StreamError
from oni_shared.core.rows import DAMAGED_RECORD, RowDecoder
from oni_shared.errors import TableError
from oni_shared.record import Op
from oni_shared.schema import Column, Table
from oni_shared.types import LARGE_OBJECTS

_INSERT, _UPDATE, _DELETE, _new = Op.INSERT, Op.UPDATE, Op.DELETE, tuple.__new__


class ChangeDecoder:
    """Numbers each layout that a TABSCHEMA announces, so a buffered record keeps its own."""

    def __init__(
        self,
        catalog: Sequence[CatalogTable],
        selected: Mapping[int, Table],
        encoding: str,
        errors: str = "strict",
    ) -> None:
        self._catalog = {table.id: table for table in catalog}
        self._selected = selected
        self._encoding, self._errors = encoding, errors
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
                return self._number(
                    table_id, tuple([c for c in table.columns if c.type.kind not in LARGE_OBJECTS])
                )
            raise StreamError(f"a row of {table.full_name} comes before the table's TABSCHEMA")
        return number

    def changes(self, entries: Iterable[Entry]) -> Iterator[Change]:
        records = iter(entries)
        for lsn, kind, number, record in records:
            decoder = self._decoder(number)
            table, before, after = decoder.table, None, None
            if kind == INSERT:
                op, after = _INSERT, decoder.decode(record, lsn)
            elif kind == UPDBEF:
                after_lsn, kind, number, after_record = next(records, (lsn, kind, number, record))
                if kind != UPDAFT or self._decoder(number).table is not table:
                    raise _half_update(table, lsn, "an UPDBEF record has no UPDAFT")
                op, before = _UPDATE, decoder.decode(record, lsn)
                lsn, after = after_lsn, self._decoder(number).decode(after_record, after_lsn)
            elif kind == DELETE:
                op, before = _DELETE, decoder.decode(record, lsn)
            elif kind == TRUNCATE:
                op = Op.TRUNCATE
            else:
                raise _half_update(table, lsn, "an UPDAFT record has no UPDBEF")
            yield _new(Change, (op, table, lsn, before, after, None))

    def _decoder(self, number: int) -> RowDecoder:
        return self._decoders[number]

    def _is_selected(self, table_id: int) -> bool:
        if table_id not in self._catalog:
            raise StreamError(f"the record names table id {table_id}, which is not in the catalog")
        return table_id in self._selected

    def _number(self, table_id: int, columns: tuple[Column, ...]) -> int:
        number = self._numbers.setdefault((table_id, columns), len(self._decoders))
        if number == len(self._decoders):
            table = self._selected[table_id]
            self._decoders.append(RowDecoder(table, columns, self._encoding, self._errors))
        return number


def _half_update(table: Table, lsn: int, cause: str) -> TableError:
    return TableError(
        table.full_name,
        f"Table {table.full_name}, LSN {lsn:#x}: {cause}. {DAMAGED_RECORD} If the table is "
        "fragmented, the server may lack the fix for IBM's APAR IT07378.",
    )
