"""A CDC session: its pace, its tables and its reads."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Self

from oni_producer.informix.api import CdcApi, CdcError
from oni_producer.model.catalog import CatalogTable
from oni_shared.config.model import ThreadingConfig
from oni_shared.core.sqltext import identifier
from oni_shared.informix.errors import ConnectionLostError, InformixError, TransientError

_READ_BYTES = 2**18
_MOST_RECORDS, _MOST_RECORDS_ANYWHERE = 256, 100
_TOO_MANY_RECORDS = -83724
_RENEWED_WAIT_SECONDS = 5


class ReadFailedError(TransientError):
    """The session is dead, though its connection is not."""


class StalledError(TransientError):
    """The session answers, but does not show what has been committed."""


@dataclass(frozen=True)
class Pace:
    """How a read waits.

    A server may hold a read until it has `max_records`, so only a limit of 1 is prompt while the
    server does the waiting, and that is slow in a backlog. A read that does not wait is both.
    """

    wait_seconds: int = 0
    max_records: int = _MOST_RECORDS

    @classmethod
    def of(cls, threading: ThreadingConfig) -> Self:
        if "cdc_timeout" not in threading.model_fields_set:
            return cls(0, threading.max_recs_per_read or _MOST_RECORDS)
        # An endless wait is renewed: only TIMEOUT records tell a quiet server from a dead one.
        return cls(threading.cdc_timeout or _RENEWED_WAIT_SECONDS, threading.max_recs_per_read or 1)

    @property
    def longest_read(self) -> int:
        return self.wait_seconds * self.max_records


class Session:
    def __init__(self, api: CdcApi, pace: Pace) -> None:
        self._api = api
        open_ = partial(api.call, "cdc_opensess", api.server_name(), 0, pace.wait_seconds)
        try:
            self.number = open_(pace.max_records, 1, 1)
        except CdcError as error:
            if error.code != _TOO_MANY_RECORDS or pace.max_records <= _MOST_RECORDS_ANYWHERE:
                raise
            self.number = open_(_MOST_RECORDS_ANYWHERE, 1, 1)
        self._reader = api.connection.reader_of(self.number, _READ_BYTES)

    def activate(self, columns: Mapping[CatalogTable, Sequence[str]], lsn: int) -> None:
        """Capture these columns from a position on. Position 0 is now."""
        api = self._api
        for table, names in columns.items():
            listed = ",".join(map(identifier, names))
            arguments = (self.number, 0, api.qualified(table), listed, table.id)
            api.call("cdc_startcapture", *arguments, about=table.full_name)
        api.call("cdc_activatesess", self.number, lsn, about=f"LSN {lsn:#x}")

    def ask(self) -> None:
        with self._reading():
            self._reader.ask()

    def read(self, seconds: float = inf) -> bytes | None:
        """None if the server has not answered by then."""
        with self._reading():
            return self._reader.read(seconds)

    def close(self) -> None:
        """Ends its captures too. Full row logging stays on, or updates could go unlogged."""
        with suppress(InformixError):
            if self._reader.is_asked:
                with suppress(ReadFailedError):
                    self.read()
            self._api.call("cdc_closesess", self.number)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with self._api.connection.translating():
                yield
        except ConnectionLostError:
            raise
        except InformixError as error:
            raise ReadFailedError(str(error), error.code) from None
