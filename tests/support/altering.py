"""Alters a table of the stand-in under a running source, and applies the stream in this process."""

import time
from dataclasses import asdict

import orjson
from pydantic import TypeAdapter

from oni_producer.informix.database import SourceDatabase
from oni_producer.model.events import Transaction
from oni_producer.model.position import Position
from oni_producer.model.roles import OutputInterruptedError
from oni_producer.pipeline import open_source
from oni_sinks.schema_changes.history import History
from tests.support.direct import Direct
from tests.support.following import absence_of
from tests.support.records import events_in


class Altering(Direct):
    def __init__(self, folder, target, database):
        super().__init__(folder, target)
        self.database = database
        self.control, self.archive = folder / "control", folder / "ddl"
        self.control.mkdir()
        self.archive.mkdir()
        self.source = database.settings | {
            "control_dir": str(self.control),
            "schema_archive_dir": str(self.archive),
        }
        self.published = []
        self.position = self._source = None

    def run(self, *statements):
        for statement in statements:
            self.database.execute(statement)

    def start(self):
        self.stop()
        self._source = open_source(self.config)
        self.position = self.position or self._source.first_position(0)
        self._events = events_in(self._source.read(self.position))

    def stop(self):
        if self._source is not None:
            self._events.close()
            self._source.close()
            self._source = None
            self.position = TypeAdapter(Position).validate_json(orjson.dumps(asdict(self.position)))

    def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            try:
                event = next(self._events)
            except OutputInterruptedError:
                self.start()
                continue
            if isinstance(event, Transaction):
                self.published.append(event)
                self.position = event.after
            else:
                self.position = event.position

    def absence(self, name="t"):
        """Reads until the table is out of the capture."""
        self.until(lambda: absence_of(self.position, name))
        return absence_of(self.position, name)

    def captures(self, name="t"):
        self.until(lambda: any(n.endswith(f".{name}") for n in self.position.notes.tables))

    def ask(self, name):
        (path := self.control / name).touch()
        self.until(lambda: not path.exists())

    def alter(self, *statements, table="t"):
        self.ask(f"release_{table}")
        self.run(*statements)
        self.ask(f"acquire_{table}")

    def alter_while_down(self, *statements):
        self.stop()
        SourceDatabase(self.config).set_full_row_logging(False)
        self.run(*statements)
        SourceDatabase(self.config).set_full_row_logging(True)
        self.start()

    def explain(self, text, suffix=""):
        (self.archive / f"{self.database.name}_t{suffix}.sql").write_text(text)

    def drain(self):
        """Until the load is over, and all that has committed is published."""
        marker = len(self.published)
        self.run(f"INSERT INTO tick VALUES ({marker})")
        self.until(
            lambda: any(next(iter(t.changes)).table.name == "tick" for t in self.published[marker:])
        )
        self.until(lambda: not (self.position.load and self.position.load.tables))

    def settle(self):
        """Also until the watch has had its look, and each load that it asks for is over."""
        count = None
        while count != (count := sum(not each.is_logged for each in self.published)):
            end = time.monotonic() + 0.5
            self.until(lambda end=end: time.monotonic() > end and not self.position.load)
            self.drain()

    def transactions(self):
        return self.published

    def replicate(self, again_from=None):
        self.drain()
        self.apply(batch=1, again_from=again_from)

    def accept(self, state):
        with self.connected() as target:
            target.begin()
            assert len(History(target, "group").decide(state)) == 1
            target.commit()

    @property
    def changes(self):
        """The details of the `ddl` records that say something."""
        changes = (change for transaction in self.published for change in transaction.changes)
        details = (orjson.loads(orjson.dumps(c.detail)) for c in changes if c.op == "ddl")
        return [detail for detail in details if detail["steps"] or detail["reload"]]

    def copy(self, table="t"):
        return self.target.query(f"SELECT * FROM {table} ORDER BY 1")
