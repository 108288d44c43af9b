"""Runs `alerting.discard_command`, on a thread of its own so that capture never waits for it."""

import logging
import os
import signal
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from queue import Full, Queue
from threading import Thread

from oni_shared.config.model import AlertingConfig
from oni_shared.log import Throttle

log = logging.getLogger(__name__)

_MOST_WAITING = 100
_COMMAND_SECONDS = 60.0
_GOODBYE_SECONDS = 2.0


class Alerter:
    def __init__(self, config: AlertingConfig) -> None:
        self._config = config
        self._firing = Throttle(config.discard_alert_min_sec)
        self._queue: Queue[dict[str, str] | None] = Queue(_MOST_WAITING)
        self._thread = Thread(target=self._work, name="alerts", daemon=True)
        self._thread.start()

    def discarded(self, lsn: int, total: int) -> None:
        if not (self._config.discard_command and self._firing.lets_pass()):
            return
        variables = {
            "RIPPER_EVENT": "discard",
            "RIPPER_WORKER_ID": "0",
            "RIPPER_DISCARDS": str(total),
            "RIPPER_LSN": f"{lsn:#x}",
            "RIPPER_TIMESTAMP": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        }
        # The next one that gets through carries the total.
        with suppress(Full):
            self._queue.put_nowait(variables)

    def close(self) -> None:
        """Gives waiting alerts a moment. A command that is still running is left to finish."""
        with suppress(Full):
            self._queue.put_nowait(None)
        self._thread.join(_GOODBYE_SECONDS)

    def _work(self) -> None:
        for variables in iter(self._queue.get, None):
            if fault := self._run(variables):
                log.warning("alerting.discard_command %s. Capture goes on.", fault)

    def _run(self, variables: dict[str, str]) -> str | None:
        try:
            process = subprocess.Popen(
                ["/bin/sh", "-c", self._config.discard_command],
                stdin=subprocess.DEVNULL,
                env=os.environ | variables,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            return f"could not be started: {error}"
        try:
            code = process.wait(_COMMAND_SECONDS)
        except subprocess.TimeoutExpired:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            return f"was killed after {_COMMAND_SECONDS:g} seconds"
        return f"ended with status {code}" if code else None
