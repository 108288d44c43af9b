"""Tells, while a session runs, whether the schema tracker has anything to do."""

from dataclasses import replace

from oni_producer.informix.catalog import read_catalog
from oni_producer.informix.database import SourceDatabase
from oni_producer.informix.watch import DROPPED, lacking_full_rows, survey, table_names, versions
from oni_producer.model.position import CatalogNotes
from oni_producer.model.selection import is_selected
from oni_producer.model.shapes import AlteredError, differs, noted_table, shape_text
from oni_shared.informix.connection import Connection
from oni_shared.table_state import TableState


class DroppedError(AlteredError):
    """A session that is open can still read the table's last changes, and a new one cannot."""


class Lookout:
    """Each method returns the notes brought up to date, or raises AlteredError."""

    def __init__(self, database: SourceDatabase, connection: Connection) -> None:
        self._database, self._connection = database, connection
        self._versions: list[tuple[int, ...]] = []

    def captured(self, notes: CatalogNotes) -> CatalogNotes:
        """It reads the catalog's rows of those tables alone."""
        connection, ids = self._connection, [tabid for tabid, _ in notes.tables.values()]
        sound, causes = survey(connection, notes.tables)
        if causes:
            raise DroppedError if DROPPED in causes.values() else AlteredError
        grown = [tabid for name, (tabid, _) in sound.items() if sound[name] != notes.tables[name]]
        if lacking_full_rows(connection, grown):
            raise AlteredError
        shapes = notes.shapes
        if (now := versions(connection, ids)) != self._versions:
            live = {table.full_name: table for table in read_catalog(connection, ids)}
            if any(differs(shapes[name], live[name]) for name in live.keys() & shapes.keys()):
                raise AlteredError
            self._versions = now
            shapes = shapes | {name: shape_text(table) for name, table in live.items()}
        return _kept(notes, replace(notes, tables=sound, shapes=shapes))

    def others(self, notes: CatalogNotes) -> CatalogNotes:
        """A selected table may have been created, or renamed into the selection."""
        live, entries = table_names(self._connection), self._database.config.source.tables
        absences = notes.absences
        held = {name for name, each in absences.items() if each.state is not TableState.DROPPED}
        released = (noted_table(notes.shapes.get(name)) for name in notes.released)
        waiting = {table.id for table in released if table}
        for tabid, table in live.items():
            is_known = table.full_name in notes.tables or table.full_name in held
            if not (is_known or tabid in waiting) and is_selected(table, entries):
                raise AlteredError
        return _kept(notes, notes.having_seen(live))


def _kept(old: CatalogNotes, new: CatalogNotes) -> CatalogNotes:
    """Outputs tell by its identity that there is nothing to store."""
    return old if new == old else new
