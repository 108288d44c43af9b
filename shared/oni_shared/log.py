"""Logging for the commands: one line a message on standard error, with secrets masked."""

import json
import logging
import time
from datetime import UTC, datetime

_PACKAGES = ("oni_shared", "oni_producer", "oni_sinks", "oni_tools")
_SILENT = logging.CRITICAL + 1
_CHANNEL_LEVEL = 5
_secrets: set[str] = set()


def hide(secret: str) -> None:
    """Mask this text wherever a driver's message repeats it."""
    if secret:
        _secrets.add(secret)


def masked(text: str) -> str:
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


class _Formatter(logging.Formatter):
    is_json = False

    def format(self, record: logging.LogRecord) -> str:
        record.tag = tag = getattr(record, "tag", record.levelname)
        text = super().format(record)
        if not self.is_json:
            return masked(text)
        moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message = masked(text.partition("] ")[2])
        return json.dumps({"time": moment, "level": tag, "logger": record.name, "message": message})


FORMATTER = _Formatter("%(asctime)s [%(tag)s] %(message)s", "%Y-%m-%d %H:%M:%S")


class Channel:
    """Lines with a tag of their own. They may hold row data, so the DEBUG level leaves them off."""

    def __init__(self, tag: str) -> None:
        self._logger = logging.getLogger(f"oni_shared.channel.{tag}")
        self._extra = {"tag": tag}

    @property
    def is_on(self) -> bool:
        return self._logger.level == _CHANNEL_LEVEL

    def switch(self, on: bool) -> None:
        self._logger.setLevel(_CHANNEL_LEVEL if on else logging.NOTSET)

    def log(self, message: str, *values: object) -> None:
        if self.is_on:
            self._logger.log(_CHANNEL_LEVEL, message, *values, extra=self._extra)


class Throttle:
    """Lets a recurring message through at once, and then every so many seconds."""

    def __init__(self, seconds: float = 30) -> None:
        self._seconds = seconds
        self._passed: float | None = None

    def lets_pass(self) -> bool:
        now = time.monotonic()
        if self._passed is not None and now - self._passed < self._seconds:
            return False
        self._passed = now
        return True

    def reset(self) -> bool:
        """The trouble is over. Says whether a message had told of it."""
        passed, self._passed = self._passed, None
        return passed is not None


def configure_logging(verbose: bool = False) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(FORMATTER)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    set_verbose(verbose)


def set_verbose(verbose: bool) -> None:
    for package in _PACKAGES:
        logging.getLogger(package).setLevel(logging.DEBUG if verbose else logging.INFO)
    # Our own messages report what these clients' failures come to.
    for client in ("librdkafka", "psycopg"):
        logging.getLogger(client).setLevel(logging.INFO if verbose else _SILENT)
