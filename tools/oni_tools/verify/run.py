"""Chooses the tables, and compares them one after another."""

from collections.abc import Iterator
from contextlib import closing

from oni_producer.model.selection import table_matches
from oni_producer.stages.transforms import Transforms
from oni_shared.config import Config
from oni_shared.errors import ConfigError
from oni_sinks.drivers import catalog, make_target
from oni_sinks.naming import Naming
from oni_tools.verify.comparison import Comparer, Options
from oni_tools.verify.pipeline import Pipeline
from oni_tools.verify.repair import refuse_streamed_target
from oni_tools.verify.report import TableReport
from oni_tools.verify.sources import Source


def verify(config: Config, name: str, source: Source, options: Options) -> Iterator[TableReport]:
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
        group = config.sink.group_of(name)
        with closing(Pipeline(target, group, source, options.wait)) as pipeline:
            if options.repair and source.is_export:
                refuse_streamed_target(pipeline, pipeline.sink_rows())
                target.rollback()
            comparer = Comparer(pipeline, options, catalog.foreign_keys(target))
            for table in tables:
                if any(table_matches(pattern, table) for pattern in options.tables or ["*"]):
                    target_name = naming.target_name(table.owner, table.name)
                    yield comparer.compare(transforms.of(table), target_name)
