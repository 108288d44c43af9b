"""`source.schema_archive_dir`: a table's DDL over time, and the ALTER statements in it."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path

from oni_producer.model.catalog import CatalogTable
from oni_producer.model.shapes import Lineage, Shape
from oni_shared.errors import OniError, file_errors
from oni_shared.schema_change import Rename
from oni_shared.sql.ddl import Schema, read_ddl
from oni_shared.sql.ddl_changes import AddColumn, ColumnChange
from oni_shared.sql.ddl_model import ColumnDefinition, TableDefinition
from oni_shared.sql.ddl_schema import DefinitionError
from oni_shared.sql.tokens import SqlError, TokenKind, tokenize
from oni_shared.text_files import as_text, has_bad_bytes

log = logging.getLogger(__name__)

_FILE = re.compile(r"(.+?)(?:\.(\d{8}t\d{6}z))?\.sql")
_NOT_NAMES = (TokenKind.STRING, TokenKind.COMMENT)


class SchemaArchive:
    def __init__(self, folder: Path | None, database: str) -> None:
        self._folder = folder
        self._database = database

    def place(self, table: CatalogTable) -> str:
        """Where a person would write the table's statements."""
        name = f"{self._database}_{table.name}.sql"
        if self._folder is None:
            return f"{name}, in a folder that you name in source.schema_archive_dir"
        return str(self._folder / name)

    def compare(self, tables: Sequence[CatalogTable]) -> None:
        """Warns of each table that is not as its archived CREATE TABLE says."""
        files = self._files()
        for table in tables:
            for path in files.get(self._stem(table), [])[:1]:
                try:
                    defined = [d for d in self._read(path).definitions if d.name == table.name]
                except OniError as error:
                    log.warning("[ARCHIVE-CMP] %s", error)
                    continue
                if defined and (difference := _difference(defined[0].columns, table)):
                    log.warning(
                        "[ARCHIVE-CMP] %s differs from %s in %s. The catalog counts.",
                        *(table.full_name, path, difference),
                    )
                elif defined:
                    log.info("[ARCHIVE-CMP] %s is as in %s.", table.full_name, path)

    def lineage(self, old: Shape, table: CatalogTable) -> Lineage | None:
        """By the longest run of a file's last statements that leads from `old` to the table."""
        for path in self._files().get(self._stem(table), ()):
            statements = [
                [change for change in changes if isinstance(change, ColumnChange)]
                for (owner, name), changes in self._read(path).alterations
                if name == table.name and owner in (None, table.owner)
            ]
            for start in range(len(statements)):
                with suppress(DefinitionError):
                    changes = [change for each in statements[start:] for change in each]
                    if (lineage := _followed(old, changes, table)) is not None:
                        log.info("%s was altered as %s says.", table.full_name, path)
                        return lineage
            if statements and tuple(old) != table.columns:
                log.warning(
                    "The statements in %s do not lead to the present columns of %s, and are "
                    "passed over.",
                    *(path, table.full_name),
                )
        return None

    def _stem(self, table: CatalogTable) -> str:
        return f"{self._database}_{table.name}".lower()

    def _files(self) -> dict[str, list[Path]]:
        """For each table, the latest version that has begun, then the file with no time."""
        what = f"source.schema_archive_dir: {self._folder} cannot be read"
        with file_errors(what, "Create the folder, or remove the key."):
            paths = sorted(self._folder.iterdir()) if self._folder else []
        now = f"{datetime.now(UTC):%Y%m%dt%H%M%Sz}"
        named = [(found, p) for p in paths if (found := _FILE.fullmatch(p.name.lower()))]
        named.sort(key=lambda each: each[0][2] or "")
        files = {found[1]: [path] for found, path in named if found[2] and found[2] <= now}
        for found, path in named:
            if not found[2]:
                files.setdefault(found[1], []).append(path)
        return files

    def _read(self, path: Path) -> Schema:
        with file_errors(f"{path} cannot be read", "Correct its permissions.", OniError):
            text = as_text(BytesIO(path.read_bytes())).read()
        # Only names are taken from the file, so its strings and comments may be in any code set.
        with suppress(SqlError):
            for token in tokenize(text):
                if has_bad_bytes(token.text) and token.kind not in _NOT_NAMES:
                    raise OniError(f"{path}, line {token.line}: a name is not UTF-8. Save it so.")
        return read_ddl(text, str(path))


def _followed(old: Shape, changes: Sequence[ColumnChange], table: CatalogTable) -> Lineage | None:
    definition = TableDefinition("", table.name, [ColumnDefinition(c.name, c.type) for c in old])
    lineage: Lineage = {column.name: column.name for column in old}
    for change in changes:
        Schema().apply(definition, change)
        if isinstance(change, AddColumn):
            lineage[change.column.name] = None
        elif isinstance(change, Rename):
            lineage[change.new_name] = lineage.pop(change.name)
    # Types are the catalog's to tell.
    names = [column.name for column in table.columns]
    fits = [column.name for column in definition.columns] == names
    return {name: lineage[name] for name in names} if fits else None


def _difference(archived: Sequence[ColumnDefinition], table: CatalogTable) -> str | None:
    """In three steps: the count, the names, the types."""
    if len(archived) != len(table.columns):
        return f"its number of columns: {len(table.columns)}, not {len(archived)}"
    pairs = list(zip(archived, table.columns, strict=True))
    for theirs, ours in pairs:
        if theirs.name != ours.name:
            return f"a column's name: {ours.name}, not {theirs.name}"
    for theirs, ours in pairs:
        if theirs.type != ColumnDefinition(ours.name, ours.type).type:
            return f"the type of {ours.name}: {ours.type}, not {theirs.type_text}"
    return None
