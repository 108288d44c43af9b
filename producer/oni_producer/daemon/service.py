"""Surrounds a capture with what the command adds to it: detaching, alerts, reports and reloads."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from queue import Empty
from threading import Thread

from oni_producer.daemon import status
from oni_producer.daemon.alerts import Alerter
from oni_producer.daemon.detaching import Detached
from oni_producer.daemon.logfile import LogFile
from oni_producer.daemon.pidfile import PidFile
from oni_producer.daemon.settings import Settings
from oni_producer.daemon.signals import Signals
from oni_producer.watching.supervisor import Supervisor

_LONGEST_WAIT_SECONDS = 3600
_PORT_KEY = "monitoring.prometheus.port"


@contextmanager
def service(settings: Settings, signals: Signals, detach: bool) -> Iterator[Supervisor]:
    config, supervisor, logfile = settings.config, Supervisor(), None
    with ExitStack() as stack:
        if detach:
            logfile = LogFile(config.logging)
            supervisor.on_started = Detached(logfile).leave_terminal
            if config.logging.pidfile is not None:
                pidfile = stack.enter_context(closing(PidFile(config.logging.pidfile)))
                signals.before_giving_up = pidfile.close
            logging.getLogger().addHandler(logfile)
        if (http := config.monitoring.prometheus).port:
            from oni_producer.daemon.metrics import ProducerMetrics
            from oni_shared.monitoring import serving

            metrics = ProducerMetrics(supervisor)
            stack.enter_context(serving(metrics, http.bind, http.port, _PORT_KEY))
        supervisor.on_discard = stack.enter_context(closing(Alerter(config.alerting))).discarded
        arguments = (settings, signals, supervisor, logfile)
        keeper = Thread(target=_keep_house, args=arguments, name="status", daemon=True)
        keeper.start()
        try:
            yield supervisor
        finally:
            signals.reloads.put(False)
            keeper.join(1)
            if settings.config.logging.status_interval:
                status.report(supervisor.stats.snapshot())


def _keep_house(
    settings: Settings, signals: Signals, supervisor: Supervisor, logfile: LogFile | None
) -> None:
    """On a thread, so that reports and reloads go on while capture waits for a server."""
    reported = time.monotonic()
    while True:
        interval, wait = settings.config.logging.status_interval, float(_LONGEST_WAIT_SECONDS)
        if interval:
            if time.monotonic() - reported >= interval:
                reported = time.monotonic()
                status.report(supervisor.stats.snapshot())
            wait = min(wait, max(reported + interval - time.monotonic(), 0))
        try:
            if not signals.reloads.get(timeout=wait):
                return
        except Empty:
            continue
        if logfile is not None:
            logfile.reopen()
        settings.reload()
        supervisor.threading = settings.config.threading
        if logfile is not None:
            logfile.set_limits(settings.config.logging)
