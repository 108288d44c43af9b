"""The file that names the running daemon. Its lock lasts exactly as long as the process."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from oni_shared.errors import ConfigError, OniError, file_errors

_MOST_BYTES = 32


class PidFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        remedy = "Set logging.pidfile to a plain file in a folder that this user can write to."
        with file_errors(f"The pid file {path} cannot be written", remedy):
            # The default lies in /tmp, where anyone could have left a link.
            self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o644)
            try:
                self._claim()
            except BaseException:
                os.close(self._file)
                raise

    def close(self) -> None:
        with suppress(OSError):
            if self._is_in_place():
                self._path.unlink()
            os.close(self._file)

    def _claim(self) -> None:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_free = self._is_in_place()
        except (BlockingIOError, FileNotFoundError):
            is_free = False
        text = os.read(self._file, _MOST_BYTES).strip()
        if text and not text.isdigit():
            raise ConfigError(
                f"{self._path} holds something other than a process id. "
                "Remove it, or correct logging.pidfile."
            )
        if not is_free or (text and _is_alive(int(text))):
            raise OniError(
                f"{self._path} names process {text.decode() or '?'}, which is running. Stop it, or "
                "give this producer its own logging.pidfile. If that process is neither a producer "
                "nor the Ripper, remove the file."
            )
        os.ftruncate(self._file, 0)
        os.pwrite(self._file, b"%d\n" % os.getpid(), 0)

    def _is_in_place(self) -> bool:
        return os.path.samestat(os.fstat(self._file), self._path.stat())


def _is_alive(pid: int) -> bool:
    """For the Ripper, which takes no lock. A process that has ended has no command line."""
    try:
        return pid not in (os.getpid(), os.getppid()) and bool(
            Path(f"/proc/{pid}/cmdline").read_bytes()
        )
    except OSError:
        return False
