"""`oni ddl`: a target's schema, as the sink would create it."""

import logging
from collections.abc import Iterator, Sequence

from oni_shared.config.model import SinkConfig
from oni_shared.errors import ConfigError
from oni_sinks.dialects.base import Dialect, TableName
from oni_sinks.naming import Naming
from oni_tools.ddl_post_load import PostLoad, remark
from oni_tools.ddl_sources import SourceTable

log = logging.getLogger(__name__)

_IGNORES_CASE = ("sqlite", "mssql")


def script(
    sources: Sequence[SourceTable], sink: SinkConfig, dialect: Dialect, post_load: bool
) -> str:
    """Whole or not at all, so that an error leaves no half of a schema in a pipe."""
    naming = Naming(sink, dialect)
    placed = _place(sources, naming, dialect)
    tables = [source.table for source in placed.values()]
    for setting in naming.unmatched([(table.owner, table.name) for table in tables]):
        log.warning("%s matches none of the tables.", setting)
    for warning in (each for table in tables for each in naming.unmatched_columns(table)):
        log.warning("%s", warning)
    if post_load:
        return "\n".join(PostLoad(placed, naming, dialect).lines())
    return "\n\n".join(_tables(placed, naming))


def _place(
    sources: Sequence[SourceTable], naming: Naming, dialect: Dialect
) -> dict[TableName, SourceTable]:
    placed, taken = {}, dict[str, str]()
    for source in sources:
        table = source.table
        if not naming.is_wanted(table.owner, table.name):
            continue
        name = naming.target_name(table.owner, table.name)
        spelling = dialect.qualify(name)
        identity = spelling.lower() if dialect.name in _IGNORES_CASE else spelling
        if identity in taken:
            raise ConfigError(
                f"{taken[identity]} and {table.full_name} would both land on {spelling}. Part them "
                "with sink.schemas or sink.tables.rename, or omit one with sink.tables.exclude."
            )
        taken[identity], placed[name] = table.full_name, source
    if not placed:
        raise ConfigError("sink.tables selects none of the tables. Correct its patterns.")
    return placed


def _tables(placed: dict[TableName, SourceTable], naming: Naming) -> Iterator[str]:
    for source in placed.values():
        lines = [remark(note) for note in source.notes]
        if source.table.columns:
            lines.append(naming.create_table(source.table) + ";")
        yield "\n".join(lines)
