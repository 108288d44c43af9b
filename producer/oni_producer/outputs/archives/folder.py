"""An archive folder, where files wait out of sight until the state file accounts for them."""

from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from oni_producer.model.events import Completeness, Transaction
from oni_producer.outputs.archives.disk import lock, make_folder, replace_durably, sync
from oni_shared.archive_journal import Entry, Journal, entries_in, lines_of
from oni_shared.archive_schemas import HIDDEN_FOLDER, ArchivedTable, ArchiveSchemas
from oni_shared.failpoints import failpoint

# So that not even a recursive search for *.sql finds a waiting file.
_STAGED = ".part"
_ENTRIES = ".entries"


def file_stem(stamp: int, transaction: Transaction) -> str:
    status = transaction.status
    suffix = "" if status is Completeness.COMPLETE else f"_{status.name}"
    return f"{time_name(stamp)}_w0_tx_{transaction.txid}{suffix}"


def time_name(stamp: int) -> str:
    seconds, microseconds = divmod(stamp, 10**6)
    return f"{datetime.fromtimestamp(seconds, UTC):%Y%m%d_%H%M%S}_{microseconds:06}"


class ArchiveFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.staging = path / HIDDEN_FOLDER / "staging"
        self._schemas = ArchiveSchemas.read(path)
        self._has_new_schemas = False
        self.journal = Journal(path)
        make_folder(self.staging)
        make_folder(self.journal.path)
        self._lock = lock(path / HIDDEN_FOLDER / "lock", path)

    def staged(self, name: str) -> Path:
        return self.staging / (name + _STAGED)

    def note(self, table: ArchivedTable) -> None:
        self._has_new_schemas |= self._schemas.note(table)

    def prepare(self, entries: Sequence[Entry]) -> None:
        """Make durable all but the content of the staged files."""
        if entries:
            listed = self.staging / (entries[-1].name + _ENTRIES)
            listed.write_bytes(lines_of(entries))
            sync(listed)
        if self._has_new_schemas:
            replace_durably(ArchiveSchemas.path(self.path), self._schemas.to_bytes())
            self._has_new_schemas = False
        sync(self.staging)

    def settle(self, stamp: int) -> None:
        """Show the staged files up to a stamp, in order, and delete the later ones."""
        last = time_name(stamp)
        for staged in sorted(self.staging.glob(f"*{_STAGED}")):
            if staged.name[: len(last)] <= last:
                staged.rename(self.path / staged.stem)
                failpoint("archives.shown")
            else:
                staged.unlink()
        sync(self.path)
        # Only now, so that the journal never names a file that is yet to appear.
        for listed in sorted(self.staging.glob(f"*{_ENTRIES}")):
            if listed.name[: len(last)] <= last:
                entries = list(entries_in(listed.read_bytes().splitlines(), listed))
                sync(self.journal.append(entries))
                sync(self.journal.path)
            listed.unlink()
        sync(self.staging)

    def close(self) -> None:
        self._lock.close()


def settle_former(path: Path, stamp: int) -> None:
    """Finish with a folder that has left the configuration."""
    if (path / HIDDEN_FOLDER).is_dir():
        with closing(ArchiveFolder(path)) as folder:
            folder.settle(stamp)
