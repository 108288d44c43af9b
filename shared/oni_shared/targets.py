"""The names of targets and dialects. Apart from the configuration, which would slow --help."""

from typing import Literal, get_args

ArchiveMode = Literal["file", "json", "csv"]
_Engine = Literal["postgres", "mysql", "mariadb", "db2", "oracle"]
TargetName = Literal[_Engine, "odbc", "informix", "sqlite"]
DialectName = Literal[_Engine, "mssql", "informix", "ingres", "sqlite"]
ARCHIVE_MODES, TARGET_NAMES, DIALECT_NAMES = map(get_args, (ArchiveMode, TargetName, DialectName))


def target_sections(but: str | None = None) -> tuple[tuple[str, ...], ...]:
    return tuple(("target", name) for name in TARGET_NAMES if name != but)
