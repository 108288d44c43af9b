"""The hidden file in an archive folder that says what its tables looked like, and when."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import orjson

from oni_shared.errors import OniError, check_version
from oni_shared.schema import Table

VERSION = 1
HIDDEN_FOLDER = ".oni"
CSV_COLUMNS = (
    "txid", "worker_id", "user", "started", "committed", "begin_lsn", "commit_lsn",
    "lsn", "op", "owner", "table", "status", "sql",
)  # fmt: skip
# With no extension, so that a script's search for *.json passes it by.
_FILE = "schemas"


@dataclass(frozen=True)
class ArchivedTable:
    table: Table
    from_lsn: int
    """It holds for commits from this LSN on, until the table's next entry."""
    encoding: str
    """The Python codec of the SQL and CSV files."""


class ArchiveSchemas:
    def __init__(self) -> None:
        self.tables: dict[str, list[ArchivedTable]] = {}
        """Each table's entries, oldest first, by its full name."""

    @staticmethod
    def path(folder: Path) -> Path:
        return folder / HIDDEN_FOLDER / _FILE

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Empty for a folder that has none, such as the Ripper's."""
        schemas, path = cls(), cls.path(folder)
        if not path.exists():
            return schemas
        try:
            fields = orjson.loads(path.read_bytes())
            check_version(fields["version"], VERSION, f"{path} is")
            for entry in fields["tables"]:
                table = Table.from_json(entry["owner"], entry["name"], entry["schema"])
                schemas.note(ArchivedTable(table, int(entry["from_lsn"], 16), entry["encoding"]))
        except (ValueError, KeyError, TypeError):
            raise OniError(f"{path} is damaged. Restore it, or remove it.") from None
        return schemas

    def at(self, full_name: str, commit_lsn: int) -> ArchivedTable | None:
        entries = reversed(self.tables.get(full_name, ()))
        return next((entry for entry in entries if entry.from_lsn <= commit_lsn), None)

    def note(self, new: ArchivedTable) -> bool:
        """Whether it was news."""
        name = new.table.full_name
        known = self.at(name, new.from_lsn)
        if known and (known.table, known.encoding) == (new.table, new.encoding):
            return False
        others = (entry for entry in self.tables.get(name, ()) if entry.from_lsn != new.from_lsn)
        self.tables[name] = sorted([*others, new], key=lambda entry: entry.from_lsn)
        return True

    def to_bytes(self) -> bytes:
        tables = [
            {
                "owner": entry.table.owner,
                "name": entry.table.name,
                "from_lsn": f"{entry.from_lsn:x}",
                "encoding": entry.encoding,
                "schema": entry.table.to_json(),
            }
            for entries in self.tables.values()
            for entry in entries
        ]
        return orjson.dumps({"version": VERSION, "tables": tables}, option=orjson.OPT_INDENT_2)
