"""How the sink is doing. Any thread may update it or read it."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from threading import Event as Flag
from threading import Lock
from time import monotonic
from typing import Any, NamedTuple

log = logging.getLogger(__name__)

_REMINDER_SECONDS = 60


class Outage(NamedTuple):
    since: datetime
    reason: str

    def __str__(self) -> str:
        return f"since {self.since:%Y-%m-%d %H:%M:%S} UTC: {self.reason}"


class Retention(NamedTuple):
    seconds_left: float | None = None
    """Until Kafka may delete the oldest unread record; 0 once it has. None if none can expire."""
    warning: str = ""


class HealthStatus(NamedTuple):
    target: str
    target_outage: Outage | None = None
    kafka_outage: Outage | None = None
    retention: Retention = Retention()
    failing: Outage | None = None
    """The same work fails again and again."""
    waiting: Outage | None = None
    """A statement is unanswered."""

    @property
    def stall(self) -> Outage | None:
        return self.failing or self.waiting

    @property
    def problems(self) -> list[str]:
        outages = ((self.target, self.target_outage), ("Kafka", self.kafka_outage))
        found = [f"{name} is offline {outage}. Retrying." for name, outage in outages if outage]
        if self.stall and not self.target_outage:
            found.append(f"Nothing has been applied to {self.target} {self.stall}.")
        return [*found, self.retention.warning] if self.retention.warning else found


class Health:
    """Logs each turn for the worse or better at once, and a lasting problem once a minute."""

    def __init__(self, target: str) -> None:
        self.status = HealthStatus(target)
        """Replaced whole, so a reader needs no lock."""
        self.has_started = False
        self._lock = Lock()
        self._logged = self._delivered = 0.0

    def target_is_up(self) -> None:
        self.has_started = True
        self._update(target_outage=None)

    def target_is_offline(self, reason: str) -> None:
        self._update(target_outage=_continued(self.status.target_outage, reason))

    def is_stuck(self, reason: str) -> None:
        self._update(failing=_continued(self.status.failing, reason))

    def is_moving(self) -> None:
        if self.status.failing:
            self._update(failing=None)

    def watch_statements(self, waited: Callable[[], float], seconds: int, stopping: Flag) -> None:
        """Returns when the sink stops."""
        reason = f"a statement has had no answer for {seconds} s, as when it waits for a lock"
        while not stopping.wait(1):
            if waited() > seconds:
                self._update(waiting=_continued(self.status.waiting, reason))
            elif self.status.waiting:
                self._update(waiting=None)

    def kafka_is_up(self, retention: Retention) -> None:
        self._update(kafka_outage=None, retention=retention)

    def kafka_has_delivered(self) -> None:
        self._delivered = monotonic()
        if self.status.kafka_outage:
            self._update(kafka_outage=None)

    def kafka_is_offline(self, reason: str, since: float) -> None:
        """Not if records have come since then: the question went to a broker that is down."""
        if self._delivered < since:
            self._update(kafka_outage=_continued(self.status.kafka_outage, reason))

    def _update(self, **fields: Any) -> None:
        with self._lock:
            old, new = self.status, self.status._replace(**fields)
            self.status = new
            is_due = _kinds(new) != _kinds(old) or monotonic() - self._logged > _REMINDER_SECONDS
            if new.problems and is_due:
                self._logged = monotonic()
                log.warning("Unhealthy: %s", " ".join(new.problems))
            elif old.problems and not new.problems:
                log.info("Healthy again.")


def _continued(outage: Outage | None, reason: str) -> Outage:
    return Outage(outage.since if outage else datetime.now(UTC), reason)


def _kinds(status: HealthStatus) -> tuple[bool, ...]:
    left, warning = status.retention
    return *map(bool, (status.target_outage, status.kafka_outage, status.stall, warning)), left == 0
