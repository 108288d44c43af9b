"""Compares one table, and reads again the rows that were on their way."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass

from oni_producer.load.rows import NotNowError
from oni_producer.stages.transforms import TableTransform
from oni_shared.core.image import Row
from oni_shared.errors import OniError
from oni_sinks.dialects.base import TableName
from oni_sinks.dialects.layout import ForeignKeys
from oni_sinks.drivers import catalog
from oni_sinks.drivers.base import DataFaultError
from oni_tools.verify.pairing import Pairing, column_faults
from oni_tools.verify.piles import Pile, unmatched
from oni_tools.verify.pipeline import Pipeline, SinkRows, UnsettledError
from oni_tools.verify.repair import Repairer
from oni_tools.verify.report import TableReport
from oni_tools.verify.sources import ServerRows, patiently
from oni_tools.verify.spill import Spill

READINGS = 5
_KEYS_A_QUERY = 100


@dataclass(frozen=True)
class Options:
    tables: Sequence[str] = ()
    repair: bool = False
    limit: int = 20
    wait: float = 60
    since_last: bool = False


@dataclass(frozen=True)
class Comparer:
    pipeline: Pipeline
    options: Options
    foreign_keys: ForeignKeys

    def compare(
        self, transform: TableTransform, name: TableName, keys: Iterable[Row] | None = None
    ) -> TableReport:
        """Only the rows that have these keys, if any are given."""
        target, report = self.pipeline.target, TableReport(transform.table.full_name, str(name))
        layout = catalog.describe(target, name, self.foreign_keys)
        target.rollback()
        if layout is None:
            report.faults = ["the table is missing"]
        elif faults := column_faults(target, transform.table, layout):
            report.faults = faults
        else:
            try:
                with closing(Spill()) as spill:
                    pairing = Pairing(target, transform, layout)
                    if keys is not None:
                        spill.want((pairing.identity_of(key), key) for key in keys)
                    _Comparison(
                        self.pipeline, self.options, pairing, spill, report, keys is None
                    ).run()
            except NotNowError as error:
                target.rollback()
                report.faults = [f"the source cannot be read, as {error}. Raise --wait"]
            except (sqlite3.OperationalError, OSError) as error:
                raise OniError(
                    f"Cannot keep the rows of {report.table} in a temporary file: {error}. "
                    "Set SQLITE_TMPDIR to a folder with more room."
                ) from None
        return report


@dataclass
class _Comparison:
    pipeline: Pipeline
    options: Options
    pairing: Pairing
    spill: Spill
    report: TableReport
    all_move: bool

    def run(self) -> None:
        for reading in range(1, READINGS + 1):
            start = self.pipeline.sink_rows()
            if not patiently(self.options.wait, self._read):
                return
            try:
                mark = self._settle(start)
                if not (self.spill.want_moving() or self.all_move):
                    self._record(with_moving=False)
                    return
                if reading == READINGS:
                    raise UnsettledError(f"These rows changed during each of {READINGS} readings.")
                self.pipeline.wait_for_sink(mark)
            except UnsettledError as error:
                self.pipeline.target.rollback()
                self.report.notes.append(str(error))
                self._record(with_moving=True)
                return
            self._record(with_moving=False)

    def _read(self) -> int:
        """Reads both sides, or the rows of both that moved. Returns the number of suspects."""
        pairing, spill, report = self.pairing, self.spill, self.report
        source, rows = self.pipeline.source, pairing.target_rows
        spill.forget_added()
        if self.all_move:
            # What was found before the table was emptied says nothing of it now.
            report.counts, report.rows = Counter(), []
        if self.all_move or (spill.wants_any() and (source.is_export or not pairing.finds_by_key)):
            self._read_whole()
        elif not source.is_export:
            for keys in spill.wanted_keys(min(rows.batch, _KEYS_A_QUERY)):
                self._read_by(source, keys)
        self.pipeline.target.rollback()
        return spill.match(only_wanted=not self.all_move)

    def _read_whole(self) -> None:
        pairing, spill, report = self.pairing, self.spill, self.report
        with closing(Pile()) as source, closing(Pile()) as target:
            source.fill(pairing.source_batches(self.pipeline.source.scan(pairing.source)))
            target.fill(pairing.target_batches())
            report.source_rows, report.target_rows, report.is_whole = source.rows, target.rows, True
            odd: Iterable[tuple[Iterable[bytes], Iterable[bytes]]] = unmatched(source, target)
            if pairing.may_repeat_keys and any(odd):
                # A row that has its match may share its key with one that has none.
                odd = [(source, target)]
            for of_source, of_target in odd:
                spill.add_source(pairing.of_texts(of_source, is_source=True))
                spill.add_target(pairing.of_texts(of_target, is_source=False))

    def _read_by(self, source: ServerRows, keys: list[Row]) -> None:
        pairing, spill = self.pairing, self.spill
        # A collation may also find rows whose keys are only alike.
        asked = set(map(pairing.identity_of, keys))
        images = source.by_keys(pairing.source, pairing.source_keys(keys))
        spill.add_source(row for row in pairing.of_source(images) if row.identity in asked)
        storable = list(filter(self._is_storable, map(pairing.as_stored, keys)))
        found = pairing.of_target(pairing.target_rows.by_keys(storable))
        spill.add_target(row for row in found if row.identity in asked)
        self.pipeline.target.rollback()

    def _is_storable(self, key: Row) -> bool:
        try:
            self.pairing.target_rows.finding(key)
        except DataFaultError:
            return False
        return True

    def _settle(self, start: SinkRows) -> int:
        """Parts real differences from moving rows. Returns the mark that ends those moves."""
        self.all_move = True
        with self.pipeline.window(start, self.pairing, self.spill) as window:
            if self.options.repair:
                Repairer(self.pipeline, self.pairing, self.spill).repair(window)
            self.all_move = window is not None and window.moves_all
            return window.latest_mark() if window else 0

    def _record(self, with_moving: bool) -> None:
        for suspect in self.spill.suspects():
            is_moving = (suspect.is_moving or self.all_move) and not suspect.is_repaired
            if with_moving or not is_moving:
                self.report.add(self.pairing, suspect, is_moving, self.options.limit)
