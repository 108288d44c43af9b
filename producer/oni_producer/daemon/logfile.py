"""The daemon's log file, which also takes whatever is written to standard output and error."""

import logging
import os
import syslog
from contextlib import suppress
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler

from oni_shared.config.model import LoggingConfig
from oni_shared.errors import file_errors
from oni_shared.log import FORMATTER

_PRIORITIES = {
    logging.DEBUG: syslog.LOG_DEBUG,
    logging.INFO: syslog.LOG_INFO,
    logging.WARNING: syslog.LOG_WARNING,
}


class LogFile(RotatingFileHandler):
    """With no file named, the messages go to the system's log."""

    def __init__(self, config: LoggingConfig) -> None:
        self._takes_streams = False
        path = config.logfile or os.devnull
        remedy = "Create its folder, or correct logging.logfile."
        with file_errors(f"The log file {path} cannot be opened", remedy):
            super().__init__(path, encoding="utf-8", errors="backslashreplace")
        self._has_file = config.logfile is not None
        syslog.openlog("oni-producer", syslog.LOG_PID, syslog.LOG_DAEMON)
        self.setFormatter(FORMATTER)
        self.set_limits(config)

    def emit(self, record: logging.LogRecord) -> None:
        if self._has_file:
            super().emit(record)
        else:
            text = self.format(record).encode(errors="backslashreplace").decode()
            syslog.syslog(_PRIORITIES.get(record.levelno, syslog.LOG_ERR), text.replace("\0", ""))

    def set_limits(self, config: LoggingConfig) -> None:
        self.maxBytes, self.backupCount = config.log_maxsize, config.log_keep

    def take_standard_streams(self) -> None:
        self._takes_streams = True
        self._point_streams_at(self.stream)

    def reopen(self) -> None:
        """For a file that another program has moved away."""
        with suppress(OSError):
            if previous := self.setStream(self._open()):
                previous.close()

    def doRollover(self) -> None:
        # A file that cannot be rotated grows, which is better than losing lines.
        with suppress(OSError):
            if self.backupCount:
                super().doRollover()
            elif self.stream:
                self.stream.truncate(0)

    def _open(self) -> TextIOWrapper:
        stream = super()._open()
        self._point_streams_at(stream)
        return stream

    def _point_streams_at(self, stream: TextIOWrapper | None) -> None:
        if self._takes_streams and stream:
            os.dup2(stream.fileno(), 1)
            os.dup2(stream.fileno(), 2)
