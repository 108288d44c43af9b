"""The parts of the pipeline that faults strike, and how each shows that it has recovered."""

import sys
import threading
from collections import Counter
from contextlib import closing, contextmanager

import MySQLdb
import psycopg
import yaml
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from tests.chaos.fleet import installed
from tests.chaos.load import JOURNAL_NOTE, TABLES
from tests.chaos.proxy import CommitProxy
from tests.support.targets import TARGETS
from tests.support.topics import decode

PARTITIONS = 3
TRANSACTION_TIMEOUT_SECONDS = 2
PAST_THE_TIMEOUTS_SECONDS = 4
"""Longer than the sink's two time-outs, and than Kafka's with the second it takes to act."""
BATCH_RECORDS = 25

_SINK = {"session_timeout_ms": 2000, "idle_transaction_seconds": 3}
_CONNECT = {
    "postgres": lambda database, **login: psycopg.connect(
        **login, dbname=database, autocommit=True
    ),
    "mariadb": lambda **settings: MySQLdb.connect(**settings, charset="utf8mb4", autocommit=True),
}
TARGET_NAMES = tuple(_CONNECT)
# `links` is on another partition than its parent, so on MariaDB one process must take all.
_CASCADING = {"postgres": ["files"], "mariadb": ["files", "links"]}
_NO_CHECKS = {
    "postgres": "SET session_replication_role = replica",
    "mariadb": "SET foreign_key_checks = 0",
}


def kafka_settings(brokers, topic):
    return {
        "brokers": brokers,
        "topic": topic,
        "partitions": PARTITIONS,
        "table_groups": [["folders", "files"]],
        "batch_records": BATCH_RECORDS,
        "mark_interval_ms": 1000,
        "transaction_timeout_ms": TRANSACTION_TIMEOUT_SECONDS * 1000,
        # A producer that starts while the broker is down gives up after this long.
        "flush_timeout_ms": 90_000,
    }


def _write_config(path, **sections):
    path.write_text(yaml.safe_dump(sections | {"logging": {"pidfile": ""}}))
    return path


class Capture:
    """The producer, and a reader that counts what it has published."""

    def __init__(self, fleet, load, folder, source, kafka):
        self.fleet, self.load = fleet, load
        self._topic = kafka["topic"]
        self.control = folder / "control"
        self.control.mkdir()
        source = source | {"control_dir": str(self.control), "snapshot_chunk_rows": 7}
        self._config = _write_config(
            folder / "producer.yml", source=source, target={"mode": "kafka", "kafka": kafka}
        )
        self._lock = threading.Lock()
        self._published = Counter()
        self._reader = Consumer(
            {
                "bootstrap.servers": kafka["brokers"],
                "group.id": "watcher",
                "enable.auto.commit": False,
                "isolation.level": "read_committed",
                "reconnect.backoff.max.ms": 500,
                "fetch.wait.max.ms": 50,
                "log_level": 0,
            }
        )
        self.producer = self.start_producer()

    def start_producer(self, *options, may_exit=False):
        command = (installed("oni-producer"), "-c", self._config, *options)
        return self.fleet.start("producer", *command, may_exit=may_exit)

    def wait_for_session(self):
        self.fleet.wait_until(lambda: "Capturing" in self.producer.log, "capture to begin")
        self._reader.assign(
            [TopicPartition(self._topic, number, OFFSET_BEGINNING) for number in range(PARTITIONS)]
        )

    def published(self):
        """The number of changes in the topic, by table."""
        with self._lock:
            for message in self._reader.consume(100_000, 0):
                if not message.error() and message.key() and decode(message.value())["commit_lsn"]:
                    self._published[message.key().decode().partition(".")[2]] += 1
            return self._published.copy()

    def catch_up(self, beyond=1):
        wanted = self.load.model.changes + beyond
        self.fleet.wait_until(lambda: self.published().total() >= wanted, "the topic to catch up")

    def close(self):
        self._reader.close()


class Replica:
    """A target, and the sink that reaches it through a proxy."""

    def __init__(self, fleet, load, folder, server, kafka, mutant):
        self.fleet, self.load, self.server = fleet, load, server
        self.name = server.name
        self._target = TARGETS[self.name](server.address, kafka["topic"])
        self._target.query("CREATE TABLE seats (id INT PRIMARY KEY, ticket INT UNIQUE, own INT)")
        self._target.query("CREATE TABLE folders (id INT PRIMARY KEY, note VARCHAR(20))")
        for table in _CASCADING[self.name]:
            parent = "FOREIGN KEY (folder) REFERENCES folders (id) ON DELETE CASCADE"
            self._target.query(f"CREATE TABLE {table} (id INT PRIMARY KEY, folder INT, {parent})")
        self.proxy = CommitProxy(int(self._target.settings["port"]), JOURNAL_NOTE.encode())
        # The proxy has to read the statements.
        settings = self._target.settings | {"port": self.proxy.port, "tls": {"mode": "disable"}}
        config = _write_config(
            folder / f"{self.name}.yml",
            target={"mode": "kafka", "kafka": kafka, self.name: settings},
            sink=_SINK | {"group": f"{kafka['topic']}-{self.name}"},
            buffering={"target_check_seconds": 0.5},
        )
        program = (
            [sys.executable, "-m", "tests.chaos.mutant"] if mutant else [installed("oni-sink")]
        )
        self._command = (*program, self.name, "-c", config)
        self.sink = self.start_sink()

    def start_sink(self, *options, may_exit=False):
        return self.fleet.start(f"sink-{self.name}", *self._command, *options, may_exit=may_exit)

    def back_up(self):
        with self._sinks_held() as cursor:
            backup = {}
            for table in self._target.table_names():
                cursor.execute(f"SELECT * FROM {table}")
                backup[table] = cursor.fetchall()
            return backup

    def restore(self, backup):
        """In one transaction, under the sink's open connection."""
        with self._sinks_held() as cursor:
            for table in self._target.table_names():
                cursor.execute(f"DELETE FROM {table}")
                if rows := backup.get(table):
                    marks = ", ".join(["%s"] * len(rows[0]))
                    cursor.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)

    @contextmanager
    def _sinks_held(self):
        with closing(_CONNECT[self.name](**self._target.settings)) as connection:
            cursor = connection.cursor()
            for statement in (_NO_CHECKS[self.name], "BEGIN"):
                cursor.execute(statement)
            cursor.execute("SELECT 1 FROM oni_checkpoint ORDER BY partition_id FOR UPDATE")
            yield cursor
            cursor.execute("COMMIT")

    def reconnect(self):
        self._target.connection.close()
        self._target.connection = _CONNECT[self.name](**self._target.settings)

    def catch_up(self, beyond=1):
        """Every source transaction ends with a row in the journal."""
        wanted = self.load.model.journal_rows + beyond
        self.fleet.wait_until(lambda: self._journal_rows() >= wanted, f"{self.name} to catch up")

    def rows(self, table):
        if table not in self._target.table_names():
            return Counter()
        return Counter(self._target.query(f"SELECT {', '.join(TABLES[table])} FROM {table}"))

    def close(self):
        self.proxy.close()
        self._target.connection.close()

    def _journal_rows(self):
        if "journal" not in self._target.table_names():
            return 0
        return self._target.query("SELECT COUNT(*) FROM journal")[0][0]
