"""Plays a case through the publisher and the sink, a replay or a repair, and judges the target."""

from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress
from types import SimpleNamespace

from oni_shared.config import Config
from oni_shared.core.sqltext import StatementWriter
from oni_sinks.dead_letters.retry import Retrier
from oni_sinks.dead_letters.store import LetterStore
from oni_sinks.drivers import make_target
from tests.model.feed import Feed, columns_of
from tests.model.replica import Replica
from tests.model.source import Source
from tests.support.memory_kafka import MemoryTopic, SinkProcess
from tests.support.replaying import Replaying
from tests.support.verifying import reports


class Killed(BaseException):
    pass


def play(case, target, folder):
    """Raises unless the target ends as it should. `folder` is empty."""
    kind = {"replay": _Replay, "repair": _Repair}.get(case["shape"]["mode"], _Stream)
    with ExitStack() as stack:
        game = kind(case["shape"], target, folder, stack)
        for name, *arguments in case["events"]:
            if act := getattr(game, name, None):
                act(*arguments)
        game.end()


def _kill_after(target, calls):
    """As that call to the driver returns, which may be a commit."""
    driver = target._driver

    @contextmanager
    def mortal():
        nonlocal calls
        with driver():
            yield
        if (calls := calls - 1) == 0:
            raise Killed

    target._driver = mortal
    return target


class _Game:
    def __init__(self, shape, target, folder, stack):
        self.shape, self.target = shape, target
        self.source = Source(shape)
        self.feed = Feed(self.source)
        self.replica = Replica(target, self.source)
        self.sink = {
            "group": "g",
            "apply": shape["apply"],
            "on_error": shape["on_error"],
            "on_conflict": "converge" if shape["mode"] == "converge" else "stop",
            "batch_records": shape["sink_batch"],
        }
        self.topic = stack.enter_context(
            MemoryTopic(
                partitions=3,
                batch_records=shape["producer_batch"],
                table_groups=[["*"]] * shape["are_grouped"],
            ).serving()
        )
        targets = {"kafka": {"brokers": "memory", "topic": "t"}, target.name: target.settings}
        self.config = Config(sink=self.sink, target=targets)
        self.noted = {table: set() for table in ("parent", "child") if shape["has_notes"]}
        """The rows that have had a note, for each table in which a note must stay with its row."""
        self.pinned = set() if shape["has_pins"] else None
        self.states = [self.state()]

    def commit(self, statements, is_deferred):
        if changes := self.source.commit(statements, is_deferred):
            self.feed.log(changes)
            self.states.append(self.state())

    def state(self):
        return [self.expected(table, self.plain_columns(table)) for table in self.source.rows]

    def plain_columns(self, table):
        return [name for name in self.feed.tables[table].types if name != "doc"]

    def expected(self, table, columns=None):
        rows = (self.feed.spelled(table, row) for row in self.source.rows[table])
        return Counter(tuple(row[name] for name in columns or row) for row in rows)

    def check_rows(self):
        for table in self.source.rows:
            found, wanted = self.replica.rows(table), self.expected(table)
            assert found == wanted, f"{table} has {found - wanted}, and lacks {wanted - found}"

    def check_own(self):
        """What only the target has must have followed its row."""
        source, spelled = self.source, self.feed.spelled
        for table, noted in self.noted.items():
            wanted = Counter(
                (
                    *source.key(table, spelled(table, row)),
                    row["self"] if row["self"] in noted else None,
                )
                for row in source.rows[table]
            )
            found = self.replica.rows(table, [*source.keys[table], "note"])
            assert found == wanted, f"the notes of {table} are {found}, not {wanted}"
        if self.pinned is not None:
            rows = (row for row in source.rows["parent"] if row["self"] in self.pinned)
            wanted = Counter((row["self"], spelled("parent", row)["id"]) for row in rows)
            found = self.replica.rows("pin", ["self", "parent"])
            assert found == wanted, f"the pins are {found}, not {wanted}"

    def add_own(self):
        for table, noted in self.noted.items():
            for row in self.source.rows[table]:
                if row["self"] not in noted:
                    noted.add(row["self"])
                    self.replica.note(table, self.feed.spelled(table, row), row["self"])
        for row in self.source.rows["parent"] if self.pinned is not None else ():
            if row["self"] not in self.pinned:
                self.pinned.add(row["self"])
                parent = self.feed.spelled("parent", row)["id"]
                self.replica.insert("pin", {"self": row["self"], "parent": parent})

    def check_triggers(self):
        """Suspending a table's own foreign keys silences its triggers on PostgreSQL."""
        shape, table = self.shape, self.shape["triggers"]
        is_linked = shape["foreign_keys"] or (shape["has_pins"] and table == "parent")
        if table and not (is_linked and self.target.name == "postgres"):
            wanted = {(str(id_), v) for id_, v in self.expected(table, ["id", "v"])}
            missed = wanted - self.replica.rows("seen", ["id", "v"]).keys()
            assert not missed, f"no trigger saw {missed}"


class _Stream(_Game):
    def __init__(self, shape, target, folder, stack):
        super().__init__(shape, target, folder, stack)
        self._sinks = []
        self._turn = 0
        self._is_missing_rows = False
        stack.callback(self._stop)
        if shape["mode"] == "letters":
            self.noted, self.pinned = {}, None

    def forget(self):
        """What has committed so far came before the capture, so a load must bring it."""
        self.feed.unpublished.clear()
        self.load(list(self.source.rows))

    def publish(self, transactions, seals):
        for _ in range(min(transactions, len(self.feed.unpublished))):
            self.topic.publisher.write([self.feed.next_transaction()])
        if seals:
            self.topic.publisher.flush()

    def load(self, tables):
        self.feed.start_load(tables)
        self.noted = {table: noted for table, noted in self.noted.items() if table not in tables}
        self.pinned = None if "parent" in tables else self.pinned

    def chunk(self, rows):
        for transaction in self.feed.chunk(rows) if self.feed.to_load else ():
            self.topic.publisher.write([transaction])

    def step(self, steps):
        self.topic.publisher.flush()
        for _ in range(steps):
            self._step()
        if self.shape["mode"] == "strict" and self.shape["processes"] == 1:
            state = [self.replica.rows(t, self.plain_columns(t)) for t in self.source.rows]
            assert state in self.states, f"the source never committed {state}"

    def kill(self, calls):
        self._start()
        _kill_after(self._sinks[calls % len(self._sinks)].target, calls)

    def reset(self, share):
        """Back to any mark that the sinks have passed."""
        self._drain()
        self._stop()
        self.topic.reset(int(share * len(self.topic.mark_ends)))
        self.noted = {}

    def retry(self):
        while any(sink.is_in_transaction for sink in self._sinks):
            self._step()
        with closing(make_target(self.target.name, self.config)) as target:
            target.connect()
            store = LetterStore(target, "g")
            due = dict.fromkeys((row["stream_id"], row["seq"]) for row in store.listed())
            target.commit()
            outcomes = list(Retrier(target, "g").retry_each(due))
            return store.listed(), outcomes

    def settle(self):
        self.publish(len(self.feed.unpublished), True)
        self._drain()
        if self.shape["mode"] != "letters" and not self.feed.to_load:
            self.check_rows()
            self.check_own()
            self.add_own()

    def end(self):
        while self.feed.to_load:
            self.chunk(3)
        self.settle()
        if self.shape["mode"] == "letters":
            self._stop()
            self.replica.mend()
            left, outcomes = self.retry()
            if any(letter["op"] == "truncate" for letter in left):
                return
            assert not left, outcomes
            self.check_rows()
        self.check_triggers()

    def _start(self):
        while len(self._sinks) < self.shape["processes"]:
            self._sinks.append(SinkProcess(self.target.name, self.config))

    def _stop(self):
        while self._sinks:
            self._sinks.pop().close()

    def _step(self, sink=None):
        """One thread plays them all, so one that holds locks goes on until it has let them go."""
        self._start()
        self._turn += 1
        holder = next((each for each in self._sinks if each.is_in_transaction), None)
        sink = holder or sink or self._sinks[self._turn // 3 % len(self._sinks)]
        try:
            return sink.step() or holder is not None
        except Killed:
            self._sinks.remove(sink)
            sink.close()
            return True

    def _drain(self):
        self.topic.publisher.flush()
        for _ in range(5000):
            self._start()
            sinks = list(self._sinks)
            if not [sink for sink in sinks if sink in self._sinks and self._step(sink)]:
                return
        raise AssertionError("the sinks never catch up")


class _Replay(_Game):
    def __init__(self, shape, target, folder, stack):
        super().__init__(shape, target, folder, stack)
        self._replaying = replaying = Replaying(folder, target)
        replaying.sink = self.sink
        for name, columns in columns_of(shape).items():
            table = self.feed.tables[name]
            lines = [f"{column} {type_}" for column, type_ in columns.items()]
            lines += [f"PRIMARY KEY ({', '.join(table.key)})"] * bool(table.key)
            lines += [f"UNIQUE ({', '.join(key)})" for key in table.unique]
            replaying.ddl = f"{replaying.ddl or ''}CREATE TABLE {name} ({', '.join(lines)});\n"

    def publish(self, transactions, _=None):
        for _ in range(min(transactions, len(self.feed.unpublished))):
            transaction = self.feed.next_transaction()
            changes = (change[:2] + change[3:5] for change in transaction.changes)
            sql = [StatementWriter(table).statement(op, *rows) for op, table, *rows in changes]
            self._replaying.write(transaction.commit_lsn, *sql, form="json")

    def kill(self, calls):
        sound = self._replaying.sink_target
        self._replaying.sink_target = lambda: _kill_after(sound(), calls + 20)
        with suppress(Killed):
            self._replay()
        self._replaying.sink_target = sound

    def settle(self):
        self.publish(len(self.feed.unpublished))
        self._replay()
        self.check_rows()
        self.check_own()
        self.add_own()

    def end(self):
        self.settle()
        self.check_triggers()

    def _replay(self):
        if any(self._replaying.folder.iterdir()):
            self._replaying.run()


class _Repair(_Game):
    """The target has the rows of one moment, and is repaired from an export of the last."""

    _stale = None

    def settle(self):
        self._stale = self.source.copy()

    def end(self):
        for table, rows in (self._stale or {}).items():
            for row in rows:
                self.replica.insert(table, self.feed.spelled(table, row))
        export = SimpleNamespace(
            is_export=True,
            tables=list(self.feed.tables.values()),
            scan=lambda table: (
                self.feed.spelled(table.name, row) for row in self.source.rows[table.name]
            ),
        )
        found = reports(self.config, self.target.name, export, repair=True)
        assert all(report.agrees for report in found.values()), found
        self.check_rows()
