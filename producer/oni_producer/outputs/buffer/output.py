"""The output that stands in for Kafka while it is down.

While Kafka is up, events pass straight through and no copy is kept. After a failure the source goes
back to the last checkpoint known to be committed, and the backlog starts there.
"""

import logging
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event

from oni_producer.model.events import Batch, Flush, Progress, Transaction
from oni_producer.model.position import Position
from oni_producer.model.roles import Output, OutputInterruptedError, Source
from oni_producer.outputs.buffer.backlog import Backlog
from oni_producer.outputs.buffer.codec import Codec
from oni_producer.outputs.buffer.files import BufferFolder, FullError
from oni_producer.outputs.buffer.probe import Probe
from oni_producer.outputs.buffer.published import DoesNotFollowError, Point, PublishedFilter
from oni_producer.outputs.kafka.output import KafkaOutput
from oni_producer.watching.stats import BufferState, BufferStatus
from oni_shared.config import Config
from oni_shared.failpoints import failpoint

log = logging.getLogger(__name__)

_WAIT_SECONDS = 0.1
_LAST_PROBE_SECONDS = 4.0


def kafka_output(config: Config, source: Source, stop: Event, move_to: int | None) -> Output:
    def target(halt: Event) -> KafkaOutput:
        return KafkaOutput(config.kafka, source, halt, config.source.start_lsn, move_to)

    if not config.buffering.memory_max_bytes:
        return target(stop)
    return BufferedOutput(config, source.identity, target, stop, moves=move_to is not None)


class _Halt(Event):
    """The stop signal as the target sees it, which a last drain can overrule."""

    def __init__(self, stop: Event) -> None:
        super().__init__()
        self._stop = stop
        self.is_overruled = False

    def is_set(self) -> bool:
        return super().is_set() or (self._stop.is_set() and not self.is_overruled)

    def wait(self, timeout: float | None = None) -> bool:
        self._stop.wait(timeout)
        return self.is_set()


class BufferedOutput:
    def __init__(
        self,
        config: Config,
        source: str,
        target: Callable[[Event], KafkaOutput],
        stop: Event,
        moves: bool = False,
    ) -> None:
        self._settings = settings = config.buffering
        self._stop = stop
        self._halt = _Halt(stop)
        self._target = target(self._halt)
        self._must_connect = moves
        self._state = BufferState.ONLINE
        self._has_stopped = False
        self._probe: Probe | None = None
        self._backlog: Backlog | None = None
        self._folder: BufferFolder | None = None
        if path := settings.disk_overflow_path:
            self._folder = BufferFolder(path, settings.disk_max_bytes, source, config.kafka.topic)
            codec = Codec()
            try:
                if end := self._folder.recover(codec):
                    self._backlog = Backlog(end, settings.memory_max_bytes, self._folder, codec)
            except BaseException:
                self._folder.close()
                raise

    def status(self) -> BufferStatus:
        """Any thread may ask."""
        backlog, folder = self._backlog, self._folder
        memory_bytes = backlog.memory_bytes if backlog else 0
        return BufferStatus(self._state, memory_bytes, folder.size if folder else 0)

    def open(self) -> Position:
        """What the backlog has taken is kept, and the source resumes after it."""
        if self._probe is None:
            try:
                if self._backlog is None or self._must_connect:
                    self._target.open()
                else:
                    self._target.connect()
                self._must_connect = False
            except OutputInterruptedError as error:
                if self._must_connect or self._stop.is_set():
                    raise
                self._go_offline(error)
            else:
                self._drain()
        return (self._backlog.end if self._backlog else self._target.checkpoint).position

    def write(self, batch: Batch) -> None:
        for place, event in enumerate(batch):
            if self._backlog is None:
                self._target.write(batch[place:])
                break
            if not isinstance(event, Flush):
                self._hold(event)

    def _hold(self, event: Transaction | Progress) -> None:
        retry_at = 0.0
        while not self._has_stopped:
            if self._has_connected(_WAIT_SECONDS if retry_at else 0) and (
                unpublished := self._drain()
            ):
                self._go_on_with(event, unpublished)
                return
            if self._backlog is None:
                raise OutputInterruptedError("The buffer does not follow on from the checkpoint")
            if self._state is not BufferState.SUSPENDED or time.monotonic() >= retry_at:
                try:
                    self._backlog.add(event)
                except FullError as error:
                    self._suspend(error)
                    pause = self._settings.target_check_seconds if error.may_clear else float("inf")
                    retry_at = time.monotonic() + pause
                else:
                    if self._state is BufferState.SUSPENDED:
                        log.info("BUFFERING again: the disk has room.")
                        self._state = BufferState.BUFFERING
                    return
            if self._stop.is_set():
                self._shut_down()

    def flush(self) -> None:
        """Waits for Kafka, unless the producer is stopping: then `on_shutdown` decides."""
        if self._backlog is None:
            self._target.flush()
            return
        if self._probe is not None and not self._stop.is_set() and not self._has_connected(0):
            # The error that ended capture would otherwise stay unseen until Kafka is back.
            cause = sys.exception() or "The source has ended."
            log.warning("%s Waiting for Kafka to take the buffer.", cause)
        while self._probe is not None and not self._stop.is_set():
            if self._has_connected(_WAIT_SECONDS) and not self._drain() and self._backlog is None:
                raise OutputInterruptedError("The buffer does not follow on from the checkpoint")
        self._shut_down()

    def summary(self) -> str:
        waiting = self.status().disk_bytes
        return self._target.summary() + (f" {waiting} bytes wait on disk." if waiting else "")

    def close(self) -> None:
        try:
            self._shut_down(may_drain=False)
        finally:
            self._halt.set()
            if self._probe is None:
                self._target.close()
            else:
                self._probe.cancel(self._target.close)
            if self._folder is not None:
                self._folder.close()
            self._folder = self._probe = None

    def _has_connected(self, within: float) -> bool:
        return self._probe is not None and self._probe.has_connected(within)

    def _go_offline(self, cause: OutputInterruptedError) -> None:
        if self._backlog is None:
            start = Point.of(self._target.checkpoint)
            self._backlog = Backlog(start, self._settings.memory_max_bytes, self._folder, Codec())
        lsn = self._backlog.end.position.commit_lsn
        log.warning("%s. BUFFERING the commits after LSN %#x until Kafka is back.", cause, lsn)
        self._start_probing()

    def _start_probing(self) -> None:
        self._state = BufferState.BUFFERING
        seconds = self._settings.target_check_seconds
        self._probe = Probe(lambda: self._target.connect(resumes=True), seconds)

    def _suspend(self, cause: FullError) -> None:
        if self._state is not BufferState.SUSPENDED:
            self._state = BufferState.SUSPENDED
            log.critical(
                "SUSPENDED: the memory buffer is full, and %s. Capture waits for Kafka or for "
                "disk space. Keep the source's log from being overwritten until then.",
                cause,
            )

    def _drain(self) -> PublishedFilter | None:
        """Publish the backlog. Returns its filter if all of it is now in Kafka."""
        self._probe, backlog = None, self._backlog
        if backlog is None:
            return None
        self._state = BufferState.DRAINING
        log.info("DRAINING %d buffered transaction(s).", backlog.end.seq - backlog.start.seq)
        unpublished: PublishedFilter | None
        try:
            unpublished = PublishedFilter(self._target.checkpoint, backlog.start)
            for events in backlog.stretches():
                for event in filter(unpublished.admits, events):
                    self._target.write([event])
                    # The target may have left that transaction unfinished.
                    if self._halt.is_set():
                        self._target.flush()
                        self._start_probing()
                        return None
                self._target.flush()
                failpoint("producer.buffer_published")
        except OutputInterruptedError as error:
            self._go_offline(error)
            return None
        except DoesNotFollowError as error:
            unpublished = None
            log.warning(
                "The buffer is not published, because %s. Its files are renamed to *.unused, and "
                "capture resumes from the checkpoint.",
                error,
            )
            if self._folder is not None:
                self._folder.set_aside()
        self._backlog, self._state = None, BufferState.ONLINE
        log.info("ONLINE: the buffer is empty.")
        return unpublished

    def _go_on_with(self, event: Transaction | Progress, unpublished: PublishedFilter) -> None:
        with suppress(DoesNotFollowError):
            if unpublished.admits(event):
                self._target.write([event])
                return
        raise OutputInterruptedError("Kafka has more than was buffered")

    def _shut_down(self, may_drain: bool = True) -> None:
        if self._has_stopped or self._backlog is None:
            return
        self._has_stopped = True
        mode, reason = self._settings.on_shutdown, "buffering.on_shutdown is abandon"
        if mode != "abandon":
            # Also before a drain, which the end of the grace period may cut short.
            try:
                self._backlog.save()
            except FullError as error:
                reason = str(error)
        if mode == "drain" and may_drain and self._probe is not None:
            self._halt.is_overruled = True
            self._probe.hurry()
            if self._has_connected(_LAST_PROBE_SECONDS):
                self._drain()
        if self._backlog is not None and (dropped := self._backlog.transactions_in_memory):
            log.critical(
                "%d buffered transaction(s), up to LSN %#x, are dropped from memory: %s. The next "
                "start reads them again, if the source's log still has them.",
                dropped,
                self._backlog.end.position.commit_lsn,
                reason,
            )
