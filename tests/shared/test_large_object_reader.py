"""The answer to a read, as a slow or broken network delivers it."""

import socket
import struct
from types import SimpleNamespace

import pytest
from informix_db._socket import IfxSocket

from oni_shared.informix.driver import LargeObjectReader

ANSWER = struct.pack("!hhih3sxh2sh", 97, 0, 5, 3, b"abc", 2, b"de", 12)


@pytest.fixture
def ends():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        wire = IfxSocket(*listener.getsockname(), read_timeout=0.5)
        connection = SimpleNamespace(_sock=wire, _send_pdu=lambda pdu, **_: wire.write_all(pdu))
        with listener.accept()[0] as server:
            yield LargeObjectReader(connection, 1, 100), server
        wire.close()


def test_an_answer_may_pause_after_any_byte(ends):
    reader, server = ends
    for cut in range(len(ANSWER)):
        server.sendall(ANSWER[:cut])
        assert reader.read(0.001) is None
        server.sendall(ANSWER[cut:])
        assert reader.read(5) == b"abcde"
        assert len(server.recv(100)) == 14


def test_short_waits_add_up_to_the_read_timeout(ends):
    reader, server = ends
    server.sendall(ANSWER[:9])
    assert [reader.read(0.2), reader.read(0.2)] == [None, None]
    with pytest.raises(TimeoutError):
        reader.read(0.2)


def test_half_an_answer_is_no_answer(ends):
    reader, server = ends
    server.sendall(ANSWER[:-2])
    server.shutdown(socket.SHUT_WR)
    with pytest.raises(ConnectionError):
        reader.read(5)
