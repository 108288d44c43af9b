"""Histories that no capture can hold: large objects, loads, and what overlaps them."""

from oni_producer.model.events import Transaction
from oni_producer.model.position import Position
from oni_shared.changes import Change
from oni_shared.record import EVERY_GROUP, Op
from oni_shared.schema import Column, Table
from oni_shared.types import LARGE_OBJECTS, parse_type
from tests.support.direct import Direct

_POSITION = Position(0, 0)
_OPS = {
    (False, True): Op.INSERT,
    (True, True): Op.UPDATE,
    (True, False): Op.DELETE,
    (False, False): Op.TRUNCATE,
}


def source_table(name, columns, key=(), unique=()):
    """`columns` is like "id integer, doc clob"."""
    pairs = (column.split(maxsplit=1) for column in columns.split(", "))
    described = tuple(Column(column, parse_type(type_)) for column, type_ in pairs)
    return Table("informix", name, described, tuple(key), tuple(map(tuple, unique)))


def logged(lsn, changes, overlaps=False):
    """Each change is a table, its two images, and perhaps a detail."""
    made = [
        Change(_OPS[before is not None, after is not None], table, lsn, before, after, *detail)
        for table, before, after, *detail in changes
    ]
    load = EVERY_GROUP if overlaps else None
    return Transaction(1, 0, 1, 1, lsn, lsn, made, _POSITION, _POSITION, load)


def load_turn(table, rows, is_first=True, is_last=True):
    reads = [Change(Op.READ, table, 0, None, row) for row in rows]
    reads += [Change(Op.LOAD_END, table, 0, None, None, {"rows": 0})] * is_last
    turns = [[Change(Op.LOAD_BEGIN, table, 0, None, None)]] * is_first + [reads]
    return [Transaction.made_of(turn, _POSITION, _POSITION, EVERY_GROUP) for turn in turns]


class Scripted(Direct):
    """A row is a tuple in the table's order. An old row needs no large objects."""

    def __init__(self, folder, target):
        super().__init__(folder, target)
        self.script = []
        self.query = target.query

    def commit(self, *changes, overlaps=False):
        images = [
            (table, _image(table, old, False), _image(table, new)) for table, old, new in changes
        ]
        self.script.append(logged(len(self.script) + 1, images, overlaps))

    def insert(self, table, *rows, overlaps=False):
        self.commit(*((table, None, row) for row in rows), overlaps=overlaps)

    def load(self, table, *rows):
        self.script += load_turn(table, [_image(table, row) for row in rows])

    def transactions(self):
        return self.script

    def rows(self, table, columns="*"):
        return sorted(self.query(f"SELECT {columns} FROM {table}"), key=repr)


def _image(table, row, with_objects=True):
    if row is None:
        return None
    pairs = zip(table.columns, row, strict=False)
    return {c.name: value for c, value in pairs if with_objects or c.type.kind not in LARGE_OBJECTS}
