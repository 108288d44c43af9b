"""Serves `/metrics` and the health checks. Import it only once a port is asked for."""

import logging
import socket
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from socketserver import ThreadingTCPServer
from threading import Thread
from typing import Protocol

from prometheus_client import CollectorRegistry, MetricsHandler, ProcessCollector
from prometheus_client.core import Metric

from oni_shared.errors import OniError

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1


class Monitored(Protocol):
    """Its methods are called on a request's thread, and only read what is already known."""

    def collect(self) -> Iterable[Metric]: ...

    def problems(self) -> list[str]: ...

    def is_ready(self) -> bool:
        """It has started, and reaches what it works with."""


class Families:
    """Builds metric families whose samples all carry some labels."""

    def __init__(self, **labels: str) -> None:
        self.labels = labels

    def one(self, kind: str, name: str, meaning: str, value: float | None) -> Metric:
        """A value that is not known has no sample, since 0 would be believed."""
        family = Metric(name, meaning, kind)
        if value is not None:
            family.add_sample(_sample_name(family), self.labels, value)
        return family

    def by(
        self, label: str, kind: str, name: str, meaning: str, values: Mapping[str, float]
    ) -> Metric:
        family = Metric(name, meaning, kind)
        for key, value in values.items():
            family.add_sample(_sample_name(family), self.labels | {label: key}, value)
        return family


def _sample_name(family: Metric) -> str:
    return f"{family.name}_total" if family.type == "counter" else family.name


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, bind: str, port: int, handler: type[MetricsHandler]) -> None:
        self.address_family = socket.AF_INET6 if ":" in bind else socket.AF_INET
        super().__init__((bind, port), handler)

    def handle_error(self, *_: object) -> None:
        error = sys.exception()
        level = logging.DEBUG if isinstance(error, OSError) else logging.WARNING
        log.log(level, "A monitoring request failed: %r", error)


def _handler(monitored: Monitored) -> type[MetricsHandler]:
    class Handler(MetricsHandler):
        registry = CollectorRegistry()
        timeout = 10

        def do_GET(self) -> None:
            match self.path.partition("?")[0]:
                case "/metrics":
                    super().do_GET()
                case "/healthz" if problems := monitored.problems():
                    self._answer(HTTPStatus.SERVICE_UNAVAILABLE, "\n".join(problems))
                case "/readyz" if not monitored.is_ready():
                    self._answer(HTTPStatus.SERVICE_UNAVAILABLE, "not ready")
                case "/healthz" | "/readyz" | "/livez":
                    self._answer(HTTPStatus.OK, "ok")
                case _:
                    self._answer(
                        HTTPStatus.NOT_FOUND, "Ask for /metrics, /healthz, /readyz or /livez."
                    )

        def _answer(self, status: HTTPStatus, text: str) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.end_headers()
            self.wfile.write(f"{text}\n".encode())

    Handler.registry.register(monitored)
    ProcessCollector(registry=Handler.registry)
    return Handler


@contextmanager
def serving(monitored: Monitored, bind: str, port: int, setting: str) -> Iterator[None]:
    """`setting` tells the user where the port is chosen."""
    address = f"[{bind}]:{port}" if ":" in bind else f"{bind}:{port}"
    try:
        server = _Server(bind, port, _handler(monitored))
    except OSError as error:
        raise OniError(
            f"Cannot serve /metrics and /healthz on {address}: {error.strerror}. "
            f"Check monitoring.prometheus.bind and {setting}."
        ) from None
    with server:
        Thread(target=server.serve_forever, args=[_POLL_SECONDS], name="http", daemon=True).start()
        log.info("Serving /metrics and /healthz on %s.", address)
        try:
            yield
        finally:
            server.shutdown()
