"""The files in `source.control_dir`. Each names a table, and goes once it is done."""

import logging
from collections.abc import Collection
from pathlib import Path

from oni_shared.errors import OniError, file_errors

log = logging.getLogger(__name__)

SNAPSHOT, RELEASE, ACQUIRE = "snapshot_", "release_", "acquire_"


class Control:
    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._warned: set[tuple[Path, str]] = set()

    def files(self, prefix: str) -> list[Path]:
        return sorted(self.folder.glob(f"{prefix}*")) if self.folder else []

    def tables_of(self, path: Path, full_names: Collection[str]) -> list[str]:
        """The one table that a file names, or all for `snapshot_all`. Otherwise it warns."""
        verb, _, wanted = path.name.lower().partition("_")
        named = [name for name in full_names if f".{name.lower()}".endswith(f".{wanted}")]
        if len(named) == 1 or (not named and path.name.lower() == f"{SNAPSHOT}all"):
            return named or list(full_names)
        advice = f"Name it {verb}_{min(named)}" if named else "Check source.tables"
        self.ignore(path, f"it names {len(named) or 'no'} selected tables. {advice}")
        return []

    def ignore(self, path: Path, reason: str) -> None:
        if (path, reason) not in self._warned:
            self._warned.add((path, reason))
            log.warning("%s is ignored: %s.", path, reason)

    def done(self, path: Path) -> None:
        remedy = "Remove it, and let the producer write to source.control_dir."
        with file_errors(f"{path} is done, and cannot be removed", remedy, OniError):
            path.unlink(missing_ok=True)
