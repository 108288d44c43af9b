"""Reads a live source as the publisher would."""

import time
from dataclasses import asdict

import orjson
import pytest
from pydantic import TypeAdapter

from oni_producer.informix.database import SourceDatabase
from oni_producer.model.events import Transaction
from oni_producer.model.position import Position
from oni_producer.sources.live import InformixSource
from oni_producer.watching.supervisor import Supervisor
from tests.support.records import events_in

PATIENCE_SECONDS = 30


class Follower:
    def __init__(self, config, position=None, start_lsn=0, record_to=None):
        self.supervisor = Supervisor()
        self.source = InformixSource(SourceDatabase(config), record_to, self.supervisor)
        self.position = position or self.source.first_position(start_lsn)
        self.transactions = []
        """Each one's list of the `id` column."""
        self.commits, self.rows = [], []
        self._events = events_in(self.source.read(self.position))

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, f"gave up, with {self.transactions}"
            event = next(self._events)
            if isinstance(event, Transaction):
                if event.is_logged:
                    rows = [dict(change.after or change.before) for change in event.changes]
                    self.rows += rows
                    self.transactions.append([row["id"] for row in rows])
                    self.commits.append(event.commit_lsn)
                self.position = event.after
            else:
                self.position = event.position
        return self

    def expects(self, *transactions):
        self.until(lambda: len(self.transactions) >= len(transactions))
        assert self.transactions == list(transactions)
        return self

    def started(self):
        earlier = self.position.notes.session
        return self.until(lambda: self.position.notes.session != earlier)

    def absence(self, name="t"):
        """Reads until the table is out of the capture."""
        self.until(lambda: absence_of(self.position, name))
        return absence_of(self.position, name)

    def runs_to_an_error(self):
        self.until(lambda: False)

    def stop(self):
        """The position, as a checkpoint would give it back."""
        self._events.close()
        self.source.close()
        return TypeAdapter(Position).validate_json(orjson.dumps(asdict(self.position)))


def absence_of(position, name):
    return next((a for n, a in position.notes.absent.items() if n.endswith(f".{name}")), None)


def insert(database, *ids):
    for number in ids:
        database.execute("INSERT INTO t (id) VALUES (?)", number)


def with_table(database):
    database.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER)")
    return database


@pytest.fixture
def follow():
    """Starts followers, and stops them after the test."""
    followers = []

    def start(database, position=None, *, start_lsn=0, record_to=None, **settings):
        followers.append(Follower(database.config(**settings), position, start_lsn, record_to))
        return followers[-1]

    yield start
    for follower in followers:
        follower.stop()
