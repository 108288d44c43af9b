"""A connection that reads only committed rows, and is opened when it is first needed."""

from oni_producer.informix.database import SourceDatabase
from oni_shared.informix.connection import Connection


class CommittedReader:
    def __init__(self, database: SourceDatabase, lock_seconds: int) -> None:
        self.database, self._lock_seconds = database, lock_seconds
        self._connection: Connection | None = None

    @property
    def connection(self) -> Connection:
        self._connection = self._connection or self.connect()
        return self._connection

    def connect(self) -> Connection:
        """Another, for the caller to close."""
        connection = self.database.connect()
        # LAST COMMITTED could give the value from before a change, and USELASTCOMMITTED can impose
        # it on COMMITTED READ. It has no say over this level, which locks only the row being read.
        connection.execute("SET ISOLATION TO CURSOR STABILITY")
        connection.execute(f"SET LOCK MODE TO WAIT {self._lock_seconds}")
        return connection

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()
