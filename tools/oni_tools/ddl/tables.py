"""The selected tables, as the producer's filters and transforms leave them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from oni_producer.model.selection import select_tables
from oni_producer.stages.transforms import TableTransform, Transforms
from oni_shared.config.source import SourceConfig
from oni_shared.schema import Key, Table
from oni_shared.sql.ddl_model import Reference, TableDefinition
from oni_shared.types import LARGE_OBJECTS, SERIALS
from oni_tools.ddl.inventory import Inventory


class Counter(NamedTuple):
    start: int
    is_current: bool
    """The source would give this value next. Otherwise loaded rows may lie above it."""


@dataclass
class SourceTable:
    definition: TableDefinition
    """In the source's names."""
    transform: TableTransform
    notes: list[str] = field(default_factory=list)
    """On the columns that are left out."""

    @property
    def table(self) -> Table:
        return self.transform.table

    def has(self, columns: Key) -> bool:
        return self.transform.source.types.keys() >= set(columns)

    def treatment(self, columns: Key) -> list[list[object]]:
        rules = self.transform.rules
        return [[(r.op, r.key, r.to, r.when) for r in rules.get(name, ())] for name in columns]

    def counters(self, inventory: Inventory) -> Iterator[tuple[str, Counter]]:
        """By the column's name on the target."""
        header = inventory.partitions.get(self.definition.reference)
        for column in self.definition.columns:
            type_ = self.transform.source.types.get(column.name)
            if type_ and type_.kind in SERIALS and column.name not in self.transform.rules:
                following = header.counters.get(type_.kind) if header else None
                start = max(following or column.serial_start or 1, 1)
                yield self.transform.renamed((column.name,))[0], Counter(start, bool(following))


def selected_tables(inventory: Inventory, source: SourceConfig) -> list[SourceTable]:
    definitions = {each.reference: each for each in inventory.schema.definitions if each.columns}
    transforms = Transforms(source.tables)
    if inventory.origin == "files" and not source.tables:
        return [
            SourceTable(d, transforms.of(carried(d)), _left_out(d)) for d in definitions.values()
        ]
    is_live = inventory.origin != "capture"
    tables = select_tables(inventory.catalog, source.tables, is_live, inventory.in_files).values()
    return [SourceTable(definitions[Reference(t.owner, t.name)], transforms.of(t)) for t in tables]


def carried(definition: TableDefinition) -> Table:
    """A large object is read by key, and absent once its row has gone, so it must allow NULL."""
    table = definition.table
    columns = (
        replace(c, nullable=c.nullable or c.type.kind in LARGE_OBJECTS) for c in table.columns
    )
    return replace(table, columns=tuple(columns))


def _left_out(definition: TableDefinition) -> list[str]:
    return [
        f"{definition.reference}.{column.name} is left out: oni cannot carry {column.type_text}."
        for column in definition.columns
        if column.type is None
    ]
