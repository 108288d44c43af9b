"""Runs one of our own sinks in the Faust app, with its signals, health and metrics."""

import asyncio
import logging
import os
import shutil
import signal
from collections.abc import AsyncIterable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from threading import Timer
from typing import Protocol

from oni_shared.command import collect_garbage_rarely
from oni_shared.config import Config
from oni_sinks.app import SinkApp
from oni_sinks.health import Health
from oni_sinks.intake.alterations import SchemaChangeError
from oni_sinks.meter import Meter
from oni_sinks.reading.batches import Event
from oni_sinks.reading.notes import GroupNotes
from oni_sinks.reading.start import GapError, LostRecordsError
from oni_sinks.reading.watch import Watch
from oni_sinks.writing.refusals import EntryError

log = logging.getLogger(__name__)

_BATCH_SECONDS = 3
_STOP_SECONDS = 5
_STOPS = {
    SchemaChangeError: "schema change",
    EntryError: "refused change",
    GapError: "gap",
    LostRecordsError: "lost records",
}


class Handler(Protocol):
    """Its methods are called on one thread."""

    meter: Meter

    def check(self) -> None: ...

    def handle(self, event: Event) -> None: ...

    def close(self) -> int:
        """Returns the number of changes applied in all."""


@dataclass
class Sink:
    name: str
    config: Config
    group: str
    handler_for: Callable[[SinkApp, Health], Handler]
    metrics_port: int | None = None
    """None for the configured one, and 0 for none."""
    waited: Callable[[], float] = lambda: 0

    def run(self) -> None:
        """Returns when told to stop or when caught up. Raises what stopped it otherwise."""
        collect_garbage_rarely()
        with TemporaryDirectory(prefix="oni-sink-") as folder:
            failure = asyncio.run(self._run(folder))
        if failure is not None:
            raise failure

    async def _run(self, folder: str) -> Exception | None:
        loop, health = asyncio.get_running_loop(), Health(self.name)
        app = SinkApp(self.group, self.config, datadir=folder, loop=loop)
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, _on_signal, app, folder)
        watch = Watch(self.config, self.group, health, app.stopping)
        with closing(app.control):
            handler = self.handler_for(app, health)
            with self._monitored(health, handler.meter, watch):
                await self._serve(app, handler, health, watch)
            if app.failure is not None:
                kinds = (kind for error, kind in _STOPS.items() if isinstance(app.failure, error))
                GroupNotes(app.control, self.group).stopped(next(kinds, "error"), app.failure)
        return app.failure

    async def _serve(self, app: SinkApp, handler: Handler, health: Health, watch: Watch) -> None:
        # A driver keeps to one thread.
        applying, watching = ThreadPoolExecutor(1, "applier"), ThreadPoolExecutor(2, "watch")

        @app.batches
        async def apply(events: AsyncIterable[Event]) -> None:
            async for event in events:
                await app.call(applying, handler.handle, event)

        patience = self.waited, self.config.sink.stall_seconds
        watched = asyncio.gather(
            app.call(watching, watch.run),
            app.call(watching, health.watch_statements, *patience, app.stopping),
        )
        await app.call(applying, handler.check)
        if not app.stopping.is_set():
            await app.start()
            await app.polled_out.wait()
        closed = asyncio.create_task(app.call(applying, handler.close))
        # Leave the group even if a statement is stuck, so that others take over at once.
        await asyncio.wait([closed], timeout=_BATCH_SECONDS)
        await app.leave()
        applied = await closed
        await watched
        if app.started:
            await app.stop()
        if app.failure is None:
            log.info("Stopped after applying %d changes.", applied or 0)

    def _monitored(
        self, health: Health, meter: Meter, watch: Watch
    ) -> AbstractContextManager[None]:
        http, port = self.config.monitoring.prometheus, self.metrics_port
        if not (port := http.sink_ports.get(self.name, 0) if port is None else port):
            return nullcontext()
        from oni_shared.monitoring import serving
        from oni_sinks.metrics import SinkMetrics

        key = f"monitoring.prometheus.sink_ports.{self.name}"
        setting = f"{key}, or give this process a --metrics-port"
        return serving(SinkMetrics(self.group, health, meter, watch), http.bind, port, setting)


def _on_signal(app: SinkApp, folder: str) -> None:
    app.stopping.set()
    deadline = Timer(_STOP_SECONDS, _abandon, [app, folder])
    deadline.daemon = True
    deadline.start()


def _abandon(app: SinkApp, folder: str) -> None:
    """A call waits for a lock or a server. The target rolls back when the connection drops."""
    if app.failure is None:
        log.info("Stopped without waiting for the target or Kafka. Nothing is lost.")
    else:
        log.error("%s", app.failure)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0 if app.failure is None else 1)
