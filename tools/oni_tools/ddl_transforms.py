"""Gives `oni ddl` the tables as the producer's transforms leave them."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

from oni_producer.stages.transforms import TableTransform, Transforms
from oni_shared.config.source import SourceConfig
from oni_shared.schema import Key
from oni_shared.sql.ddl_model import ForeignKey, Reference
from oni_tools.ddl_sources import SourceTable

log = logging.getLogger(__name__)


def transformed(sources: Sequence[SourceTable], config: SourceConfig) -> list[SourceTable]:
    transforms = Transforms(config.tables)
    known = {Reference(s.table.owner, s.table.name): transforms.of(s.table) for s in sources}
    return [_table(source, transforms.of(source.table), known) for source in sources]


def _table(
    source: SourceTable, transform: TableTransform, known: dict[Reference, TableTransform]
) -> SourceTable:
    renamed = transform.renamed
    return replace(
        source,
        table=transform.table,
        indexes=[
            replace(index, columns=renamed(index.columns), descending=renamed(index.descending))
            for index in source.indexes
        ],
        foreign_keys=list(_foreign_keys(source, transform, known)),
        counters={
            renamed((name,))[0]: counter
            for name, counter in source.counters.items()
            if name not in transform.rules
        },
    )


def _foreign_keys(
    source: SourceTable, child: TableTransform, known: dict[Reference, TableTransform]
) -> Iterator[ForeignKey]:
    for key in source.foreign_keys:
        parent = known.get(key.parent)
        if parent is None or not key.parent_columns:
            yield replace(key, columns=child.renamed(key.columns))
        elif _treatment(child, key.columns) == _treatment(parent, key.parent_columns):
            parent_columns = parent.renamed(key.parent_columns)
            yield replace(key, columns=child.renamed(key.columns), parent_columns=parent_columns)
        else:
            log.warning(
                "%s: no foreign key from (%s) to %s, because its two ends are transformed "
                "differently.",
                source.table.full_name,
                ", ".join(key.columns),
                key.parent,
            )


def _treatment(transform: TableTransform, columns: Key) -> list[list[object]]:
    return [
        [(rule.op, rule.key, rule.to, rule.when) for rule in transform.rules.get(name, ())]
        for name in columns
    ]
