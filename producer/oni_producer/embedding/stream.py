"""Delivers a source's transactions to the host, and stores the position after each."""

import logging
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from threading import Event
from typing import Self

from oni_producer.embedding.checkpoints import FileStore, HostStore, position_text
from oni_producer.model.events import Progress, Transaction
from oni_producer.model.position import Position
from oni_producer.model.roles import OutputInterruptedError
from oni_producer.outputs.archives.state import State
from oni_producer.pipeline import open_source
from oni_shared.config.loader import Settings, read_settings
from oni_shared.errors import OniError
from oni_shared.hosting import Checkpoint, CommittedTransaction
from oni_shared.informix.errors import TransientError
from oni_shared.schema import Table

log = logging.getLogger(__name__)


_RETRY_SECONDS = 1.0
_IDLE_SAVE_SECONDS = 5.0


class Stream:
    """Use it from one thread. Only `stop` may be called from another."""

    def __init__(self, config: Settings, checkpoint: Checkpoint | None = None) -> None:
        """Connects to the source. With no `checkpoint`, the position is in logging.state_file."""
        config = read_settings(config, unused=(("target",),))
        self._start_lsn = config.source.start_lsn
        self._stop = Event()
        self._delivery: Generator[CommittedTransaction, None, None] | None = None
        self._store = (
            FileStore(config.logging.state_file) if checkpoint is None else HostStore(checkpoint)
        )
        with ExitStack() as stack:
            stack.callback(self._store.close)
            self._source = stack.enter_context(closing(open_source(config)))
            self._held = stack.pop_all()
        self.tables: Sequence[Table] = self._source.tables

    def __iter__(self) -> Iterator[CommittedTransaction]:
        """Starts from the checkpoint. Asking for a transaction confirms the one before it."""
        self._end_delivery()
        self._delivery = self._deliver()
        return self._delivery

    def run(self, handle: Callable[[CommittedTransaction], object]) -> None:
        """Call `handle` with each transaction. Its return confirms that one."""
        for transaction in self:
            handle(transaction)

    def stop(self) -> None:
        """End the stream, once the transaction in hand is confirmed."""
        self._stop.set()

    def close(self) -> None:
        """Confirms nothing."""
        self.stop()
        with self._held:
            self._end_delivery()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _end_delivery(self) -> None:
        if self._delivery is not None:
            self._delivery.close()

    def _deliver(self) -> Generator[CommittedTransaction, None, None]:
        while not self._stop.is_set():
            try:
                yield from self._follow(self._start())
                return
            except (OutputInterruptedError, TransientError) as error:
                log.warning("%s. Capture will resume from the checkpoint.", error)
            self._stop.wait(_RETRY_SECONDS)

    def _start(self) -> Position:
        stored, identity = self._store.read(), self._source.identity
        if stored is None:
            # Stored before anything is read, or a second start would begin later than the first.
            position = self._source.first_position(self._start_lsn)
            self._save(position)
            return position
        if stored.source != identity:
            raise OniError(
                f"The checkpoint holds the position of {stored.source}, but the source is "
                f"{identity}. Correct the source section, or use another checkpoint."
            )
        return stored.position

    def _follow(self, position: Position) -> Iterator[CommittedTransaction]:
        saved, due = position, 0.0
        with closing(self._source.read(position)) as batches:
            for event in chain.from_iterable(batches):
                if self._stop.is_set():
                    break
                if isinstance(event, Progress):
                    position = event.position
                    if time.monotonic() < due and position.notes == saved.notes:
                        continue
                elif isinstance(event, Transaction):
                    yield from self._hand_over(event)
                    position = event.after
                if vars(position) != vars(saved):
                    self._save(position)
                    saved, due = position, time.monotonic() + _IDLE_SAVE_SECONDS
        if vars(position) != vars(saved):
            self._save(position)

    def _hand_over(self, event: Transaction) -> Iterator[CommittedTransaction]:
        position = partial(position_text, self._source.identity, event.after)
        times, lsns = (event.started, event.committed), (event.begin_lsn, event.commit_lsn)
        facts, overlap = (event.txid, event.uid, *times, *lsns), event.load is not None
        yield (
            transaction := CommittedTransaction(event.changes, position, *facts, overlap=overlap)
        )
        transaction.raise_if_unread()

    def _save(self, position: Position) -> None:
        self._store.write(State(self._source.identity, position))
