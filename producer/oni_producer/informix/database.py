"""The source database: the checks at start-up, its selected tables, and where capture starts."""

import time
from collections.abc import Sequence, Set
from contextlib import closing

from oni_producer.informix.catalog import read_catalog
from oni_producer.informix.log import RELOAD, LogicalLog, before_open_transactions, start_of
from oni_producer.informix.session import CdcApi, Pace, Session
from oni_producer.informix.watch import check_unchanged, fingerprints
from oni_producer.model.catalog import CatalogTable
from oni_producer.model.position import CatalogNotes, Position, TableNotes
from oni_producer.model.selection import select_tables
from oni_producer.model.shapes import AlteredError, shape_text
from oni_shared.config import Config
from oni_shared.core.framing import DISCARD, ERROR, TABSCHEMA, TIMEOUT, Framer
from oni_shared.errors import OniError
from oni_shared.informix.coltypes import SMART_OBJECTS
from oni_shared.informix.connection import Connection, InformixError, Login, connect
from oni_shared.schema import Table
from oni_shared.types import LARGE_OBJECTS

_PROBE_SECONDS = 2


def captured_columns(catalog_table: CatalogTable, table: Table) -> list[str]:
    """The columns for cdc_startcapture. A BLOB or CLOB is one, though only its locator comes."""
    unreachable = catalog_table.after_collection
    return [
        column.name
        for column in catalog_table.columns
        if column.name in table.types
        and column.name not in unreachable
        and (table.types[column.name].kind not in LARGE_OBJECTS or column.type in SMART_OBJECTS)
    ]


class SourceDatabase:
    """Making one runs the checks, and changes nothing on the server."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.pace = Pace.of(config.threading)
        self._login = Login.of_source(config.source)
        self.name = self._login.database.lower()
        with closing(self.connect()) as connection:
            self.locale = connection.locale
            self.encoding = connection.encoding
            self.identity = self._identify(connection)
            with closing(self.connect_api()) as api:
                Session(api, self.pace).close()
            catalog = read_catalog(connection)
        self._select(catalog)
        self.sessions = 0
        """How many CDC sessions have been opened for capture."""
        self.released: Set[str] = set()
        """The tables that are out of the capture, and have no full row logging."""

    def _select(self, catalog: Sequence[CatalogTable]) -> None:
        self.selected = select_tables(catalog, self.config.source.tables, live=True)
        self.tables: Sequence[Table] = tuple(self.selected.values())
        self.catalog = [table for table in catalog if table.id in self.selected]
        self.columns = {t: captured_columns(t, self.selected[t.id]) for t in self.catalog}

    def refresh(self, live: Sequence[CatalogTable], taking: Set[str], leaving: Set[str]) -> None:
        """Take on the tables' present definitions. Only one in `taking` may be a new table."""
        by_id = {(table.id, table.full_name): table for table in live}
        catalog = [table for table in live if table.full_name in taking] + [
            table if table.full_name in leaving else by_id.get((table.id, table.full_name), table)
            for table in self.catalog
            if table.full_name not in taking
        ]
        if set(catalog) != set(self.catalog):
            self._select(sorted(catalog, key=lambda table: table.id))

    def check_columns(self, connection: Connection, names: Set[str]) -> None:
        """Raises AlteredError if one of these tables has other columns than were read."""
        known = {t.id: t.columns for t in self.catalog if t.full_name in names}
        if any(known.get(t.id, t.columns) != t.columns for t in read_catalog(connection)):
            raise AlteredError

    def shapes(self) -> dict[str, str]:
        return {table.full_name: shape_text(table) for table in self.catalog}

    def connect(self) -> Connection:
        return connect(self._login, read_timeout=self.config.source.read_timeout)

    def connect_api(self) -> CdcApi:
        return CdcApi(self._login, self.config.source.read_timeout + self.pace.longest_read)

    def set_full_row_logging(self, on: bool) -> None:
        with closing(self.connect_api()) as api:
            for table in self.catalog:
                api.set_full_row_logging(table, on)

    def first_position(self, start_lsn: int) -> Position:
        """Reading starts early enough to see the beginning of whatever commits after the start."""
        with closing(self.connect()) as connection, closing(self.connect_api()) as api:
            notes = CatalogNotes(self.adopt_tables(connection, api, set()), shapes=self.shapes())
            logs = LogicalLog.read(connection)
            if start_lsn:
                position = Position(logs.well_before(start_lsn), start_lsn - 1, notes=notes)
                logs.check_holds(position)
                return position
            # In this order, a transaction that commits after `now` is listed as open, or begins
            # on the last page or later.
            restart_lsn = before_open_transactions(connection, logs.last_page)
            now = self.probe(api)
            if now < logs.last_page:
                restart_lsn, now = min(restart_lsn, start_of(logs.current)), logs.last_page - 1
            return Position(restart_lsn, now, notes=notes)

    def check_identity(self, connection: Connection) -> None:
        if (identity := self._identify(connection)) != self.identity:
            raise OniError(
                f"The database {self.name} on {connection.server} is {identity}, and no longer "
                f"{self.identity}: it was created again, or this is another server. Correct the "
                "source section, or capture to a new topic and load the targets again with "
                "source.snapshot: initial."
            )

    def check(self, connection: Connection, position: Position) -> tuple[LogicalLog, TableNotes]:
        """Stop unless reading from the position will deliver every change since.

        A table that was altered is left out: its rows are in doubt in any case.
        """
        self.check_identity(connection)
        logs = LogicalLog.read(connection)
        logs.check_holds(position)
        noted = position.notes.tables if position.notes else {}
        known = {}
        for tabid, table in self.selected.items():
            if table.full_name in noted:
                noted_id, known[tabid] = noted[table.full_name]
                if noted_id != tabid:
                    raise OniError(
                        f"Table {table.full_name} was dropped and created again, or another took "
                        f"its name. No CDC record tells of the rows that changed so. {RELOAD}."
                    )
        shapes = position.notes.shapes if position.notes else {}
        for listed in self.catalog:
            if shapes.get(listed.full_name) not in (None, shape_text(listed)):
                known.pop(listed.id, None)
        try:
            known = check_unchanged(connection, {key: self.selected[key] for key in known}, known)
        except InformixError:
            raise
        except OniError as error:
            raise OniError(
                f"{error} If no row has changed unseen, start with -l "
                f"{position.commit_lsn + 1:#x}. Otherwise it must be loaded again. {RELOAD}."
            ) from None
        return logs, self._by_name(known)

    def adopt_tables(self, connection: Connection, api: CdcApi, noted: Set[str]) -> TableNotes:
        """Turn on full row logging for the tables that are not noted yet, and note those."""
        new = [table for table in self.catalog if table.full_name not in noted]
        for table in new:
            api.set_full_row_logging(table, True)
        return self._by_name(fingerprints(connection, [table.id for table in new]))

    def _by_name(self, prints: dict[int, int]) -> TableNotes:
        return {self.selected[tabid].full_name: (tabid, value) for tabid, value in prints.items()}

    def _identify(self, connection: Connection) -> str:
        """By its catalog's partition, which a secondary shares and a new database does not."""
        rows = connection.query(
            "SELECT d.is_logging, d.partnum, p.created "
            "FROM sysmaster:sysdatabases d, sysmaster:sysptnhdr p "
            "WHERE d.name = ? AND p.partnum = d.partnum",
            [self.name],
        )
        if not rows:
            raise OniError(f"{connection.server} no longer lists the database {self.name}.")
        [(is_logging, partition, created)] = rows
        if not is_logging:
            raise OniError(
                f"The database {self.name} is not logged, so its changes cannot be captured. "
                f"Turn logging on, as informix: ontape -s -L 0 -U {self.name}"
            )
        return f"informix:{self.name}:{partition:#x}:{created}"

    def probe(self, api: CdcApi) -> int:
        """The last LSN before now, or 0. The catalog gives the log's end only to the page."""
        table = next((t for t in self.catalog if t.full_name not in self.released), self.catalog[0])
        framer, deadline = Framer(), time.monotonic() + _PROBE_SECONDS
        with closing(Session(api, Pace(max_records=1))) as session:
            session.activate({table: self.columns[table]}, 0)
            while time.monotonic() < deadline:
                for kind, record in framer.records(session.read() or b""):
                    if kind not in (TABSCHEMA, DISCARD, ERROR):
                        return int.from_bytes(record[16:24], "big") - (kind != TIMEOUT)
        return 0
