"""The names of targets and dialects. Apart from the configuration, which would slow --help."""

from importlib.metadata import entry_points
from typing import Literal, get_args

ArchiveMode = Literal["file", "json", "csv"]
_Engine = Literal["postgres", "mysql", "mariadb", "db2", "oracle"]
TargetName = Literal[_Engine, "odbc", "informix", "sqlite"]
DialectName = Literal[_Engine, "mssql", "informix", "ingres", "sqlite"]
ARCHIVE_MODES, OWN_TARGETS, DIALECT_NAMES = map(get_args, (ArchiveMode, TargetName, DialectName))
DEBEZIUM = "debezium"
_TAKEN = (*OWN_TARGETS, *ARCHIVE_MODES, DEBEZIUM, "kafka", "mode", "sql_dialect", "tls")
ADDED_TARGETS = {e.name: e for e in entry_points(group="oni.targets") if e.name not in _TAKEN}
"""Those of other packages."""
TARGET_NAMES: tuple[str, ...] = (*OWN_TARGETS, *ADDED_TARGETS)
"""The databases."""
SINK_NAMES = (*TARGET_NAMES, DEBEZIUM)


def target_sections(but: str | None = None) -> tuple[tuple[str, ...], ...]:
    return tuple(("target", name) for name in SINK_NAMES if name != but)
