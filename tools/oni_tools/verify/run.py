"""Chooses the tables, and compares them one after another."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from oni_producer.model.selection import table_matches
from oni_producer.outputs.kafka.checkpoint import Checkpoint as Published
from oni_producer.stages.transforms import TableTransform, Transforms
from oni_shared.config import Config
from oni_shared.errors import ConfigError
from oni_sinks.dialects.base import TableName
from oni_sinks.drivers import catalog, make_target
from oni_sinks.naming import Naming
from oni_sinks.writing.lifting import validate_lifted
from oni_tools.verify.changed import Changed
from oni_tools.verify.comparison import Comparer, Options
from oni_tools.verify.pairing import finds_by_key
from oni_tools.verify.pipeline import Pipeline, SinkRows
from oni_tools.verify.proofs import Proof, Proofs
from oni_tools.verify.repair import refuse_streamed_target
from oni_tools.verify.report import TableReport
from oni_tools.verify.sources import Source

log = logging.getLogger(__name__)

_UNPROVED = "it has not been found equal since it was last altered, or the sink was moved"


@dataclass
class Verification:
    pipeline: Pipeline
    options: Options
    tables: dict[TableName, TableTransform]

    def __post_init__(self) -> None:
        self._proofs = Proofs(self.pipeline)

    def proved(self, sinks: SinkRows) -> dict[TableName, Proof]:
        found = ((name, self._proofs.find(t, name, sinks)) for name, t in self.tables.items())
        return {name: proof for name, proof in found if proof}

    def reports(self, published: Published | None = None) -> Iterator[TableReport]:
        pipeline = self.pipeline
        comparer = Comparer(pipeline, self.options, catalog.foreign_keys(pipeline.target))
        start = pipeline.sink_rows()
        proved = self.proved(start) if self.options.since_last else {}
        with closing(Changed({self.tables[n].table: p for n, p in proved.items()})) as changed:
            changed.read(pipeline, published)
            for name, transform in self.tables.items():
                why = self._why_whole(transform, changed) if name in proved else _UNPROVED
                if why:
                    yield self._whole(comparer, name, why)
                    continue
                report = comparer.compare(transform, name, changed.keys(transform.table))
                if not report.is_whole:
                    report.source_rows = report.target_rows = changed.count(transform.table)
                if report.agrees:
                    self._proofs.note(transform, name, start, proved[name].rows)
                yield report

    def _why_whole(self, transform: TableTransform, changed: Changed) -> str | None:
        is_found = finds_by_key(transform) and not self.pipeline.source.is_export
        if changed.count(transform.table) and not is_found:
            return "its changed rows cannot be found in the source by their keys"
        return changed.why_whole.get(transform.table.full_name)

    def _whole(self, comparer: Comparer, name: TableName, why: str) -> TableReport:
        transform, start = self.tables[name], self.pipeline.sink_rows()
        report = comparer.compare(transform, name)
        if report.agrees:
            self._proofs.note(transform, name, start, report.source_rows)
        else:
            self._proofs.revoke(name)
        if self.options.since_last:
            report.notes.append(f"Read whole, as {why}.")
        return report


@contextmanager
def verification(
    config: Config, name: str, source: Source, options: Options
) -> Iterator[Verification]:
    transforms = Transforms(config.source.tables)
    transforms.check(source.tables)
    if options.repair and config.target.kafka is None:
        raise ConfigError("--repair must see what is on its way to the sink. Add target.kafka.")
    with closing(make_target(name, config)) as target:
        target.connect()
        naming = Naming(target.config.sink, target.dialect, catalog.default_schema(target))
        tables = [table for table in source.tables if naming.is_wanted(table.owner, table.name)]
        for pattern in options.tables or ["*"]:
            if not any(table_matches(pattern, table) for table in tables):
                raise ConfigError(
                    f"No table that this target takes matches {pattern!r}. "
                    "Check --table, source.tables and sink.tables."
                )
        chosen: dict[TableName, TableTransform] = {}
        for table in tables:
            if any(table_matches(pattern, table) for pattern in options.tables or ["*"]):
                own = naming.target_name(table.owner, table.name)
                if (other := chosen.setdefault(own, transforms.of(table)).source) != table:
                    raise ConfigError(
                        f"{other.full_name} and {table.full_name} would both land in {own}. "
                        "Part them with sink.schemas or sink.tables."
                    )
        with closing(
            Pipeline(target, config.sink.group_of(name), source, options.wait)
        ) as pipeline:
            if options.repair and source.is_export:
                refuse_streamed_target(pipeline, pipeline.sink_rows())
                target.rollback()
            yield Verification(pipeline, options, chosen)


def verify(config: Config, name: str, source: Source, options: Options) -> Iterator[TableReport]:
    with verification(config, name, source, options) as verifying:
        yield from verifying.reports()
        if options.repair:
            verifying.pipeline.target.rollback()
            for key in validate_lifted(verifying.pipeline.target):
                log.warning("Rows break the foreign key %s, so it stays NOT VALID.", key)
