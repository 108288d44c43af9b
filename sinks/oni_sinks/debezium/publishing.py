"""Turns one source transaction into events."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from orjson import dumps, loads

from oni_shared.changes import Change
from oni_shared.config import Config
from oni_shared.config.debezium import DebeziumConfig
from oni_shared.errors import OniError
from oni_shared.kafka.reader import TopicReader
from oni_shared.record import Header, Op
from oni_shared.schema import Table
from oni_shared.schema_change import Add, Rekey, Rename, RenameTable, SchemaChange
from oni_shared.targets import DEBEZIUM
from oni_sinks.debezium import schemas
from oni_sinks.debezium.emptying import has_events, held_rows
from oni_sinks.debezium.events import TableEvents, moment_of
from oni_sinks.debezium.formats import Format, Writer
from oni_sinks.debezium.netting import untangled
from oni_sinks.debezium.output import Output
from oni_sinks.naming import Naming
from oni_sinks.reading.follower import Whole
from oni_sinks.reading.notes import GroupNotes

log = logging.getLogger(__name__)

_DDL, _READ = Op.DDL, Op.READ
_EMPTYING = (Op.TRUNCATE, Op.LOAD_BEGIN)
_DELETES_A_COMMIT = 50_000


@dataclass
class Publishing:
    config: Config
    settings: DebeziumConfig
    format: Format
    output: Output
    naming: Naming
    notes: GroupNotes
    commit: Callable[[], None]
    """Of the transactions before the one in hand."""

    def __post_init__(self) -> None:
        self._tables: dict[str, TableEvents] = {}
        self._holders: dict[str, str] = {}
        self._metadata: tuple[Writer, Writer] | None = None

    def publish(self, whole: Whole) -> None:
        header, now_ms = whole.header, time.time_ns() // 10**6
        is_logged = header.commit_lsn is not None and header.txid is not None
        moment, changes = moment_of(header, not is_logged, now_ms), untangled(whole.changes)
        emptied = [change for change in whole.changes if change.op in _EMPTYING]
        if whole.overlap and header.load is None:
            # A rewind repeats it, and rows without a key would be there twice.
            changes = (change for change in changes if change.table.key)
            emptied = [change for change in emptied if change.table.key]
        if emptied and self.settings.on_truncate != "event":
            changes = self._after_emptying(changes, emptied, header, moment)
        has_metadata = is_logged and self.settings.transaction_metadata
        id_ = b'"%d:%d"' % (header.txid or 0, int(header.commit_lsn or "0", 16)) * has_metadata
        if counts := self._send(changes, header, moment, id_):
            total = sum(counts.values())
            collections = [{"data_collection": n, "event_count": c} for n, c in counts.items()]
            self._mark(b"END", id_, header.committed, b"%d" % total, dumps(collections))

    def _send(
        self, changes: Iterable[Change], header: Header, moment: bytes, id_: bytes
    ) -> dict[str, int]:
        """Returns the number of events by table, if there is an id to tell it under."""
        send, counts, total = self.output.send, dict[str, int](), 0
        for change in changes:
            if change.op is _DDL:
                self._follow(change, header)
                continue
            events = self._tables.get(change.table.full_name)
            if events is None or events.table is not change.table:
                events = self._events_of(change.table, header)
            for op, key, before, after in _steps(events, change):
                block = b"null"
                if id_:
                    if not total:
                        self._mark(b"BEGIN", id_, header.started, b"null", b"null")
                    total += 1
                    counts[events.collection] = place = counts.get(events.collection, 0) + 1
                    block = b'{"id":%b,"total_order":%d,"data_collection_order":%d}' % (
                        id_,
                        total,
                        place,
                    )
                value = events.value(op, before, after, change.lsn, moment, block)
                if op == b"t":
                    self._send_truncate(events, value, change)
                    continue
                send(events.topic, events.partition, key, value)
                if op == b"d" and key is not None:
                    send(events.topic, events.partition, key, None)
        return counts

    def _mark(
        self,
        status: bytes,
        id_: bytes,
        seconds: int | None,
        count: bytes,
        collections: bytes,
    ) -> None:
        topic = f"{self.settings.prefix}.transaction"
        if self._metadata is None:
            self.output.ensure_topic(topic, False, 1)
            key = self.format.writer(f"{topic}-key", schemas.TRANSACTION_KEY)
            self._metadata = key, self.format.writer(f"{topic}-value", schemas.TRANSACTION_VALUE)
        payload = b'{"status":"%b","id":%b,"event_count":%b,"data_collections":%b,"ts_ms":%d}'
        value = self._metadata[1](
            payload % (status, id_, count, collections, 1000 * (seconds or 0))
        )
        self.output.send(topic, 0, self._metadata[0](b'{"id":%b}' % id_), value)

    def _events_of(self, table: Table, header: Header) -> TableEvents:
        schema, name = self.naming.target_name(table.owner, table.name)
        topic = f"{self.settings.prefix}.{schema or table.owner}.{name}"
        if (holder := self._holders.setdefault(topic, table.full_name)) != table.full_name:
            raise OniError(
                f"{holder} and {table.full_name} would share the topic {topic}. "
                "Part them with sink.schemas or sink.tables."
            )
        if (known := self._tables.get(table.full_name)) is None or known.table is not table:
            # A `t` event has no key, so it suits neither compaction nor several partitions.
            has_keys = bool(table.key) and self.settings.on_truncate != "event"
            self.output.ensure_topic(
                topic, has_keys, self.config.kafka.partitions if has_keys else 1
            )
            known = TableEvents(table, topic, header.database, self.settings, self.format)
        self._tables[table.full_name] = known
        return known

    def _follow(self, change: Change, header: Header) -> None:
        """No event says what an ALTER did to the rows that consumers hold, so a load must."""
        altered, name = SchemaChange.from_json(change.detail or {}), change.table.full_name
        if old := altered.old_name:
            self._holders = {
                t: n for t, n in self._holders.items() if n != f"{old.owner}.{old.name}"
            }
        outdates = any(
            isinstance(step, Rename | Rekey | RenameTable)
            or (isinstance(step, Add) and step.fill is not None)
            for step in altered.steps
        )
        if outdates and not altered.reload:
            self.notes.ask_for_load(name, header.seq)
            if not self.notes.has_asked(name):
                raise OniError(
                    f"{name} was altered, and its consumers need its rows again. Their load cannot "
                    f"be asked for on {self.config.kafka.control_topic}: see docs/kafka.md."
                )
            log.info("%s was altered, so its rows will be loaded again.", name)

    def _send_truncate(self, events: TableEvents, value: bytes, change: Change) -> None:
        """A first load has nothing to empty."""
        if change.op is Op.LOAD_BEGIN:
            self.commit()
            with self._reading(events) as reader:
                if not has_events(reader):
                    return
        self.output.send(events.topic, 0, None, value)

    def _after_emptying(
        self, changes: Iterable[Change], emptied: list[Change], header: Header, moment: bytes
    ) -> Iterator[Change]:
        """Empties those tables first. Returns the changes that are left to send."""
        waiting = Counter(change.table.full_name for change in emptied)
        for change in emptied:
            self._empty(self._events_of(change.table, header), change, moment)
        for change in changes:
            if change.op in _EMPTYING:
                waiting[change.table.full_name] -= 1
            elif waiting[change.table.full_name] <= 0:
                yield change

    def _empty(self, events: TableEvents, change: Change, moment: bytes) -> None:
        """It commits as it goes. A second try finds only the rows that are left."""
        self.commit()
        if self.settings.on_truncate == "stop":
            with self._reading(events) as reader:
                if has_events(reader):
                    raise OniError(
                        f"{events.table.full_name} is emptied, by a {change.op}. To go on, set "
                        "target.debezium.on_truncate to deletes or event."
                    )
            return
        facts = loads(b'{"source":{%b}' % moment)

        def as_delete(event: dict[str, Any]) -> None:
            source = (
                event["source"]
                | facts["source"]
                | {"change_lsn": str(change.lsn) if change.lsn else None}
            )
            event |= facts | {"before": event["after"], "after": None, "op": "d"}
            event |= {"source": source, "transaction": None}

        is_compacted = self.output.admin.settings(events.topic)["cleanup.policy"] == "compact"
        with self._reading(events) as reader:
            for count, (key, value) in enumerate(held_rows(reader, self.format, is_compacted), 1):
                partition = 0 if key is None else -1
                self.output.send(
                    events.topic, partition, key, self.format.rewritten(value, as_delete)
                )
                if key is not None:
                    self.output.send(events.topic, partition, key, None)
                if count % _DELETES_A_COMMIT == 0:
                    self.commit()

    def _reading(self, events: TableEvents) -> "closing[TopicReader]":
        group = self.config.sink.group_of(DEBEZIUM)
        return closing(TopicReader(self.config.kafka, group, events.topic))


def _steps(events: TableEvents, change: Change) -> Sequence[tuple[bytes, bytes | None, Any, Any]]:
    """Each event's op, key and rows. A key change is a delete and a create."""
    op, _, _, old, new, _ = change
    if old is None:
        if new is None:
            return [(b"t", None, None, None)] if op in _EMPTYING else []
        after = events.row(new, True)
        return [(b"r" if op is _READ else b"c", events.key(after), None, after)]
    before = events.row(old, False)
    if new is None:
        return [(b"d", events.key(before), before, None)]
    after = events.row(new, True)
    for name in events.table.key:
        if before[name] != after[name]:
            return [
                (b"d", events.key(before), before, None),
                (b"c", events.key(after), None, after),
            ]
    return [(b"u", events.key(after), before, after)]
