"""Whether a table can come into the capture, and what its copies must then be told."""

import logging
from contextlib import closing
from typing import NamedTuple

import orjson

from oni_producer.informix.database import SourceDatabase
from oni_producer.informix.images import select_images
from oni_producer.informix.watch import writes
from oni_producer.load.rows import NotNowError
from oni_producer.load.table_reader import TableReader
from oni_producer.model.catalog import CatalogTable
from oni_producer.model.position import CatalogNotes
from oni_producer.model.selection import entries_for
from oni_producer.model.shapes import read_shape
from oni_producer.schema_changes.archive import SchemaArchive
from oni_producer.schema_changes.differ import Difference
from oni_producer.stages.transforms import Transforms
from oni_shared.config.source import TableConfig
from oni_shared.core.image import Row, as_row
from oni_shared.errors import ConfigError, OniError
from oni_shared.informix.connection import Connection
from oni_shared.informix.errors import LockedError
from oni_shared.schema import Table
from oni_shared.schema_change import Recreate, SchemaChange
from oni_shared.table_state import TableState
from oni_shared.types import LARGE_OBJECTS

log = logging.getLogger(__name__)


class Taking(NamedTuple):
    listed: CatalogTable
    table: Table
    was: CatalogTable | None
    """None if no copy of it is known."""
    difference: Difference | None
    """None also if `was` is another table of its name."""


class Taker:
    def __init__(self, database: SourceDatabase, archive: SchemaArchive, is_loadable: bool) -> None:
        self._database, self._archive, self._is_loadable = database, archive, is_loadable
        self._source = database.config.source
        self._transforms = Transforms(self._source.tables)
        self._scanned: dict[str, tuple[int, OniError]] = {}
        """The write counters at a table's last search for a bad row, and what was found."""

    def examine(self, connection: Connection, listed: CatalogTable, notes: CatalogNotes) -> Taking:
        """Raises OniError with what stands in the way. It changes nothing."""
        name, absence = listed.full_name, notes.absent.get(listed.full_name)
        table = self._database.select(listed)
        if absence and absence.was_called:
            self._refuse_bared(absence.was_called, listed)
        was = read_shape(notes.shapes[name], listed) if name in notes.shapes else None
        if was is None or was.id != listed.id:
            return Taking(listed, table, was, None)
        if absence and absence.bad_row is not None:
            self._check_rows(connection, listed, table, orjson.loads(absence.bad_row))
        return Taking(
            listed, table, was, Difference(was, listed, table, self._source.tables, self._archive)
        )

    def change(
        self, connection: Connection, taking: Taking, notes: CatalogNotes, is_added: bool
    ) -> SchemaChange:
        """Call once full row logging is on. `is_added`: to source.tables, and not to the source."""
        listed, _, was, difference = taking
        name = listed.full_name
        if difference is not None:
            return self._altered(connection, listed, difference, notes)
        reload = self._is_loadable and not (is_added and self._source.snapshot == "never")
        if reload:
            log.info("%s is new to the capture, and its earlier rows will be loaded.", name)
        else:
            log.warning(
                "%s is new to the capture. To load its earlier rows into the targets, run "
                "`oni table reload %s`.",
                *(name, name),
            )
        if was is None:
            return SchemaChange(reload=reload)
        is_alike = (was.columns, was.key, was.unique) == (listed.columns, listed.key, listed.unique)
        return SchemaChange((Recreate(is_alike),), reload)

    def _altered(
        self,
        connection: Connection,
        listed: CatalogTable,
        difference: Difference,
        notes: CatalogNotes,
    ) -> SchemaChange:
        """With no write since the release, any row shows what the ALTER put in a new column."""
        name, doubts, fills = listed.full_name, list(difference.doubts), Row()
        absence, counted = notes.absences.get(name), notes.released.get(name)
        has_gap = absence is not None and absence.state is not TableState.RELEASED
        if has_gap or (absence and absence.cause):
            has_gap = True
            doubts.append("it was suspended")
        elif name in notes.unsure:
            doubts.append("the log that is read lacks some of what was done to its rows")
        elif counted is not None:
            fills = _any_row(connection, listed, difference)
            if writes(connection, listed.id) != counted:
                fills = {}
                doubts.append("rows were written or rebuilt while it was released")
        elif absence or difference.has_other_columns or difference.steps({}):
            doubts.append("rows may have been written while it was not captured")
        if absence and absence.was_called and self._rules(absence.was_called) != self._rules(name):
            doubts.append("source.tables treats its new name differently")
        reload = bool(doubts) and self._is_loadable and (has_gap or self._source.reload_after_alter)
        if reload:
            log.warning("%s will be loaded again: %s.", name, ", and ".join(doubts))
        elif doubts:
            log.warning(
                "Copies of %s may now DIFFER from it: %s. Load it again, or run "
                "`oni verify TARGET --repair`.",
                *(name, ", and ".join(doubts)),
            )
        steps = difference.steps(fills)
        log.info("%s: %d change(s) to its columns and keys.", name, len(steps))
        return SchemaChange(steps, reload)

    def _rules(self, name: str) -> list[TableConfig]:
        """What hides or changes values, in the entries for a table of this name."""
        owner, _, table = name.partition(".")
        entries = entries_for(Table(owner, table, ()), self._source.tables)
        shaping = (each for each in entries if each.columns or each.transform)
        return [each.model_copy(update={"name": ""}) for each in shaping]

    def _refuse_bared(self, was_called: str, listed: CatalogTable) -> None:
        if any(rule not in self._rules(listed.full_name) for rule in self._rules(was_called)):
            raise ConfigError(
                f"Table {was_called} is now called {listed.full_name}, and would lose its "
                "`columns` or transforms. Give that entry of source.tables the new name, and "
                "start again."
            )

    def _check_rows(
        self, connection: Connection, listed: CatalogTable, table: Table, key: Row
    ) -> None:
        """A load would empty the copies before it met the row."""
        name, count = listed.full_name, writes(connection, listed.id)
        scanned, found = self._scanned.get(name, (None, None))
        if found and scanned == count:
            raise found
        try:
            with closing(TableReader(self._database)) as reader:
                has_key = bool(key) and key.keys() == set(table.key)
                for row in reader.by_keys(table, [key]) if has_key else reader.scan(table):
                    self._transforms.of(table).row(as_row(row))
        except NotNowError as error:
            raise LockedError(str(error)) from None
        except OniError as error:
            self._scanned[name] = count, error
            raise


def _any_row(connection: Connection, table: CatalogTable, difference: Difference) -> Row:
    columns = tuple(c for c in difference.added if c.type.kind not in LARGE_OBJECTS)
    if not columns:
        return {}
    connection.execute("SET ISOLATION TO DIRTY READ")
    rows = list(select_images(connection, Table(table.owner, table.name, columns), first=1))
    connection.execute("SET ISOLATION TO COMMITTED READ")
    return rows[0].row() if rows else {}
