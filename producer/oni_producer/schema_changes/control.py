"""`release_<table>` and `acquire_<table>` files in `source.control_dir`. Each goes once done."""

import logging
from collections.abc import Iterable
from pathlib import Path

from oni_shared.errors import OniError

log = logging.getLogger(__name__)

RELEASE, ACQUIRE = "release_", "acquire_"


class Control:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._warned: set[Path] = set()

    def files(self, prefix: str) -> list[Path]:
        return sorted(self._folder.glob(f"{prefix}*")) if self._folder else []

    def find(self, prefix: str, paths: list[Path], full_names: Iterable[str]) -> dict[Path, str]:
        """The table that each file names. A file that names no one table stays, with a warning."""
        found = {}
        names = set(full_names) if paths else set()
        for path in paths:
            wanted = path.name.removeprefix(prefix).lower()
            named = [n for n in names if wanted in (n.lower(), n.lower().partition(".")[2])]
            if len(named) == 1:
                found[path] = named[0]
            else:
                advice = f"Name it {prefix}{min(named)}" if named else "Check source.tables"
                self._warn(path, f"it names {len(named) or 'no'} selected tables. {advice}")
        return found

    def ignore(self, prefix: str, reason: str) -> None:
        for path in self.files(prefix):
            self._warn(path, reason)

    def _warn(self, path: Path, reason: str) -> None:
        if path not in self._warned:
            self._warned.add(path)
            log.warning("%s is ignored: %s.", path, reason)

    def done(self, path: Path) -> None:
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise OniError(
                f"{path} is done, and cannot be removed: {error.strerror}. "
                "Remove it, and let the producer write to source.control_dir."
            ) from None
