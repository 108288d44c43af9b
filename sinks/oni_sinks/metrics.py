"""A sink's metrics and health, read from its parts at each request."""

from collections.abc import Callable, Iterator, Sequence

from prometheus_client.core import Histogram, Metric

from oni_shared import __version__
from oni_shared.monitoring import Families
from oni_sinks.health import Health
from oni_sinks.meter import Meter
from oni_sinks.reading.watch import Watch

_BATCH_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_LAG_BUCKETS = (1, 2, 5, 10, 30, 60, 300, 900, 3600, 6 * 3600, 24 * 3600)


class SinkMetrics:
    def __init__(self, group: str, health: Health, meter: Meter, watch: Watch) -> None:
        self._health = health
        self._meter = meter
        self._watch = watch
        self._families = Families(target=health.status.target, group=group)
        self._histograms: list[Histogram] = []
        meter.observe_batch = self._histogram(
            "oni_sink_batch_seconds", "Time to apply a batch.", _BATCH_BUCKETS
        )
        meter.observe_lag = self._histogram(
            "oni_sink_end_to_end_lag_seconds",
            "From the source's commit to the target's, for each batch's oldest change.",
            _LAG_BUCKETS,
        )

    def is_ready(self) -> bool:
        status = self._health.status
        return self._health.has_started and not (status.target_outage or status.kafka_outage)

    def problems(self) -> list[str]:
        """Without the drivers' words, which name hosts and users. The log has those."""
        status = self._health.status
        outages = {status.target: status.target_outage, "Kafka": status.kafka_outage}
        down = [f"{name} is down." for name, outage in outages.items() if outage]
        down += ["A table is suspended."] * bool(self._meter.suspended)
        is_stalled = status.stall and not status.target_outage
        return [*down, "The sink is making no progress."] if is_stalled else down

    def collect(self) -> Iterator[Metric]:
        yield self._families.by(
            "version", "gauge", "oni_sink_build_info", "Always 1.", {__version__: 1}
        )
        yield from self._target_families()
        yield from self._kafka_families()

    def _target_families(self) -> Iterator[Metric]:
        one, meter = self._families.one, self._meter
        is_up = self._health.status.target_outage is None
        yield one("gauge", "oni_sink_target_up", "0 while the target is away.", is_up)
        is_stalled = self._health.status.stall is not None
        yield one("gauge", "oni_sink_stalled", "1 while it waits or retries in vain.", is_stalled)
        yield one("counter", "oni_sink_applied_changes", "Changes committed.", meter.changes)
        yield one("gauge", "oni_sink_dead_letters", "Changes set aside.", meter.dead_letters)
        suspended = dict.fromkeys(self._meter.suspended, 1)
        meaning = "1 for each table whose changes are passed over."
        yield self._families.by("table", "gauge", "oni_sink_table_suspended", meaning, suspended)
        for histogram in self._histograms:
            [family] = histogram.collect()
            family.samples = [each for each in family.samples if not each.name.endswith("_created")]
            yield family

    def _kafka_families(self) -> Iterator[Metric]:
        one, status = self._families.one, self._health.status
        is_up = status.kafka_outage is None
        yield one("gauge", "oni_sink_kafka_up", "0 while Kafka is away.", is_up)
        offsets, seconds = (is_up and self._watch.lag) or (None, None)
        yield one("gauge", "oni_sink_consumer_lag_offsets", "The group's unread offsets.", offsets)
        yield one("gauge", "oni_sink_consumer_lag_seconds", "Age of the oldest unread.", seconds)
        yield one(
            "gauge",
            "oni_sink_retention_left_seconds",
            "Until Kafka may delete an unread record.",
            status.retention.seconds_left if is_up else None,
        )

    def _histogram(
        self, name: str, meaning: str, buckets: Sequence[float]
    ) -> Callable[[float], None]:
        labels = self._families.labels
        histogram = Histogram(name, meaning, list(labels), buckets=buckets, registry=None)
        self._histograms.append(histogram)
        return histogram.labels(**labels).observe
