"""Applies a capture to a real target in this process. Leaving Kafka out makes it far quicker."""

from contextlib import closing

from oni_producer.sources import open_source
from oni_producer.transaction import Transaction
from oni_shared.config import Config
from oni_shared.record import Body, Header, json_text, lsn_text
from oni_shared.sqltext import StatementWriter
from oni_sinks.apply.changes import Changes
from oni_sinks.apply.refusals import Refusals
from oni_sinks.apply.tables import Tables
from oni_sinks.drivers import make_target
from oni_sinks.reading.merge import Entry
from tests.support.canonical import canonical_rows
from tests.support.capture import Capture


class Direct:
    """Build on `capture`, adjust `source` and `sink`, then `apply`."""

    def __init__(self, folder, target):
        self.target = target
        self.capture = Capture(folder / "capture")
        self.source = {"replay": str(self.capture.folder)}
        self.sink = {}
        self.settings = {}
        self.applied = 0
        """How many source transactions the target has."""

    @property
    def config(self):
        targets = {
            "kafka": {"brokers": "unused", "topic": "t"},
            self.target.name: self.target.settings,
        }
        return Config(source=self.source, sink=self.sink, target=targets, **self.settings)

    def apply(self, batch=1000, again_from=None):
        """Applies what is new, `batch` source transactions at a time, or reprocesses."""
        converge_until = 0
        if again_from is not None:
            converge_until, self.applied = self.applied, again_from
        transactions = self.transactions()
        with closing(make_target(self.target.name, self.config)) as target:
            target.connect()
            target.begin()
            tables = Tables(target, "group")
            tables.stream = "stream"
            tables.ledger.ensure()
            target.commit()
            refusals = Refusals(self.config.sink.on_error, tables.letters)
            changes = Changes(target, tables, refusals)
            while due := transactions[self.applied : self.applied + batch]:
                target.begin()
                changes.apply([entry for entries in due for entry in entries], converge_until)
                tables.save()
                target.commit()
                changes.report()
                refusals.report()
                self.applied += len(due)

    def assert_rows(self, table, *rows):
        assert self.target.rows(table) == canonical_rows(table, rows), table

    def assert_replicated(self, workload):
        for table, rows in workload.expected().items():
            assert self.target.rows(table) == rows, table

    def transactions(self):
        self.capture.save()
        with closing(open_source(self.config)) as source:
            events = source.read(source.first_position(0))
            committed = (event for event in events if isinstance(event, Transaction))
            return [_entries(seq, transaction) for seq, transaction in enumerate(committed, 1)]


def _entries(seq, transaction):
    """Each transaction stands before a mark of its own number."""
    header = Header(1, "stores", 1, seq, transaction.count)
    header = header._replace(overlap=bool(transaction.load), load=transaction.load)
    entries = []
    for index, (op, table, lsn, before, after, detail) in enumerate(transaction.changes()):
        body = Body(
            index=index,
            lsn=lsn_text(lsn),
            op=op.value,
            owner=table.owner,
            table=table.name,
            before=None if before is None else json_text(before),
            after=None if after is None else json_text(after),
            schema=json_text(table.to_json()),
            detail=detail and json_text(detail),
            sql=StatementWriter(table).statement(op, before, after),
        )
        entries.append(Entry(seq, index, header, body, 0, index, seq))
    return entries
