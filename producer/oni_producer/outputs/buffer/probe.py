"""Tries Kafka on a thread of its own, because a failing attempt takes seconds."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Event, Thread

from oni_producer.model.roles import OutputInterruptedError

log = logging.getLogger(__name__)


class Probe:
    """Nothing else may use the output until `has_connected`."""

    def __init__(self, connect: Callable[[], object], seconds: float) -> None:
        self._connect = connect
        self._seconds = seconds
        self._wake = Event()
        self._is_cancelled = False
        self._outcome: Future[None] = Future()
        Thread(target=self._run, name="kafka-probe", daemon=True).start()

    def has_connected(self, within: float = 0) -> bool:
        """Raises the error of an attempt that no retry can help."""
        if within:
            wait([self._outcome], within)
        if not self._outcome.done():
            return False
        self._outcome.result()
        return True

    def hurry(self) -> None:
        self._wake.set()

    def cancel(self, then: Callable[[], None]) -> None:
        """Call `then` once no attempt is under way, without waiting for that."""
        self._is_cancelled = True
        self._wake.set()
        self._outcome.add_done_callback(lambda _: then())

    def _run(self) -> None:
        while True:
            self._wake.wait(self._seconds)
            self._wake.clear()
            try:
                if not self._is_cancelled:
                    self._connect()
            except OutputInterruptedError as error:
                log.debug("%s. Buffering goes on.", error)
            except Exception as error:
                return self._outcome.set_exception(error)
            else:
                return self._outcome.set_result(None)
