"""Follows the member's events, and recovers from whatever a retry can cure."""

import logging
from contextlib import closing
from time import monotonic

from confluent_kafka import KafkaException

from oni_shared.config import Config
from oni_shared.errors import ConfigError, OniError
from oni_shared.failpoints import failpoint
from oni_shared.kafka.clients import check_login
from oni_shared.kafka.transactions import passing_reason
from oni_shared.targets import DEBEZIUM
from oni_sinks.app import SinkApp
from oni_sinks.debezium.formats import Format, Json, PlainJson
from oni_sinks.debezium.output import Output
from oni_sinks.debezium.publishing import Publishing
from oni_sinks.dialects.base import Dialect
from oni_sinks.health import Health
from oni_sinks.meter import Meter
from oni_sinks.naming import Naming
from oni_sinks.reading.batches import Batch, Event
from oni_sinks.reading.follower import Follower
from oni_sinks.reading.notes import GroupNotes
from oni_sinks.reading.probe import Probe, topic_problem

log = logging.getLogger(__name__)

_BATCH_RECORDS = 15_000


def with_own_defaults(config: Config) -> Config:
    """Kafka gains nothing from a database's large batches, and events are larger than records."""
    if "batch_records" in config.sink.model_fields_set:
        return config
    sink = config.sink.model_copy(update={"batch_records": _BATCH_RECORDS})
    return config.model_copy(update={"sink": sink})


def check_settings(config: Config, group: str, has_to_reach: bool) -> Format:
    if (settings := config.target.debezium) is None:
        raise ConfigError(
            "The configuration has no target.debezium section. Add one, with a prefix."
        )
    check_login(config.kafka, group)
    format_: Format = Json() if settings.format == "json" else PlainJson()
    if settings.schema_registry is not None:
        try:
            from oni_sinks.debezium.avro import Avro

            format_ = Avro(settings.schema_registry)
        except ImportError as error:
            raise ConfigError(
                f"The registry's client cannot be loaded: {error}. In oni's folder, run "
                "`pip install '.[avro]'`."
            ) from None
    if has_to_reach:
        with closing(Probe(config.kafka, group)) as probe:
            if problem := topic_problem(probe, may_be_missing=True):
                raise OniError(problem)
        log.info("Kafka is ready for group %s.", group)
    return format_


class Republisher:
    def __init__(
        self, config: Config, format_: Format, until_caught_up: bool, app: SinkApp, health: Health
    ) -> None:
        settings, self._group = config.target.debezium, config.sink.group_of(DEBEZIUM)
        assert settings is not None
        self.meter = Meter()
        self._kafka, self._health, self._stopping = config.kafka, health, app.stopping
        self._until_caught_up = until_caught_up
        self._notes, naming = GroupNotes(app.control, self._group), Naming(config.sink, Dialect())
        self._output = output = Output(config, settings, self._group, app.member)
        self._follower = Follower(
            config, self._group, app.member, output, self._notes, naming.is_wanted
        )
        self._publishing = Publishing(
            config, settings, format_, output, naming, self._notes, self._follower.commit
        )

    def check(self) -> None:
        with closing(Probe(self._kafka, self._group)) as probe:
            if problem := topic_problem(probe):
                if self._until_caught_up:
                    raise OniError(problem)
                log.warning("%s Waiting for it.", problem)

    def handle(self, event: Event) -> None:
        if self._stopping.is_set():
            return
        began, count = monotonic(), 0
        if not isinstance(event, Batch):
            self._output.close()
        try:
            with closing(self._follower.take(event)) as transactions:
                for whole in transactions:
                    self._publishing.publish(whole)
                    count += len(whole.changes)
                    failpoint("sink.applied")
        except KafkaException as exception:
            reason = passing_reason(exception, "the sink")
            self._health.is_stuck(reason)
            self._output.close()
            self._stopping.wait(1)
            self._follower.rejoin(f"Publishing failed: {reason}")
            return
        self._health.target_is_up()
        if isinstance(event, Batch) and event.segments:
            self.meter.add_batch(event.segments, count, began)
            self._health.kafka_has_delivered()
            self._health.is_moving()
            self._notes.has_advanced()
            if count:
                failpoint("sink.after_commit")
        if self._until_caught_up and self._follower.is_caught_up:
            self._stopping.set()

    def close(self) -> int:
        self._output.close()
        self._follower.close()
        return self.meter.changes
