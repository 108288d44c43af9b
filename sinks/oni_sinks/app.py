"""The Faust app: a service polls Kafka, and an agent applies what it sends down a channel.

Faust's own consumer is left off. It is far slower, and acknowledges a message that has failed.
"""

import asyncio
import logging
import os
import shutil
import signal
import sys
from collections.abc import AsyncIterable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, nullcontext
from tempfile import TemporaryDirectory
from threading import Event as Flag
from threading import Timer
from typing import Any, TypeVar

import faust
from faust.app.base import BootStrategy
from mode import Service

from oni_shared.command import collect_garbage_rarely
from oni_shared.kafka.control import ControlTopic
from oni_sinks.applying.applier import Applier
from oni_sinks.applying.liaison import Liaison
from oni_sinks.applying.session import GapError
from oni_sinks.applying.start import LostRecordsError
from oni_sinks.drivers.base import Target
from oni_sinks.health import Health
from oni_sinks.intake.alterations import SchemaChangeError
from oni_sinks.reading.batches import Event
from oni_sinks.reading.reader import Reader
from oni_sinks.reading.watch import Watch
from oni_sinks.writing.refusals import EntryError

log = logging.getLogger(__name__)

_FAUST_LOG = logging.getLogger("faust")
_BATCH_SECONDS = 3
_STOP_SECONDS = 5
# The applier needs the interpreter back after each statement, while the reader is busy.
_SWITCH_SECONDS = 0.0001
_STOPS = {
    SchemaChangeError: "schema change",
    EntryError: "refused change",
    GapError: "gap",
    LostRecordsError: "lost records",
}
_Result = TypeVar("_Result")


class _WithoutKafka(BootStrategy):
    enable_kafka = False
    enable_web = False
    enable_sensors = False


class SinkApp(faust.App):
    BootStrategy = _WithoutKafka
    logger = _FAUST_LOG


class Sink:
    def __init__(self, target: Target, group: str, until_caught_up: bool) -> None:
        self._target = target
        self._group = group
        self._http = target.config.monitoring.prometheus
        self._stopping = Flag()
        self._failure: Exception | None = None
        self._reader = Reader(target.config, group)
        self.health = Health(target.name)
        self._control = ControlTopic(target.config.kafka)
        self._liaison = Liaison(self._control, group)
        self._applier = Applier(
            target, group, self._reader, self.health, self._stopping, until_caught_up, self._liaison
        )
        self._watch = Watch(target.config, group, self.health, self._stopping)
        # Drivers and the consumer each keep to one thread.
        self._reading = ThreadPoolExecutor(1, "reader")
        self._applying = ThreadPoolExecutor(1, "applier")
        self._watching = ThreadPoolExecutor(2, "watch")

    def monitored(self, port: int | None) -> AbstractContextManager[None]:
        """Serves metrics on this port, or else on the configured one. 0 is for none."""
        name = self.health.status.target
        if not (port := self._http.sink_ports.get(name, 0) if port is None else port):
            return nullcontext()
        from oni_shared.monitoring import serving
        from oni_sinks.metrics import SinkMetrics

        metrics = SinkMetrics(self._group, self.health, self._applier.meter, self._watch)
        setting = f"monitoring.prometheus.sink_ports.{name}, or give this process a --metrics-port"
        return serving(metrics, self._http.bind, port, setting)

    def run(self) -> None:
        """Returns when told to stop or when caught up. Raises what stopped it otherwise."""
        collect_garbage_rarely()
        sys.setswitchinterval(_SWITCH_SECONDS)
        with TemporaryDirectory(prefix="oni-sink-") as folder, closing(self._control.start()):
            asyncio.run(self._run(folder))
            if self._failure is not None:
                kinds = (kind for error, kind in _STOPS.items() if isinstance(self._failure, error))
                self._liaison.stopped(next(kinds, "error"), self._failure)
        if self._failure is not None:
            raise self._failure

    async def _run(self, folder: str) -> None:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, self._on_signal, folder)
        app = SinkApp("oni-sink", datadir=folder, web_enabled=False, loop=loop)
        channel: Any = app.channel()
        polled_out = asyncio.Event()
        sink = self

        class Poller(Service):
            logger = _FAUST_LOG

            @Service.task
            async def poll(self) -> None:
                while not sink._stopping.is_set():
                    for event in await sink._call(sink._reading, sink._reader.step) or ():
                        await channel.put(event)
                polled_out.set()

        @app.agent(channel)
        async def apply(events: AsyncIterable[Event]) -> None:
            async for event in events:
                await self._call(self._applying, self._applier.handle, event)

        app.service(Poller)
        patience = self._target.waited, self._target.config.sink.stall_seconds
        watched = asyncio.gather(
            self._call(self._watching, self._watch.run),
            self._call(self._watching, self.health.watch_statements, *patience, self._stopping),
        )
        await self._call(self._applying, self._applier.check)
        if not self._stopping.is_set():
            await app.start()
            app.flow_control.resume()
            await polled_out.wait()
        closed = asyncio.create_task(self._call(self._applying, self._applier.close))
        # Leave the group even if a statement is stuck, so that others take over at once.
        await asyncio.wait([closed], timeout=_BATCH_SECONDS)
        await self._call(self._reading, self._reader.close)
        applied = await closed
        await watched
        if app.started:
            await app.stop()
        if self._failure is None:
            log.info("Stopped after applying %d changes.", applied or 0)

    async def _call(
        self, thread: ThreadPoolExecutor, work: Callable[..., _Result], *arguments: Any
    ) -> _Result | None:
        """No exception may leave an agent: Faust would restart it and go on to the next batch."""
        try:
            return await asyncio.wrap_future(thread.submit(work, *arguments))
        except Exception as error:
            self._failure = self._failure or error
            self._stopping.set()
            return None

    def _on_signal(self, folder: str) -> None:
        self._stopping.set()
        deadline = Timer(_STOP_SECONDS, self._abandon, [folder])
        deadline.daemon = True
        deadline.start()

    def _abandon(self, folder: str) -> None:
        """A call waits for a lock or a server. The target rolls back when the connection drops."""
        if self._failure is None:
            log.info("Stopped without waiting for the target or Kafka. Nothing is lost.")
        else:
            log.error("%s", self._failure)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0 if self._failure is None else 1)
