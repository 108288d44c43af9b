"""Gives a Python program the topic's transactions. docs/reading.md is the manual."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, suppress
from queue import Empty, SimpleQueue
from threading import Event as Flag
from threading import Thread
from typing import Self

from oni_shared.config import Config
from oni_shared.config.loader import Settings, read_settings
from oni_shared.errors import ConfigError, OniError
from oni_shared.hosting import Checkpoint, CommittedTransaction
from oni_shared.kafka.clients import check_login
from oni_shared.kafka.control import ControlTopic
from oni_shared.targets import target_sections
from oni_sinks.reading.batches import Event
from oni_sinks.reading.follower import Follower
from oni_sinks.reading.member import Member
from oni_sinks.reading.notes import GroupNotes
from oni_sinks.reading.positions import GroupOffsets, HostOffsets
from oni_sinks.reading.probe import Probe, topic_problem

_POLL_SECONDS = 0.1


def reader_settings(config: Settings, group: str) -> Config:
    if not group:
        raise ConfigError("A reader needs a consumer group of its own. Name one.")
    return read_settings(config, unused=(("source",), *target_sections()))


def check_topic(config: Config, group: str) -> None:
    check_login(config.kafka, group)
    with closing(Probe(config.kafka, group)) as probe:
        if problem := topic_problem(probe):
            raise OniError(problem)


def host_follower(
    config: Config, group: str, member: Member, control: ControlTopic, checkpoint: Checkpoint | None
) -> Follower:
    offsets = GroupOffsets(member) if checkpoint is None else HostOffsets(member, checkpoint)
    return Follower(config, group, member, offsets, GroupNotes(control, group))


def hosted(follower: Follower, event: Event) -> Generator[CommittedTransaction, None, None]:
    with closing(follower.take(event)) as wholes:
        for whole in wholes:
            yield (transaction := whole.for_host())
            transaction.raise_if_unread()


class Reader:
    """Use it from one thread. Only `stop` may be called from another."""

    def __init__(
        self,
        config: Settings,
        group: str,
        *,
        checkpoint: Checkpoint | None = None,
        until_caught_up: bool = False,
    ) -> None:
        """Joins the group. With no `checkpoint`, the position is the group's offsets."""
        config = reader_settings(config, group)
        check_topic(config, group)
        self._until_caught_up = until_caught_up
        self._stopped, self._closed = Flag(), Flag()
        self._events: SimpleQueue[Event | Exception] = SimpleQueue()
        self._delivery: Generator[CommittedTransaction, None, None] | None = None
        self._held = ExitStack()
        control = self._held.enter_context(closing(ControlTopic(config.kafka).start()))
        member = Member(config, group)
        self._follower = host_follower(config, group, member, control, checkpoint)
        self._held.callback(self._follower.close)
        # On a thread, so that it stays in the group however long the host takes.
        polling = Thread(target=self._poll, args=[member], name="reader", daemon=True)
        polling.start()
        self._held.callback(polling.join)
        self._held.callback(self._closed.set)

    def __iter__(self) -> Iterator[CommittedTransaction]:
        """Asking for a transaction confirms the one before it."""
        if self._delivery is not None:
            self._delivery.close()
            self._follower.commit()
            self._follower.restart()
        self._delivery = self._deliver()
        return self._delivery

    def run(self, handle: Callable[[CommittedTransaction], object]) -> None:
        """Call `handle` with each transaction. Its return confirms that one."""
        for transaction in self:
            handle(transaction)

    def stop(self) -> None:
        """End the loop, once the transaction in hand is confirmed."""
        self._stopped.set()

    def close(self) -> None:
        """Confirms nothing more."""
        self.stop()
        if self._closed.is_set():
            return
        with self._held:
            if self._delivery is not None:
                self._delivery.close()
            self._follower.commit()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _poll(self, member: Member) -> None:
        with closing(member):
            try:
                while not self._closed.is_set():
                    for event in member.step():
                        self._events.put(event)
            except Exception as error:
                self._events.put(error)

    def _deliver(self) -> Generator[CommittedTransaction, None, None]:
        follower = self._follower
        while not (self._stopped.is_set() or (self._until_caught_up and follower.is_caught_up)):
            with suppress(Empty):
                if isinstance(event := self._events.get(timeout=_POLL_SECONDS), Exception):
                    self._events.put(event)
                    raise event
                with closing(hosted(follower, event)) as transactions:
                    for transaction in transactions:
                        if self._stopped.is_set():
                            return
                        yield transaction
