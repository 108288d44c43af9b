"""oni's own commands, with default settings."""

import json
import os
import statistics
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import yaml
from confluent_kafka import OFFSET_BEGINNING, Consumer, ConsumerGroupTopicPartitions, TopicPartition
from confluent_kafka.admin import AdminClient

from benchmarks import unsent
from benchmarks.databases import unique_name
from benchmarks.processes import BenchError, Process, Stopwatch
from benchmarks.source import ReadySource
from benchmarks.workloads import FIRST_TABLE_ID
from oni_shared.config.kafka import KafkaConfig
from tests.support import cdc_records as records
from tests.support.exports import write_export
from tests.support.topics import Topic

RATE = 1000
WARM_UP_CHANGES = 2 * RATE
_POLL_SECONDS = 0.005


class Oni:
    """One workload's way through one topic."""

    def __init__(self, workload, folder, patience):
        self._workload, self._folder, self._patience = workload, folder, patience
        self._brokers = os.environ["ONI_TEST_KAFKA"]
        self.topic = Topic(self._brokers, unique_name())

    def close(self):
        self.topic.delete()

    def publish(self):
        """Times the producer from the first CDC byte to the commit of its last change."""
        with ReadySource(self._workload) as source, self._producer(source) as producer:
            last = sum(kind == records.COMMTX for kind, _ in records.split(self._stream()))
            with self._consumer(f"{self.topic.name}.checkpoints") as checkpoints:

                def has_ended():
                    messages = checkpoints.consume(1000, 0)
                    positions = (json.loads(m.value()) for m in messages if m.key() == b"position")
                    return any((p["seq"], p["index"]) == (last, p["count"]) for p in positions)

                stopwatch = Stopwatch(producer.pid)
                source.serve()
                producer.wait_until(has_ended, "its last change", self._patience, 0.01)
                sample = stopwatch.stop(self._workload.changes)
        self._check_topic()
        return sample

    def publish_unsent(self):
        """The same span, or a dbexport's, for the producer with no Kafka behind it."""
        changes = self._workload.changes
        with ExitStack() as stack:
            if self._workload.name == "dbexport":
                producer = stack.enter_context(self._loader(unsent.COMMAND))
                stopwatch = Stopwatch(producer.pid)
                # A load's beginning and its end count as changes.
                last = unsent.progress(changes + 2)
            else:
                source = stack.enter_context(ReadySource(self._workload))
                producer = stack.enter_context(self._producer(source, unsent.COMMAND))
                stopwatch, last = Stopwatch(producer.pid), unsent.progress(changes)
                source.serve()
            producer.wait_until(lambda: last in producer.log, "its end", self._patience, 0.01)
            return stopwatch.stop(changes)

    def drain(self, database):
        sample = database.time_sink(lambda: self._sink(database), self._patience)
        return sample | {
            "seconds_from_claim": sample["seconds"] + database.locked_until - self._claimed
        }

    def republish(self):
        """Times `oni-sink debezium` from its first read until its last transaction is visible."""
        prefix, admin = unique_name(), AdminClient({"bootstrap.servers": self._brokers})
        config = self._config(self.topic.name) | {"sink": {"group": prefix}}
        config["target"]["debezium"] = {"prefix": prefix}
        with self._consumer(self.topic.name) as consumer:
            ends = [consumer.get_watermark_offsets(p)[1] for p in consumer.assignment()]
        asked = [ConsumerGroupTopicPartitions(prefix)]

        def has_ended():
            found = admin.list_consumer_group_offsets(asked)[prefix].result().topic_partitions
            return found and all(each.offset >= ends[each.partition] - 1 for each in found)

        try:
            with self._start("oni-sink", config, [_program("oni-sink"), "debezium"]) as sink:
                sink.wait_until(lambda: "Reading for" in sink.log, "its start", self._patience)
                stopwatch = Stopwatch(sink.pid)
                sink.wait_until(has_ended, "the end", self._patience, 0.05)
                return stopwatch.stop(self._workload.changes)
        finally:
            names = [name for name in admin.list_topics().topics if name.startswith(prefix)]
            for request in admin.delete_topics(names).values() if names else ():
                request.result()

    def follow(self, database):
        """The time from each commit at the source until a query of the target shows it."""
        table, size, delays = self._workload.tables[0], self._workload.size, []
        with (
            ReadySource(self._workload) as source,
            self._producer(source),
            self._sink(database) as sink,
        ):
            started = source.serve(RATE)

            def has_ended():
                [(newest,)] = database.query(f"SELECT coalesce(max(id), 0) FROM {table.name}")
                elapsed = time.monotonic() - started
                delays.extend(elapsed - n / RATE for n in range(len(delays), newest))
                return newest == size

            sink.wait_until(has_ended, "the last row", self._patience, _POLL_SECONDS)
            sink.wait_until(lambda: database.is_closed(table), "the end", self._patience)
        database.check()
        percentiles = statistics.quantiles(delays[WARM_UP_CHANGES:], n=100, method="inclusive")
        return {"p50_ms": 1000 * percentiles[49], "p99_ms": 1000 * percentiles[98]}

    def load(self, database):
        """A dbexport, from the start of its check until its last row is visible."""
        [table] = self._workload.tables
        self.topic.create(KafkaConfig.model_fields["partitions"].default)
        with self._sink(database) as sink, self._loader():
            stopwatch = Stopwatch(sink.pid)
            sink.wait_until(lambda: database.is_closed(table), "the end", self._patience, 0.02)
            sample = stopwatch.stop(self._workload.changes)
        database.check()
        return sample

    def by_hand(self, database):
        """The commands that drain this topic into an empty target, and publish to a new one."""
        capture = self._write_capture(self._folder / f"{self._workload}-capture")
        name = f"{self._workload}-{database.name}"
        sink = self._write(f"{name}-sink.yml", self._sink_config(database))
        config = self._config(unique_name()) | {"source": {"replay": str(capture)}}
        producer = self._write(f"{name}-producer.yml", config)
        return [
            f"{_program('oni-sink')} {database.name} --until-caught-up -c {sink}",
            f"{_program('oni-producer')} -c {producer}",
        ]

    def _write_capture(self, folder):
        tables, descriptions = [], b""
        for number, table in enumerate(self._workload.tables, FIRST_TABLE_ID):
            types = {name: spellings[0] for name, spellings in table.columns.items()}
            columns = [{"name": name, "type": type_} for name, type_ in types.items()]
            entry = {"id": number, "owner": "informix", "name": table.name, "columns": columns}
            tables.append(entry | {"key": ["id"] * table.has_key})
            descriptions += records.tabschema(number, types)
        catalog = {"version": 1, "database": "bench", "locale": "en_US.819", "tables": tables}
        folder.mkdir(exist_ok=True)
        (folder / "catalog.json").write_text(json.dumps(catalog))
        (folder / "stream.cdc").write_bytes(descriptions + self._stream())
        return folder

    def _stream(self):
        return b"".join([data for data, _ in self._workload.reads])

    def _check_topic(self):
        """Counts the changes. Their values are checked in each target that the topic fills."""
        found, expected = 0, self._workload.changes
        with self._consumer(self.topic.name, **{"enable.partition.eof": True}) as consumer:
            unfinished = {each.partition for each in consumer.assignment()}
            while unfinished:
                for message in consumer.consume(10_000, 0.05):
                    if message.error():
                        unfinished.discard(message.partition())
                    else:
                        found += message.key() is not None
        if found != expected:
            raise BenchError(f"the topic holds {found:,} changes instead of {expected:,}")

    def _consumer(self, topic, **more):
        settings = {"bootstrap.servers": self._brokers, "group.id": topic, "log_level": 2}
        settings |= {"enable.auto.commit": False, "isolation.level": "read_committed"}
        consumer = Consumer(settings | {"fetch.queue.backoff.ms": 10} | more)
        partitions = consumer.list_topics(topic, 30).topics[topic].partitions
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in partitions])
        return closing(consumer)

    def _config(self, topic):
        kafka = {"brokers": self._brokers, "topic": topic}
        return {"target": {"mode": "kafka", "kafka": kafka}, "logging": {"pidfile": ""}}

    def _sink_config(self, database):
        config = self._config(self.topic.name) | {"sink": {"group": unique_name()}}
        config["target"][database.name] = database.settings
        return config

    @contextmanager
    def _loader(self, command=None):
        [table] = self._workload.tables
        rows = [new for transaction in self._workload.transactions() for _, _, new in transaction]
        columns = table.create_source().partition("(")[2][:-1]
        export = write_export(self._folder, "bench", **{table.name: (columns, rows)})
        config = self._config(self.topic.name) | {"source": {"dbexport": str(export)}}
        with self._start("oni-producer", config, command) as producer:
            producer.wait_until(lambda: "Checking every" in producer.log, "a check", self._patience)
            yield producer

    @contextmanager
    def _producer(self, source, command=None):
        config = self._config(self.topic.name) | {"source": source.settings}
        with self._start("oni-producer", config, command) as producer:
            # An earlier session only asks for the log's position.
            producer.wait_until(lambda: "Capturing" in producer.log, "its start", self._patience)
            producer.wait_until(source.is_captured, "a CDC session", self._patience)
            yield producer

    @contextmanager
    def _sink(self, database):
        command = [_program("oni-sink"), database.name]
        with self._start("oni-sink", self._sink_config(database), command) as sink:
            sink.wait_until(lambda: "Applying partitions" in sink.log, "a claim", self._patience)
            self._claimed = time.monotonic()
            yield sink

    def _start(self, program, config, command):
        path = self._write(f"{self._workload}-{program}.yml", config)
        return Process([*(command or [_program(program)]), "-c", path], path.with_suffix(".log"))

    def _write(self, name, config):
        path = self._folder / name
        path.write_text(yaml.safe_dump(config))
        return path


def _program(name):
    return Path(sys.executable).with_name(name)
