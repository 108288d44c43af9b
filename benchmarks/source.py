"""The Informix stand-in, with CDC reads that are answered from a workload's ready-made bytes."""

import time
from unittest.mock import patch

from benchmarks.workloads import FIRST_LSN, FIRST_TABLE_ID
from oni_producer.model.catalog import BEACON
from tests.standin import Standin
from tests.support import cdc_records as records
from tests.support.informix import ScratchDatabase

_MOST_TRANSACTIONS_A_READ = 256 // 3


class ReadySource(Standin):
    chunk_sizes = (32000,)

    def __init__(self, workload):
        super().__init__()
        self._workload = workload
        self._reads = workload.reads
        self._served = 0

    def __enter__(self):
        super().__enter__()
        database = ScratchDatabase(self.url, "bench")
        # Only the catalog is read. Storage for 1,000 tables would take SQLite minutes to make.
        with patch.object(self.engine, "query", lambda *_: []):
            for table in self._workload.tables:
                database.execute(table.create_source())
        database.disconnect()
        self.settings = database.settings | {"tables": [t.name for t in self._workload.tables]}
        return self

    def is_captured(self):
        """Whether a session is active, and has been sent its tables' descriptions."""
        with self.engine.changed:
            return self._session() is not None

    def serve(self, rate=None):
        """Send the workload to that session, at once or at so many transactions a second.

        Returns the time of the first commit.
        """
        with self.engine.changed:
            session = self._session()
            ids = {table.name: sent.user_data for table, sent in session.tables.items()}
            assert ids == {t.name: n for n, t in enumerate(self._workload.tables, FIRST_TABLE_ID)}
            # The producer checks that the log reaches as far as what it has read.
            while self.engine.log.current <= self._reads[-1][1] >> 32:
                self.engine.log.switch()
            self._rate, self._started, self._served = rate, time.monotonic(), 0
            self._unsent, session.read = bytes(session._unsent), self._read
        return self._started

    def _session(self):
        for session in reversed(self.engine.captures.values()):
            tables = session.tables.values()
            is_probe = any(table.name == BEACON for table in session.tables)
            described = len(tables) == len(self._workload.tables) and not is_probe
            if described and all(table.announced for table in tables):
                return session
        return None

    def _read(self, _wanted, _until_full):
        if self._unsent:
            unsent, self._unsent = self._unsent, b""
            return unsent
        end = self._served + 1
        if self._rate:
            due = int((time.monotonic() - self._started) * self._rate) + 1
            end = min(due, self._served + _MOST_TRANSACTIONS_A_READ)
        reads = self._reads[self._served : end]
        self._served += len(reads)
        if reads:
            return b"".join([data for data, _ in reads])
        return records.timeout(self._reads[self._served - 1][1] if self._served else FIRST_LSN)
