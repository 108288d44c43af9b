"""The source database: the checks at start-up, its selected tables, and where capture starts."""

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import TypeVar

from oni_producer.informix.api import CdcApi
from oni_producer.informix.beacon import find_beacon
from oni_producer.informix.catalog import read_catalog
from oni_producer.informix.locks import LOCK_SECONDS, connect_reader, outwaiting_locks
from oni_producer.informix.log import LogicalLog
from oni_producer.informix.probe import Probe
from oni_producer.informix.session import Pace, Session
from oni_producer.informix.watch import fingerprints, lacking_full_rows
from oni_producer.model.catalog import CatalogTable
from oni_producer.model.position import CatalogNotes, Position, TableNotes
from oni_producer.model.selection import check_entries, select_table, select_tables
from oni_producer.model.shapes import shape_text
from oni_shared.config import Config
from oni_shared.errors import Faults, OniError, gathering
from oni_shared.informix.coltypes import SMART_OBJECTS
from oni_shared.informix.connection import Connection
from oni_shared.informix.errors import TransientError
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


def log_full_rows(
    connection: Connection, api: CdcApi, tables: Sequence[CatalogTable]
) -> TableNotes:
    """Turns full row logging on where it is off, and notes the tables."""
    ids = [table.id for table in tables]
    lacking = lacking_full_rows(connection, ids)
    for table in tables:
        if table.id in lacking:
            api.set_full_row_logging(table, True)
    prints = fingerprints(connection, ids)
    return {table.full_name: (table.id, prints.get(table.id, 0)) for table in tables}


class SourceDatabase:
    """Making one runs the checks, and changes nothing on the server."""

    def __init__(
        self,
        config: Config,
        faults: Faults | None = None,
        vet: Callable[[Table], object] | None = None,
    ) -> None:
        """Given `faults`, it notes there what is wrong, and is good only for more checks.

        Given `vet`, which raises for a table that later steps refuse, a table that cannot be
        captured is only left out as `unfit`.
        """
        self.config = config
        self.pace = Pace.of(config.threading)
        self.unfit: dict[CatalogTable, OniError] = {}
        self._vet = vet or (lambda table: None)
        self._last_selected: dict[str, tuple[CatalogTable, Table]] = {}
        self._login = Login.of_source(config.source)
        self.name = self._login.database.lower()
        with closing(self.connect()) as connection, gathering(faults) as found:
            self.locale, self.encoding = connection.locale, connection.encoding
            self.modes = connection.modes
            with found.noting(but_not=TransientError):
                self.identity = self._identify(connection)
            with found.noting(but_not=TransientError), closing(self.connect_api()) as api:
                Session(api, self.pace).close()
            catalog, entries = (
                self.patiently(partial(read_catalog, connection)),
                config.source.tables,
            )
            self.last_tabid = max((table.id for table in catalog), default=0)
            if vet is None:
                selected = select_tables(catalog, entries, live=True, faults=found)
                self._hold({table: selected[table.id] for table in catalog if table.id in selected})
            else:
                self._hold(dict(self._fit(check_entries(catalog, entries, found))))
        self.sessions = 0
        """How many CDC sessions have been opened for capture."""

    @property
    def stall_seconds(self) -> float:
        """How long a session may take to show a commit."""
        return 2 * self.config.source.read_timeout + self.pace.longest_read

    def select(self, listed: CatalogTable) -> Table:
        """Raises OniError if it cannot be captured."""
        # A suspended table is asked about again and again, and selecting it logs.
        if self._last_selected.get(listed.full_name, (None,))[0] != listed:
            self._vet(table := select_table(listed, self.config.source.tables))
            self._last_selected[listed.full_name] = listed, table
        return self._last_selected[listed.full_name][1]

    def replace(
        self, name: str, listed: CatalogTable | None = None, table: Table | None = None
    ) -> None:
        """Forget the table of this name, and take on another, or its present definition."""
        held = {each: self.selected[each.id] for each in self.catalog if each.full_name != name}
        self.unfit = {each: error for each, error in self.unfit.items() if each.full_name != name}
        if listed is not None and table is not None:
            held = {each: t for each, t in held.items() if each.id != listed.id} | {listed: table}
        self._hold(held)

    def _fit(self, catalog: Sequence[CatalogTable]) -> Iterator[tuple[CatalogTable, Table]]:
        for listed in catalog:
            try:
                yield listed, self.select(listed)
            except OniError as error:
                self.unfit[listed] = error

    def _hold(self, tables: dict[CatalogTable, Table]) -> None:
        self.catalog = sorted(tables, key=lambda listed: listed.id)
        self.selected = {listed.id: tables[listed] for listed in self.catalog}
        self.tables: Sequence[Table] = tuple(self.selected.values())

    def columns(self, names: Container[str]) -> dict[CatalogTable, list[str]]:
        """Of these tables, for cdc_startcapture."""
        listed = (table for table in self.catalog if table.full_name in names)
        return {table: captured_columns(table, self.selected[table.id]) for table in listed}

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
        watched = self.columns([table.full_name] if table else [])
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
        with gathering() as faults:
            for error in self.unfit.values():
                faults.add(error)
        return self.patiently(partial(self._first_position, start_lsn))

    def _first_position(self, start_lsn: int) -> Position:
        with closing(self.connect()) as connection, closing(self.connect_api()) as api:
            shapes = {table.full_name: shape_text(table) for table in self.catalog}
            tables = log_full_rows(connection, api, self.catalog)
            notes = CatalogNotes(tables, shapes=shapes, last_tabid=self.last_tabid)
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

    def check(self, connection: Connection, position: Position) -> LogicalLog:
        """Stop unless the log holds every change since the position."""
        self.check_identity(connection)
        logs = LogicalLog.read(connection)
        logs.check_holds(position)
        return logs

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
