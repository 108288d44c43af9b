"""Serves one socket: reads each chain of messages, and answers it."""

import itertools
import traceback
from collections import deque
from dataclasses import dataclass, field
from functools import partial

from tests.standin import wire
from tests.standin.datatypes import BYTE
from tests.standin.encoding import DESCRIPTOR, row_encoder
from tests.standin.large_objects import LargeObjects
from tests.standin.session import Plan, Session
from tests.standin.tokens import SqlError
from tests.standin.values import converter
from tests.standin.wire import pack

_CAPABILITIES_OF_14_10 = bytes.fromhex("bdbe9ffe7fb7ffeff8")
_NOT_IMPLEMENTED = -999


@dataclass
class Statement:
    sql: str
    plan: Plan
    immediate: bool
    encoders: list = field(default_factory=list)
    bound: list = field(default_factory=list)
    rows: deque | None = None
    fetched: int = 0


class Connection:
    def __init__(self, server, socket):
        self.server, self.engine, self.socket = server, server.engine, socket
        self.session = None
        self._statements, self._current = {}, 0
        self._simple_objects = []

    def serve(self):
        with self.socket.makefile("rb") as stream:
            self.reader = wire.Reader(stream)
            if self._log_in():
                self._objects = LargeObjects(self)
                while (actions := self._read_chain()) is not None:
                    self.server.awake.wait()
                    self.send(self._answer(actions) + pack("H", wire.EOT))
                with self.engine.changed:
                    self.session.close(orderly=True)
                self.send(pack("H", wire.EXIT))

    def send(self, data):
        self.server.awake.wait()
        self.socket.sendall(data)

    def _log_in(self):
        packet = self.reader.read(self.reader.short() - 2)
        user, password, database, environment, pid = wire.parse_login(packet)
        try:
            with self.engine.changed:
                if self.engine.passwords.get(user) != password:
                    raise SqlError(
                        -952 if user in self.engine.passwords and password else -951, user
                    )
                self.session = Session(self.engine, user, environment, pid)
                if database:
                    self.session.open(database)
        except SqlError as refusal:
            self.send(wire.login_reply(refusal))
            return False
        self.send(wire.login_reply(None))
        return True

    def _read_chain(self):
        """What the client asks for, up to the end of its transmission. None when it leaves."""
        actions = []
        while (tag := self.reader.short()) != wire.EOT:
            if tag == wire.EXIT:
                return None
            if action := self._read_message(tag):
                actions.append(action)
        return actions

    def _read_message(self, tag):
        reader = self.reader
        match tag:
            case 1 | 2:  # COMMAND, PREPARE
                reader.short()
                return partial(self._prepare, reader.string("I"), tag == 1)
            case 3:  # CURNAME
                reader.string()
            case 4:  # ID
                return partial(setattr, self, "_current", reader.short())
            case 5:  # BIND
                self._bound = reader.bound_values(self.session.encoding)
                return partial(self._bind, self._bound)
            case 41:  # BBIND
                self._read_bound_objects()
            case 9:  # NFETCH
                return partial(self._fetch, reader.unpack("IH")[0])
            case 6 | 7 | 10 | 11:
                return {6: self._open, 7: self._execute, 10: self._close, 11: self._release}[tag]
            case 19 | 20 | 35:
                reader.read(2 * (tag == 20))
                return partial(self._run, {19: "commit", 20: "rollback", 35: "begin"}[tag], [])
            case 22 | 49:  # NDESCRIBE and WANTDONE, which every statement gets anyway
                pass
            case 36:  # DBOPEN
                return partial(self._open_database, reader.string().decode(), reader.short())
            case 37:  # DBCLOSE
                return partial(self._run, "close database", [])
            case 38:  # FETCHBLOB
                return partial(self._fetch_simple_object, DESCRIPTOR.unpack(reader.read(56))[0])
            case 81:  # INFO
                while reader.short():
                    reader.string()
            case 100:  # RET_TYPE
                for _ in range(reader.unpack("HH")[1]):
                    if 18 < reader.short() & 0xFF < 52:
                        reader.string(), reader.string()
                    reader.read(4)
            case 126:  # PROTOCOLS
                reader.string()
                return lambda: pack("H", 126) + wire.string(_CAPABILITIES_OF_14_10)
            case _:
                return self._objects.read_message(tag)
        return None

    def _read_bound_objects(self):
        places = [at for at, (_, type_) in enumerate(self._bound) if type_ is BYTE]
        for at in places[: self.reader.short()]:
            parts = iter(lambda: self.reader.short() and self.reader.string(), b"")
            self._bound[at] = (b"".join(parts), BYTE)

    def _answer(self, actions):
        reply = b""
        try:
            for action in actions:
                reply += action() or b""
        except SqlError as failure:
            return reply + wire.error(failure)
        except UnicodeError:
            return reply + wire.error(SqlError(-23103))
        except OSError:
            raise
        except Exception as fault:
            traceback.print_exc()
            return reply + wire.error(SqlError(_NOT_IMPLEMENTED, f"stand-in fault: {fault!r}"))
        return reply

    @property
    def _statement(self):
        if self._current not in self._statements:
            raise SqlError(-404)
        return self._statements[self._current]

    def _open_database(self, name, _mode):
        with self.engine.changed:
            self.session.open(name)
        database = self.session.database
        return wire.done(flags=0x10 | 0x5 * database.logged | 0x8 * database.ansi)

    def _prepare(self, text, immediate):
        sql = text.decode(self.session.encoding)
        with self.engine.changed:
            plan = self.session.plan(sql)
        self._current = next(n for n in itertools.count() if n not in self._statements)
        self._statements[self._current] = Statement(sql, plan, immediate)
        reply = wire.describe(plan.kind, self._current, plan.columns, self.session.encoding)
        return reply if immediate else reply + wire.done()

    def _bind(self, bound):
        self._statement.bound = bound

    def _run(self, sql, bound):
        """Run a statement, and report a transaction that it began or ended."""
        before = bool(self.session.transaction)
        with self.engine.changed:
            self._result = self.session.execute(sql, bound)
        after = bool(self.session.transaction)
        event = 1 if after else 3 if self._result[0].kind == 36 else 2
        return pack("4H", wire.XACTSTAT, event, after, before) if before != after else b""

    def _execute(self):
        statement = self._statement
        if statement.plan.columns:
            self._open()
            return self._fetch(2**31)
        self.session.files_received = {n: self._objects.receive(n) for n in statement.plan.files}
        try:
            status = self._run(statement.sql, statement.bound)
        except SqlError:
            if statement.immediate:
                self._release()
            raise
        return status + wire.done(self._result[1] or 0, self.session.last_serial)

    def _open(self):
        statement, encoding = self._statement, self.session.encoding
        self._run(statement.sql, statement.bound)
        (plan, rows), self._result = self._result, None
        # A placeholder's type is known only now, but the client holds to what was described.
        statement.encoders = [
            (
                converter(now, described, encoding),
                row_encoder(described, encoding, self._simple_objects),
            )
            for (_, now), (_, described) in zip(plan.columns, statement.plan.columns, strict=True)
        ]
        statement.rows, statement.fetched = deque(rows), 0

    def _fetch(self, size):
        statement, reply = self._statement, bytearray()
        if statement.rows is None:
            raise SqlError(-400)
        self._objects.send_files()
        while statement.rows and len(reply) < size:
            pairs = zip(statement.encoders, statement.rows.popleft(), strict=True)
            row = b"".join([encode(convert(value)) for (convert, encode), value in pairs])
            reply += pack("HHI", wire.TUPLE, 0, len(row)) + row + bytes(len(row) % 2)
            statement.fetched += 1
        return reply if statement.rows else reply + wire.done(statement.fetched)

    def _fetch_simple_object(self, handle):
        return wire.chunks(self._simple_objects[handle], 1023, wire.BLOB) + pack("HH", wire.BLOB, 0)

    def _close(self):
        self._statement.rows = None
        self.session.close_cursor()

    def _release(self):
        self._statements.pop(self._current, None)
        if not self._statements:
            self._simple_objects.clear()
