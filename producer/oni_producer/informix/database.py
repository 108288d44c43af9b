"""The source database: the checks at start-up, its selected tables, and where capture starts."""

from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import closing, contextmanager
from functools import partial
from typing import TypeVar

from oni_producer.informix.api import CdcApi
from oni_producer.informix.beacon import find_beacon
from oni_producer.informix.catalog import read_catalog
from oni_producer.informix.locks import LOCK_SECONDS, connect_reader, outwaiting_locks
from oni_producer.informix.log import RELOAD, LogicalLog
from oni_producer.informix.probe import Probe
from oni_producer.informix.session import Pace, Session
from oni_producer.informix.watch import check_unchanged, fingerprints, lacking_full_rows
from oni_producer.model.catalog import CatalogTable
from oni_producer.model.position import CatalogNotes, Position, TableNotes
from oni_producer.model.selection import select_tables
from oni_producer.model.shapes import AlteredError, shape_text
from oni_shared.config import Config
from oni_shared.errors import Faults, OniError, gathering
from oni_shared.informix.coltypes import SMART_OBJECTS
from oni_shared.informix.connection import Connection
from oni_shared.informix.errors import InformixError, TransientError
from oni_shared.informix.login import Login
from oni_shared.schema import Table
from oni_shared.types import LARGE_OBJECTS

_Result = TypeVar("_Result")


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

    def __init__(self, config: Config, faults: Faults | None = None) -> None:
        """Given `faults`, it notes there what is wrong, and is good only for more checks."""
        self.config = config
        self.pace = Pace.of(config.threading)
        self._login = Login.of_source(config.source)
        self.name = self._login.database.lower()
        with closing(self.connect()) as connection, gathering(faults) as found:
            self.locale, self.encoding = connection.locale, connection.encoding
            self.modes = connection.modes
            with found.noting(but_not=TransientError):
                self.identity = self._identify(connection)
            with found.noting(but_not=TransientError), closing(self.connect_api()) as api:
                Session(api, self.pace).close()
            self._select(self.patiently(partial(read_catalog, connection)), found)
        self.sessions = 0
        """How many CDC sessions have been opened for capture."""

    @property
    def stall_seconds(self) -> float:
        """How long a session may take to show a commit."""
        return 2 * self.config.source.read_timeout + self.pace.longest_read

    def _select(self, catalog: Sequence[CatalogTable], faults: Faults | None = None) -> None:
        self.selected = select_tables(catalog, self.config.source.tables, live=True, faults=faults)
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
        if any(known.get(t.id, t.columns) != t.columns for t in read_catalog(connection, known)):
            raise AlteredError

    def shapes(self) -> dict[str, str]:
        return {table.full_name: shape_text(table) for table in self.catalog}

    def connect(self, lock_seconds: int = LOCK_SECONDS, autocommit: bool = True) -> Connection:
        return connect_reader(
            self._login, self.config.source.read_timeout, lock_seconds, autocommit
        )

    def patiently(self, action: Callable[[], _Result]) -> _Result:
        return outwaiting_locks(self.config.source.read_timeout, action)

    def connect_api(self) -> CdcApi:
        return CdcApi(self._login, self.config.source.read_timeout + self.pace.longest_read)

    def set_full_row_logging(self, on: bool) -> None:
        with closing(self.connect()) as connection, closing(self.connect_api()) as api:
            # The beacon needs it only for a moment, and turns it on by itself.
            beacon = None if on else self.patiently(partial(find_beacon, connection))
            for table in (*self.catalog, *filter(None, [beacon])):
                api.set_full_row_logging(table, on)

    @contextmanager
    def probing(self, table: Table | None = None) -> Iterator[Probe]:
        name = table and table.full_name
        watched = {t: columns for t, columns in self.columns.items() if t.full_name == name}
        with (
            closing(self.connect()) as connection,
            closing(self.connect_api()) as api,
            closing(Probe(connection, api, self.pace, self.stall_seconds, watched)) as probe,
        ):
            yield probe

    def now(self) -> int:
        """An LSN past every commit so far, which each session will show."""
        with self.probing() as probe:
            return probe.now()

    def first_position(self, start_lsn: int) -> Position:
        """Reading starts early enough to see the beginning of whatever commits after the start."""
        return self.patiently(partial(self._first_position, start_lsn))

    def _first_position(self, start_lsn: int) -> Position:
        with closing(self.connect()) as connection, closing(self.connect_api()) as api:
            notes = CatalogNotes(self.adopt_tables(connection, api, set()), shapes=self.shapes())
            if start_lsn:
                logs = LogicalLog.read(connection)
                logs.check_spelling(start_lsn)
                position = Position(logs.well_before(start_lsn), start_lsn - 1, notes=notes)
                logs.check_holds(position)
                return position
        with self.probing() as probe:
            start = probe.start()
        return Position(start.restart_lsn, start.commit_lsn, notes=notes)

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

        A table that was altered is left out: its rows are in doubt in any case. One with a new
        fragment that lacks full row logging raises AlteredError.
        """
        self.check_identity(connection)
        logs = LogicalLog.read(connection)
        logs.check_holds(position)
        noted = position.notes.tables if position.notes else {}
        ids = {table.full_name: tabid for tabid, table in self.selected.items()}
        known = {tabid: value for name, (tabid, value) in noted.items() if ids.get(name) == tabid}
        faults = Faults()
        for name in (name for name in noted if name in ids and ids[name] not in known):
            faults.add(
                OniError(
                    f"Table {name} was dropped and created again, or another took its name. "
                    f"No CDC record tells of the rows that changed so. {RELOAD}."
                )
            )
        shapes = position.notes.shapes if position.notes else {}
        for listed in self.catalog:
            if shapes.get(listed.full_name) not in (None, shape_text(listed)):
                known.pop(listed.id, None)
        try:
            present = check_unchanged(connection, {key: self.selected[key] for key in known}, known)
        except InformixError:
            raise
        except OniError as error:
            faults.add(
                OniError(
                    f"{error} If no row has changed unseen, start with -l "
                    f"{position.commit_lsn + 1:#x}. Otherwise it must be loaded again. {RELOAD}."
                )
            )
        faults.raise_any()
        if not lacking_full_rows(connection, [t for t in known if present[t] != known[t]]):
            return logs, self._by_name(present)
        if position.is_in_transaction:
            return logs, self._by_name(known)
        raise AlteredError

    def adopt_tables(self, connection: Connection, api: CdcApi, noted: Set[str]) -> TableNotes:
        """Turn on full row logging for the tables that are not noted yet, and note those."""
        new = [table for table in self.catalog if table.full_name not in noted]
        lacking = lacking_full_rows(connection, [table.id for table in new])
        for table in new:
            if table.id in lacking:
                api.set_full_row_logging(table, True)
        return self._by_name(fingerprints(connection, [table.id for table in new]))

    def _by_name(self, prints: dict[int, int]) -> TableNotes:
        return {self.selected[tabid].full_name: (tabid, value) for tabid, value in prints.items()}

    def _identify(self, connection: Connection) -> str:
        """By its catalog's partition, which a secondary shares and a new database does not."""
        rows = connection.query(
            "SELECT d.is_logging, d.partnum, p.created "
            "FROM sysmaster:informix.sysdatabases d, sysmaster:informix.sysptnhdr p "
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
