"""Scratch tables on the source server, all named with one prefix, and their removal."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import count
from struct import Struct
from typing import NamedTuple

from oni_producer.informix.api import PROBED_TABLE, CdcApi
from oni_producer.informix.beacon import find_beacon
from oni_producer.informix.catalog import read_catalog
from oni_producer.informix.locks import connect_reader
from oni_producer.informix.probe import Probe
from oni_producer.informix.query_text import table_name
from oni_producer.informix.session import Pace
from oni_producer.model.catalog import CatalogTable
from oni_shared.config.source import SourceConfig
from oni_shared.core.framing import ERROR, INSERT, TABSCHEMA, UPDAFT
from oni_shared.core.sqltext import identifier
from oni_shared.informix.connection import Connection
from oni_shared.informix.login import Login

_LOCK_SECONDS = 10
_unpack_place = Struct(">16xQII").unpack_from
_NAMED = "SELECT tabid FROM informix.systables WHERE tabname LIKE ? AND tabtype = 'T'"


class Record(NamedTuple):
    kind: int
    lsn: int
    txid: int
    is_scratch_row: bool


class Listener:
    """A CDC session that keeps what it has read."""

    def __init__(self, probe: Probe) -> None:
        self._probe, self._records = probe, list[Record]()
        probe.on_record = self._keep

    def catch_up(self) -> list[Record]:
        """Everything so far. The last transaction is the beacon's."""
        self._probe.now()
        return self._records

    def _keep(self, kind: int, record: bytes) -> None:
        if kind not in (TABSCHEMA, ERROR):
            # The shorter records lack the last fields.
            lsn, txid, table_id = _unpack_place(record + bytes(8))
            is_ours = kind in (INSERT, UPDAFT) and table_id == PROBED_TABLE
            self._records.append(Record(kind, lsn, txid, is_ours))


class Scratch:
    def __init__(self, source: SourceConfig, prefix: str) -> None:
        self.prefix = prefix
        self._login, self._seconds = Login.of_source(source), source.read_timeout
        self._numbers = count()
        with self.connected() as connection:
            self._had_beacon = find_beacon(connection) is not None

    def connected(
        self, lock_seconds: int = _LOCK_SECONDS, autocommit: bool = True
    ) -> closing[Connection]:
        return closing(connect_reader(self._login, self._seconds, lock_seconds, autocommit))

    def execute(self, statement: str) -> None:
        with self.connected() as connection:
            connection.execute(statement)

    def table(self, definition: str, suffix: str = "") -> CatalogTable:
        """A new one, with full row logging."""
        name = f"{self.prefix}_a{next(self._numbers)}{suffix}"
        self.execute(f"CREATE TABLE {identifier(name)} {definition}")
        with self.connected() as connection, self._api() as api:
            (table,) = (each for each in self._tables(connection) if each.name == name)
            api.set_full_row_logging(table, True)
        return table

    @contextmanager
    def listening(
        self, table: CatalogTable | None = None, columns: Sequence[str] = ("n",), lsn: int = 0
    ) -> Iterator[Listener]:
        with self.connected() as connection, self._api() as api:
            watched = {table: columns} if table else {}
            with closing(Probe(connection, api, Pace(), 2 * self._seconds, watched, lsn)) as probe:
                yield Listener(probe)

    def remove(self) -> None:
        with self.connected() as connection, self._api() as api:
            tables = self._tables(connection)
            if not self._had_beacon and (beacon := find_beacon(connection)):
                tables.append(beacon)
            for table in tables:
                # A table with full row logging cannot be dropped.
                api.set_full_row_logging(table, False)
                connection.execute(f"DROP TABLE {table_name(table)}")

    def _tables(self, connection: Connection) -> list[CatalogTable]:
        ids = [tabid for (tabid,) in connection.query(_NAMED, [f"{self.prefix}%"])]
        return [t for t in read_catalog(connection, ids) if t.name.startswith(self.prefix)]

    def _api(self) -> closing[CdcApi]:
        return closing(CdcApi(self._login, self._seconds))
