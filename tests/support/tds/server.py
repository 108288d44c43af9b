"""Serves the stand-in on loopback."""

import socket
import struct
from contextlib import closing, suppress
from threading import Thread

from tests.support.tds import wire
from tests.support.tds.engine import ServerError, Session

_EXECUTE_SQL, _PREPARE, _EXECUTE, _PREPARE_AND_EXECUTE, _UNPREPARE = 10, 11, 12, 13, 15
_BEGIN, _COMMIT = 5, 7


class TdsServer:
    def __init__(self, path, password):
        self.password, self.failed_logins, self._path = password, 0, path
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with client, closing(Session(self._path)) as session, suppress(OSError, struct.error):
            wire.receive(client)
            wire.send(client, wire.greeting(wire.ENCRYPT_NOT_SUPPORTED))
            if wire.password_in(wire.receive(client)[1]) != self.password:
                self.failed_logins += 1
                refusal = wire.error(18456, "Login failed for user 'oni'.", 14)
                wire.send(client, refusal + wire.done(status=wire.FAILED))
                return
            wire.send(client, wire.welcome())
            prepared = []
            while True:
                kind, body = wire.receive(client)
                answer = _answer(session, prepared, kind, wire.Request(body))
                wire.send(client, session.news + answer)
                session.news = b""


def _answer(session, prepared, kind, request):
    end = wire.DONE_PROCEDURE if kind == wire.RPC else wire.DONE
    try:
        if kind == wire.ATTENTION:
            return wire.done(status=wire.CANCELLED)
        if kind == wire.RPC:
            return _call(session, prepared, *request.call()) + wire.done(end)
        if kind == wire.BATCH:
            width, rows, counts = session.run(request.text(), [])
            last = wire.done(count=counts.pop() if counts else None)
            return _outcome(width, rows, counts) + last
        if (wanted := request.number(2)) != _BEGIN:
            session.end(commits=wanted == _COMMIT)
            request.text(request.number(1))
        if wanted == _BEGIN or request.number(1) & 1:
            session.begin()
        return wire.done()
    except ServerError as error:
        return wire.error(*error.args) + wire.done(end, wire.FAILED)


def _call(session, prepared, procedure, arguments):
    if procedure == _EXECUTE_SQL:
        return _outcome(*session.run(arguments[0], arguments[2:]))
    if procedure == _EXECUTE:
        return _outcome(*session.run(prepared[arguments[0] - 1], arguments[1:]))
    if procedure in (_PREPARE, _PREPARE_AND_EXECUTE):
        prepared.append(arguments[2])
        ran = session.run(arguments[2], arguments[3:]) if procedure != _PREPARE else (0, [], [])
        return _outcome(*ran) + wire.returned(len(prepared))
    if procedure == _UNPREPARE:
        return b""
    raise ServerError(2812, f"Could not find stored procedure '{procedure}'.")


def _outcome(width, rows, counts):
    ends = (wire.done(wire.DONE_IN_PROCEDURE, wire.MORE, count) for count in counts)
    return (wire.result(width, rows) if width else b"") + b"".join(ends)
