"""What the producer would hand its publisher: it lags, reads large objects late, and loads."""

from collections import deque

from oni_shared.record import IN_LOAD
from oni_shared.schema import Column, Table
from oni_shared.types import parse_type
from tests.model.source import UPPER
from tests.support.scripted import load_turn, logged


def columns_of(shape):
    id_ = "varchar(9)" if shape["folds"] else "integer"
    doc = {"doc": "clob"} if shape["has_doc"] else {}
    return {
        "parent": {"id": id_, "code": "integer", "v": "integer", **doc},
        "child": {"id": "integer", "parent": id_, "v": "integer"},
        "bag": {"parent": id_, "v": "integer"},
    }


class Feed:
    def __init__(self, source):
        self._source, shape = source, source.shape
        self.tables = {
            name: Table(
                "informix",
                name,
                tuple(Column(column, parse_type(type_)) for column, type_ in columns.items()),
                source.keys[name],
                (("code",),) if name == "parent" and shape["code"] == "unique" else (),
            )
            for name, columns in columns_of(shape).items()
        }
        self.unpublished = deque()
        self.to_load = []
        self._lsn = self._overlap_until = 0
        self._cuts = {}
        self._last_loaded = None

    def spelled(self, table, row):
        """As the target is to have it."""
        if row is None:
            return None
        types = self.tables[table].types
        return {
            name: _letter(row[name]) if types[name].length and row[name] else row[name]
            for name in types
            if name in row
        }

    def log(self, changes):
        self._lsn += 1
        self.unpublished.append((self._lsn, changes))

    def next_transaction(self):
        lsn, committed = self.unpublished.popleft()
        overlaps = bool(self.to_load) or lsn <= self._overlap_until
        changes = []
        for table, before, after in committed:
            is_held = table in self.to_load or lsn <= self._cuts.get(table, 0)
            detail = {IN_LOAD: True} if is_held and not self._source.keys[table] else None
            images = self.spelled(table, before), self.spelled(table, self._with_doc(table, after))
            changes.append((self.tables[table], *images, detail))
        return logged(lsn, changes, overlaps)

    def start_load(self, tables):
        self.to_load += [table for table in tables if table not in self.to_load]

    def chunk(self, most):
        """The transactions of the load's next turn, from the rows as they are now."""
        source, name = self._source, self.to_load[0]
        table, last = self.tables[name], self._last_loaded
        rows = sorted(source.rows[name], key=lambda row: source.key(name, row))
        rows = [row for row in rows if last is None or source.key(name, row) > last]
        is_last = len(rows) <= most or not table.key
        rows = rows if is_last else rows[:most]
        self._last_loaded = None if is_last else source.key(name, rows[-1])
        if is_last:
            self._overlap_until = self._cuts[self.to_load.pop(0)] = self._lsn
        return load_turn(table, [self.spelled(name, row) for row in rows], last is None, is_last)

    def _with_doc(self, table, image):
        """That of whichever row has the key by now."""
        rows = self._source.rows[table] if image and table == "parent" else ()
        return next(
            (image | {"doc": row["doc"]} for row in rows if row["id"] == image["id"]), image
        )


def _letter(number):
    letter = chr(ord("a") + number % UPPER)
    return letter.upper() if number >= UPPER else letter
