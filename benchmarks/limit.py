"""The limit: the database, given the sink's bulk statements for batches that are ready-made."""

from collections import defaultdict
from contextlib import closing, contextmanager
from itertools import chain, islice
from types import SimpleNamespace

from benchmarks.bounds import timed
from oni_shared.config import Config
from oni_shared.core.cells import Cells
from oni_sinks.dialects.base import TableName
from oni_sinks.drivers import make_target
from oni_sinks.drivers.catalog import default_schema


class _Recording:
    """Stands for a cursor, and keeps each call as a function of the real one."""

    rowcount = 0

    def __init__(self):
        self.calls = []

    def execute(self, *arguments, **options):
        self.calls.append(lambda cursor: cursor.execute(*arguments, **options))
        return 0 if isinstance(arguments[0], bytes) else self

    @contextmanager
    def copy(self, statement):
        pieces = []
        yield SimpleNamespace(write=pieces.append)

        def send(cursor):
            with cursor.copy(statement) as copy:
                for piece in pieces:
                    copy.write(piece)

        self.calls.append(send)


def limit(database):
    workload, config = database.workload, Config(target={database.name: database.settings})
    with closing(make_target(database.name, config)) as target:
        target.connect()
        schema, cursor = default_schema(target), target._cursor
        target._cursor = recording = _Recording()
        # PostgreSQL's driver would ask the catalog.
        target._unfit_for_copy = set()
        changes = chain.from_iterable(workload.transactions())
        size = config.sink.batch_records // workload.tables[0].groups
        while batch := list(islice(changes, size)):
            for table, net in _folded(batch).items():
                _write(target, TableName(schema, table.name), table, net.values())
            recording.calls.append(lambda cursor: cursor.connection.commit())
        target._cursor = cursor
        return timed(database, lambda: [call(cursor) for call in recording.calls])


def _folded(changes):
    """By table and id: the row before the first change, and after the last."""
    tables = defaultdict(dict)
    for table, old, new in changes:
        key = (old or new)[0]
        tables[table][key] = tables[table].get(key, [old])[0], new
    return tables


def _write(target, name, table, rows):
    columns, key = tuple(table.columns), ("id",)
    if not table.has_key:
        target.delete_equals(name, columns, Cells.of([old for old, _ in rows]))
        target.insert_rows(name, columns, Cells.of([new for _, new in rows]))
        return
    if gone := [old[:1] for old, new in rows if old and not new]:
        target.delete_rows(name, key, Cells.of(gone))
    if changed := [(*new[1:], new[0]) for old, new in rows if old and new]:
        target.update_rows(name, columns[1:], key, Cells.of(changed))
    if added := [new for old, new in rows if new and not old]:
        target.insert_rows(name, columns, Cells.of(added))
