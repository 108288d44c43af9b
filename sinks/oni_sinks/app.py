"""The Faust app of every sink: a service polls Kafka, and sends batches to an agent.

Faust's own consumer is left off. It is far slower, and acknowledges a message that has failed.
docs/reading.md is the manual.
"""

import asyncio
import logging
import signal
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing
from functools import cached_property
from threading import Event as Flag
from typing import Any, TypeVar

import faust
from faust.app.base import BootStrategy
from mode import Service

from oni_shared.config.loader import Settings
from oni_shared.errors import ConfigError, OniError
from oni_shared.hosting import Checkpoint, CommittedTransaction
from oni_shared.kafka.control import ControlTopic
from oni_sinks.reading.batches import Event
from oni_sinks.reading.follower import Follower
from oni_sinks.reading.member import Member
from oni_sinks.reading.reader import check_topic, host_follower, hosted, reader_settings

_FAUST_LOG = logging.getLogger("faust")
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_Agent = Callable[[AsyncIterable[_Item]], Awaitable[None]]


class _WithoutKafka(BootStrategy):
    enable_kafka = False
    enable_web = False
    enable_sensors = False


class SinkApp(faust.App):
    """Its id is the consumer group. Other options are Faust's."""

    BootStrategy = _WithoutKafka
    logger = _FAUST_LOG

    def __init__(
        self,
        id: str,
        config: Settings,
        *,
        checkpoint: Checkpoint | None = None,
        until_caught_up: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(id, **{"web_enabled": False, **options})
        self.stopping = Flag()
        self.failure: Exception | None = None
        self.polled_out = asyncio.Event()
        self._settings, self._group = reader_settings(config, id), id
        self._checkpoint, self._until_caught_up = checkpoint, until_caught_up
        self._follower: Follower | None = None
        self._events: Any = None
        self._has_worker = self._has_left = False
        self.on_worker_init.connect(self._note_worker)
        # The consumer keeps to one thread.
        self._polling = ThreadPoolExecutor(1, "member")

    @cached_property
    def member(self) -> Member:
        return Member(self._settings, self._group)

    @cached_property
    def control(self) -> ControlTopic:
        return ControlTopic(self._settings.kafka).start()

    def transactions(self, agent: _Agent[CommittedTransaction]) -> Any:
        """Decorates the agent. Asking for a transaction confirms the one before it."""

        async def follow(events: AsyncIterable[Event]) -> None:
            async with aclosing(self._transactions(events)) as transactions:
                await agent(transactions)

        follow.__name__ = agent.__name__
        return self.batches(follow)

    def batches(self, agent: _Agent[Event]) -> Any:
        """Decorates an agent that answers the member itself."""
        if self._events is not None:
            raise ConfigError("A SinkApp has one such agent. Give another its own app and group.")
        self._events, app = self.channel(), self

        class Poller(Service):
            logger = _FAUST_LOG

            @Service.task
            async def poll(self) -> None:
                await app._poll()

            async def on_stop(self) -> None:
                await app.leave()

        async def guarded(events: AsyncIterable[Event]) -> None:
            try:
                await agent(events)
            except Exception as error:
                self.fail(error)
            self.stopping.set()
            # Faust would start an agent that has ended again, with the next batch.
            await asyncio.Future()

        self.service(Poller)
        return self.agent(self._events, name=agent.__name__)(guarded)

    def fail(self, error: Exception) -> None:
        self.failure = self.failure or error
        self.stopping.set()

    async def call(
        self, thread: ThreadPoolExecutor, work: Callable[..., _Result], *arguments: Any
    ) -> _Result | None:
        """An exception stops the app."""
        try:
            return await asyncio.wrap_future(thread.submit(work, *arguments))
        except Exception as error:
            self.fail(error)
            return None

    async def leave(self) -> None:
        """Commits what is confirmed, and leaves the group."""
        if self._has_left:
            return
        self._has_left = True
        self.stopping.set()
        try:
            if self._follower is not None:
                with closing(self._follower), closing(self.control):
                    self._follower.commit()
        finally:
            await self.call(self._polling, self.member.close)

    def _note_worker(self, *_: object, **__: object) -> None:
        """Faust's own command runs it, and must be told when it has ended."""
        self._has_worker = True

    async def _poll(self) -> None:
        self.flow_control.resume()
        if self._has_worker:
            await self.call(self._polling, check_topic, self._settings, self._group)
        while not self.stopping.is_set():
            for event in await self.call(self._polling, self.member.step) or ():
                await self._events.put(event)
        self.polled_out.set()
        if self._has_worker and not self._has_left:
            await self.leave()
            if self.failure is None:
                signal.raise_signal(signal.SIGTERM)
            else:
                trace = None if isinstance(self.failure, OniError) else self.failure
                _FAUST_LOG.error("%s", self.failure, exc_info=trace)
                await self.crash(self.failure)

    async def _transactions(
        self, events: AsyncIterable[Event]
    ) -> AsyncGenerator[CommittedTransaction, None]:
        self._follower = follower = host_follower(
            self._settings, self._group, self.member, self.control, self._checkpoint
        )
        async for event in events:
            if self.stopping.is_set():
                return
            with closing(hosted(follower, event)) as transactions:
                for transaction in transactions:
                    # An agent that awaits nothing would keep signals and the polling waiting.
                    await asyncio.sleep(0)
                    if self.stopping.is_set():
                        return
                    yield transaction
            if self._until_caught_up and follower.is_caught_up:
                return
