"""A table of one row in the source. A commit to it is a moment that the stream itself shows.

Nothing else tells where the log ends: the catalog gives only the page, and the number in a TIMEOUT
record may be 0 or stale. The commit also flushes a buffered log.
"""

import secrets

from oni_producer.informix.query_text import table_name
from oni_producer.model.catalog import BEACON, CatalogColumn, CatalogTable
from oni_shared.informix.connection import Connection
from oni_shared.informix.errors import InformixError, TransientError

COLUMN = CatalogColumn(name="flash", type="bigint", nullable=False)
_CREATE = f"CREATE TABLE {BEACON} (flash BIGINT NOT NULL) LOCK MODE ROW"
_FIND = "SELECT tabid, owner FROM informix.systables WHERE tabname = ? ORDER BY tabid"
_EXISTS = -310


def find_beacon(connection: Connection) -> CatalogTable | None:
    for tabid, owner in connection.query(_FIND, [BEACON]):
        return CatalogTable(id=tabid, owner=owner.rstrip(), name=BEACON, columns=(COLUMN,))
    return None


class Beacon:
    """Making one creates the table, if it is not there."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        if connection.modes.is_buffered:
            # For this session alone.
            connection.execute("SET LOG")
        self.table = find_beacon(connection) or self._create()

    def flash(self) -> int:
        """Commits a number that no other flash has, and returns it."""
        number, name = secrets.randbits(62), table_name(self.table)
        if not self._write(f"UPDATE {name} SET flash = {number}"):
            self._write(f"INSERT INTO {name} (flash) VALUES ({number})")
        return number

    def _create(self) -> CatalogTable:
        self._write(_CREATE)
        if (table := find_beacon(self._connection)) is None:
            raise TransientError(f"{BEACON} was dropped as soon as it was created")
        return table

    def _write(self, statement: str) -> int:
        try:
            return self._connection.execute(statement)
        except TransientError:
            raise
        except InformixError as error:
            # Another producer may have created it.
            if error.code == _EXISTS:
                return 0
            raise InformixError(
                f"The table {BEACON}, by which oni finds its place in the log, cannot be written: "
                f"{error}. Grant source.user RESOURCE, or run this and let that user write to the "
                f"table: {_CREATE}.",
                error.code,
            ) from None
