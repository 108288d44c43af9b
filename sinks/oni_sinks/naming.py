"""`sink.tables`, `sink.schemas` and `sink.types`: which tables land where, and as what."""

from collections.abc import Collection, Iterator, Mapping

from oni_shared.config.model import SinkConfig
from oni_shared.schema import Table, matches_any
from oni_sinks.dialects.base import Dialect, TableName
from oni_sinks.dialects.limits import table_faults


def _spellings(*parts: str) -> list[str]:
    """With the owner, then without."""
    return [".".join(parts).lower(), ".".join(parts[1:]).lower()]


def _chosen(choices: Mapping[str, str], *parts: str) -> str | None:
    by_name = {name.lower(): choice for name, choice in choices.items()}
    return next((by_name[name] for name in _spellings(*parts) if name in by_name), None)


class Naming:
    def __init__(self, sink: SinkConfig, dialect: Dialect, default_schema: str = "") -> None:
        self._sink = sink
        self._dialect = dialect
        self._default_schema = default_schema

    def is_wanted(self, owner: str, table: str) -> bool:
        tables = self._sink.tables
        is_included = not tables.include or matches_any(tables.include, owner, table)
        return is_included and not matches_any(tables.exclude, owner, table)

    def target_name(self, owner: str, table: str) -> TableName:
        """A new name is `table` or `schema.table`."""
        schema = _chosen(self._sink.schemas, "", owner)
        if (renamed := _chosen(self._sink.tables.rename, owner, table)) is not None:
            own_schema, _, table = renamed.rpartition(".")
            schema = own_schema or schema
        fold = self._dialect.fold
        return TableName(fold(schema) if schema else self._default_schema, fold(table))

    def may_fill(self, name: TableName) -> bool:
        """False for a target table in which no source table can land, whatever its owner."""
        sink, table = self._sink, name.name.lower()
        if table in (new.rpartition(".")[2].lower() for new in sink.tables.rename.values()):
            return True
        schemas = {schema.lower() for schema in (self._default_schema, *sink.schemas.values())}
        return name.schema.lower() in schemas and not matches_any(sink.tables.exclude, "", table)

    def chosen_types(self, table: Table) -> dict[str, str]:
        """By column. They are the DBA's own SQL, and are used as written."""
        types = self._sink.types
        found = ((name, _chosen(types, table.owner, table.name, name)) for name in table.types)
        return {name: type_ for name, type_ in found if type_}

    def column_types(self, table: Table) -> dict[str, str]:
        """As the sink creates them."""
        return self._dialect.column_types(table) | self.chosen_types(table)

    def unmatched(self, tables: Collection[tuple[str, str]]) -> Iterator[str]:
        """The settings that concern none of these, each an owner and a name."""
        sink = self._sink
        known = {spelling for table in tables for spelling in _spellings(*table)}
        owners = {owner.lower() for owner, _ in tables}
        for entry in sink.types:
            if entry.lower().rpartition(".")[0] not in known:
                yield f"sink.types: {entry}"
        for entry in sink.tables.rename:
            if entry.lower() not in known:
                yield f"sink.tables.rename: {entry}"
        for entry in sink.schemas:
            if entry.lower() not in owners:
                yield f"sink.schemas: {entry}"
        for pattern in sink.tables.include:
            if not any(matches_any([pattern], *table) for table in tables):
                yield f"sink.tables.include: {pattern}"

    def unmatched_columns(self, table: Table) -> Iterator[str]:
        """A warning for each entry of `sink.types` that names this table but no column of it."""
        columns = {name.lower() for name in table.types}
        for entry in self._sink.types:
            name, _, column = entry.lower().rpartition(".")
            if name in _spellings(table.owner, table.name) and column not in columns:
                yield (
                    f"sink.types: {entry} matches no column of {table.full_name}. "
                    f"Choose from {', '.join(table.types)}."
                )

    def faults(self, table: Table) -> list[str]:
        """Why the target would refuse to create it."""
        name = self.target_name(table.owner, table.name)
        faults = table_faults(self._dialect, name, table, self.column_types(table))
        return [f"{table.full_name}: {fault}." for fault in faults]

    def create_table(self, table: Table) -> str:
        name = self.target_name(table.owner, table.name)
        return self._dialect.create_table(name, table, self.chosen_types(table))
