"""The part of TDS 7.4 that FreeTDS uses, from Microsoft's specification MS-TDS."""

import socket
import struct
from io import BytesIO

BATCH, RPC, REPLY, ATTENTION, TRANSACTION, LOGIN, PRELOGIN = 1, 3, 4, 6, 14, 16, 18
BEGUN, COMMITTED, ROLLED_BACK = 8, 9, 10
DONE, DONE_PROCEDURE, DONE_IN_PROCEDURE = 0xFD, 0xFE, 0xFF
MORE, FAILED, COUNTED, CANCELLED = 1, 2, 0x10, 0x20
ENCRYPT_ON, ENCRYPT_NOT_SUPPORTED = 1, 2

_HEADER = struct.Struct(">BBH4x")
_PACKET = 4096 - _HEADER.size
_COLLATION = bytes.fromhex("0904d00034")
_INTEGER, _BIT, _FLOAT, _BINARY, _TEXT, _WIDE = 0x26, 0x68, 0x6D, 0xA5, 0xA7, 0xE7
_IMAGE, _LONG_WIDE = 0x22, 0x63
_CODECS = {_TEXT: "cp1252", _WIDE: "utf-16-le", _LONG_WIDE: "utf-16-le"}


def receive(client):
    """A message's kind and body."""
    body, is_last = b"", False
    while not is_last:
        kind, status, length = _HEADER.unpack(client.recv(_HEADER.size, socket.MSG_WAITALL))
        body, is_last = body + client.recv(length - _HEADER.size, socket.MSG_WAITALL), status & 1
    return kind, body


def send(client, body, kind=REPLY):
    for start in range(0, len(body), _PACKET):
        part, is_last = body[start : start + _PACKET], start + _PACKET >= len(body)
        client.sendall(_HEADER.pack(kind, is_last, _HEADER.size + len(part)) + part)


def greeting(encryption):
    return struct.pack(">BHHBB", 1, 6, 1, 0xFF, encryption)


def password_in(login):
    start, length = struct.unpack_from("<HH", login, 44)
    plain = (byte ^ 0xA5 for byte in login[start : start + 2 * length])
    return bytes(byte >> 4 | byte << 4 & 0xFF for byte in plain).decode("utf-16-le")


class Request(BytesIO):
    def __init__(self, body):
        super().__init__(body[int.from_bytes(body[:4], "little") :])

    def number(self, size):
        return int.from_bytes(self.read(size), "little")

    def text(self, characters=-1):
        return self.read(2 * characters).decode("utf-16-le")

    def call(self):
        """A procedure's name or number, and its arguments."""
        length = self.number(2)
        procedure = self.number(2) if length == 0xFFFF else self.text(length)
        self.read(2)
        arguments = []
        while length := self.read(1):
            self.read(2 * length[0] + 1)
            arguments.append(self._value(self.number(1)))
        return procedure, arguments

    def _value(self, kind):
        if kind in (_INTEGER, _BIT, _FLOAT):
            self.read(1)
            if not (raw := self.read(self.number(1))):
                return None
            if kind == _FLOAT:
                return struct.unpack("<d" if len(raw) == 8 else "<f", raw)[0]
            return int.from_bytes(raw, "little", signed=len(raw) > 1)
        size = {_IMAGE: 4, _LONG_WIDE: 4, _BINARY: 2, _TEXT: 2, _WIDE: 2}[kind]
        is_chunked = self.number(size) == 0xFFFF and size == 2
        self.read(len(_COLLATION) * (kind in _CODECS))
        size = 8 if is_chunked else size
        if (length := self.number(size)) == 256**size - 1:
            return None
        chunks = iter(lambda: self.read(self.number(4)), b"")
        raw = b"".join(chunks) if is_chunked else self.read(length)
        return raw.decode(_CODECS[kind]) if kind in _CODECS else raw


def _text(text, size=1):
    wide = text.encode("utf-16-le")
    return (len(wide) // 2).to_bytes(size, "little") + wide


def _token(kind, body):
    return struct.pack("<BH", kind, len(body)) + body


def welcome():
    version = bytes.fromhex("74000004")
    product = b"\1" + version + _text("Microsoft SQL Server") + bytes([15, 0, 0, 0])
    return _token(0xE3, b"\7\5" + _COLLATION + b"\0") + _token(0xAD, product) + done()


def transaction_news(what):
    number = b"\x08" + bytes(range(8))
    return _token(0xE3, bytes([what]) + (number + b"\0" if what == BEGUN else b"\0" + number))


def error(number, message, severity=16):
    body = struct.pack("<iBB", number, 1, severity) + _text(message, 2) + _text("standin")
    return _token(0xAA, body + _text("") + struct.pack("<i", 1))


def done(kind=DONE, status=0, count=None):
    return struct.pack("<BHHQ", kind, status | COUNTED * (count is not None), 0, count or 0)


def returned(handle):
    """The end of a procedure that has prepared a statement."""
    value = struct.pack("<HBBIHBBBi", 0, 0, 1, 0, 0, _INTEGER, 4, 4, handle)
    return struct.pack("<BiB", 0x79, 0, 0xAC) + value


def result(width, rows):
    kinds = [next((type(r[n]) for r in rows if r[n] is not None), str) for n in range(width)]
    described = {
        int: bytes([_INTEGER, 8]),
        float: bytes([_FLOAT, 8]),
        bytes: bytes([_BINARY, 255, 255]),
        str: bytes([_WIDE, 255, 255]) + _COLLATION,
    }
    heads = (struct.pack("<IH", 0, 1) + described[kind] + _text("c") for kind in kinds)
    lines = (b"\xd1" + b"".join(map(_cell, kinds, row)) for row in rows)
    return struct.pack("<BH", 0x81, width) + b"".join((*heads, *lines))


def _cell(kind, value):
    if kind in (int, float):
        return b"\0" if value is None else struct.pack("<Bq" if kind is int else "<Bd", 8, value)
    if value is None:
        return b"\xff" * 8
    raw = value.encode("utf-16-le") if kind is str else value
    chunk = struct.pack("<I", len(raw)) + raw if raw else b""
    return struct.pack("<Q", len(raw)) + chunk + bytes(4)
