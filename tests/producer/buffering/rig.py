"""A source and a Kafka of a few lines each, around the real buffer."""

from dataclasses import replace
from threading import Event

from oni_producer.model.events import Progress, Transaction
from oni_producer.model.position import Position
from oni_producer.model.roles import OutputInterruptedError
from oni_producer.outputs.buffer.output import BufferedOutput
from oni_producer.outputs.kafka.checkpoint import Checkpoint
from oni_shared.changes import Change
from oni_shared.config import Config
from oni_shared.record import Op
from oni_shared.schema import Column, Table
from oni_shared.types import parse_type
from tests.support.pipeline import wait_until

TABLE = Table("informix", "t", (Column("id", parse_type("integer")),), ("id",))


def at(number):
    return Position(number * 10, number * 10)


def logged(number, rows=1):
    lsn = number * 10
    changes = [Change(Op.INSERT, TABLE, lsn, None, {"id": [number, row]}) for row in range(rows)]
    return Transaction(number, 0, 1, 2, lsn - 5, lsn, changes, at(number - 1), at(number))


def rows_of(*transactions):
    return [change.after for each in transactions for change in each.changes]


class FakeKafka:
    """Commits on `flush`. After `rows_left` more rows it commits those, and goes down unheard."""

    def __init__(self):
        self.stored = self.checkpoint = Checkpoint("stream", "writer", "source", None, at(0))
        self.rows = []
        self.is_up = True
        self.rows_left = None
        self.refusal = None

    def connect(self, resumes=False):
        self._check()
        self._state, self._pending = self.stored, []
        self.checkpoint = self.stored
        return self.stored.position

    open = connect

    def write(self, batch):
        for event in batch:
            self._take(event)

    def _take(self, event):
        self._check()
        state = self._state
        if isinstance(event, Progress):
            self._state = replace(state, position=event.position)
            return
        resumes = state.unfinished_lsn is not None
        state = replace(state, seq=state.seq + (not resumes), count=len(event.changes))
        for index, row in list(enumerate(rows_of(event), 1))[state.index * resumes :]:
            whole = index == len(event.changes)
            self._pending.append(row)
            self._state = replace(
                state,
                index=index,
                position=event.after if whole else event.before,
                unfinished_lsn=None if whole else event.commit_lsn,
            )
            if self.rows_left is not None:
                self.rows_left -= 1
                if not self.rows_left:
                    self._commit()
                    self.is_up, self.rows_left = False, None
                    self._check()

    def flush(self):
        self._check()
        self._commit()
        self.checkpoint = self.stored

    def summary(self):
        return ""

    def close(self):
        pass

    def _commit(self):
        self.rows += self._pending
        self.stored, self._pending = self._state, []

    def _check(self):
        if self.refusal:
            raise self.refusal
        if not self.is_up:
            raise OutputInterruptedError("Kafka is down")


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self.kafka = FakeKafka()
        self.settings = {
            "memory_max_bytes": 2000,
            "disk_overflow_path": folder,
            "disk_max_bytes": 10**7,
            "target_check_seconds": 0.002,
        }
        self.output = None

    def build(self, source="source", topic="t", moves=False):
        config = Config(buffering=self.settings, target={"kafka": {"brokers": "b", "topic": topic}})
        self.stop = Event()
        return BufferedOutput(config, source, lambda halt: self.kafka, self.stop, moves)

    def start(self, **options):
        self.close()
        self.output = self.build(**options)
        return self.output.open()

    def go_down(self):
        if self.output is None:
            self.start()
        self.kafka.is_up = False
        return self.output.open()

    def come_back(self):
        self.kafka.is_up = True
        wait_until(lambda: self.output._has_connected(0.01), "the probe")

    def write(self, *events):
        for event in events:
            self.output.write([event])

    def kill(self):
        self.output._has_stopped = True
        self.close()

    def close(self):
        if self.output is not None:
            probe = self.output._probe
            self.output.close()
            if probe is not None:
                probe._outcome.exception(10)
        self.output = None

    def files(self):
        return sorted(self.folder.glob("*.buf"), key=lambda path: int(path.stem.split("_")[1]))
