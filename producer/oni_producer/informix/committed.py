"""A connection that reads only committed rows, and is opened when it is first needed."""

from oni_producer.informix.database import SourceDatabase
from oni_shared.informix.connection import Connection


class CommittedReader:
    def __init__(self, database: SourceDatabase, lock_seconds: int) -> None:
        self.database, self._lock_seconds = database, lock_seconds
        self._connection: Connection | None = None

    @property
    def connection(self) -> Connection:
        self._connection = self._connection or self.database.connect(self._lock_seconds)
        return self._connection

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()
