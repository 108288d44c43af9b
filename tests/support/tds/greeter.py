"""A mock of SQL Server's first steps: it greets, shakes hands, notes the login and hangs up."""

import socket
import ssl
import struct
from contextlib import suppress
from threading import Thread

from tests.support.tds import wire


class TdsGreeter:
    def __init__(self, certificate):
        self._certificate = certificate
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(20)
        self._thread = Thread(target=self._serve)
        self.port = self._listener.getsockname()[1]
        self.login = b""

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._thread.join()

    def _serve(self):
        with self._listener, self._listener.accept()[0] as client, suppress(OSError, struct.error):
            client.settimeout(20)
            wire.receive(client)
            offer = wire.ENCRYPT_ON if self._certificate else wire.ENCRYPT_NOT_SUPPORTED
            wire.send(client, wire.greeting(offer))
            self.login = self._decrypted(client) if self._certificate else wire.receive(client)[1]

    def _decrypted(self, client):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.load_cert_chain(*self._certificate)
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        tls = context.wrap_bio(incoming, outgoing, server_side=True)
        # The handshake travels inside TDS packets. After it, they travel inside TLS.
        while not tls.version():
            incoming.write(wire.receive(client)[1])
            with suppress(ssl.SSLWantReadError):
                tls.do_handshake()
            if outgoing.pending:
                wire.send(client, outgoing.read(), wire.PRELOGIN)
        while data := client.recv(4096):
            incoming.write(data)
            with suppress(ssl.SSLWantReadError):
                return tls.read(4096)
        return b""
