"""The listening server, and the controls that tests use."""

import contextlib
import socket
import struct
import threading
from urllib.parse import quote

from tests.standin.connection import Connection
from tests.standin.engine import Engine
from tests.standin.schema import Database
from tests.standin.traits import Traits
from tests.standin.transaction import undo
from tests.support.cdc_records import BEGINTX, COMMTX, RBTX

HOST = "127.0.0.1"


class Standin:
    """`with Standin() as server:` listens on a free port of loopback."""

    user, password, database = "informix", "stand-in-secret", "oni"
    blocks_until_full = False
    """A CDC read goes on until max_recs or the byte count, with one TIMEOUT per time-out."""
    chunk_sizes = (32000, 37, 4001)
    """Reads are sent in pieces of these sizes, in turn."""

    def __init__(self, name="ol_test", tls=None, port=0, traits=None):
        self.name, self.tls, self.port = name, tls, port
        self.traits = traits or Traits()
        self.engine = Engine(name, self.traits)
        self.engine.databases[self.database] = Database(self.database, self.engine.partnum())
        self.add_user(self.user, self.password, cdc=True)
        self.awake = threading.Event()
        self.awake.set()
        self._listener, self._sockets = None, set()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def url(self):
        return self._url(self.user, self.password)

    def start(self):
        """Listen again, on the same port, with the same data and log."""
        self._listener = socket.create_server((HOST, self.port))
        self.port = self._listener.getsockname()[1]
        self._acceptor = threading.Thread(target=self._accept, args=[self._listener], daemon=True)
        self._acceptor.start()

    def stop(self):
        """End every session, CDC ones too, and roll back open transactions."""
        if self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)
            self._acceptor.join()
            self._listener.close()
            self._listener = None
        self.drop_connections()
        with self._changing():
            self.engine.captures.clear()
        self.resume()

    def drop_connections(self):
        """Cut every client off. Their CDC sessions stay, as orphans."""
        with self._changing():
            for client in list(self._sockets):
                with contextlib.suppress(OSError):
                    client.shutdown(socket.SHUT_RDWR)
            for session in list(self.engine.sessions):
                session.close()

    def hang(self):
        """Send nothing at all until `resume`."""
        self.awake.clear()

    def resume(self):
        self.awake.set()

    def stall_sessions(self):
        """The open CDC sessions send only TIMEOUT records from now on."""
        with self._changing():
            for capture in self.engine.captures.values():
                capture.is_stalled = True

    def break_sessions(self, with_error_record=True):
        """As in APAR IC98843: an ERROR record, a read that fails, and then a call that fails."""
        with self._changing():
            for capture in self.engine.captures.values():
                capture.break_off(with_error_record)

    def send_inserts_as_updaft(self):
        """Those into a fragmented table, as in APAR IT07378."""
        self.engine.has_lone_updafts = True

    def position(self):
        """The LSN that the next log record will have."""
        with self.engine.changed:
            return self.engine.log.next

    def switch_log(self, count=1):
        """Begin the next log. Only the ten newest are kept."""
        with self._changing():
            for _ in range(count):
                self.engine.log.switch()

    def wrap_log(self):
        """Switch logs until all that was logged so far is overwritten."""
        self.switch_log(self.engine.log.files)

    def rewind_log(self, position):
        """Restart, having lost the log and the rows from `position` on. DDL is not undone."""
        listening = self._listener
        self.stop()
        with self._changing():
            log, unfinished = self.engine.log, {}
            for kind, _, steps, _ in reversed(log.cut(position)):
                for step in reversed(steps) if kind == COMMTX else ():
                    undo(self.engine, step)
            for kind, txid, _, _ in log.entries:
                if kind in (BEGINTX, COMMTX, RBTX):
                    unfinished[txid] = kind == BEGINTX
            for txid in filter(unfinished.get, unfinished):
                log.append(RBTX, txid)
            log.flush()
        if listening:
            self.start()

    def set_role(self, role, partner=""):
        """'standard' or 'primary'; or, read-only, 'secondary' (of HDR), 'sds' or 'rss'."""
        self.engine.role, self.engine.partner = role, partner

    def remove_syscdcv1(self):
        with self._changing():
            del self.engine.databases["syscdcv1"]

    def add_user(self, user, password, cdc=False):
        """Returns the user's URL."""
        self.engine.passwords[user] = password
        if cdc:
            self.engine.cdc_users.add(user)
        return self._url(user, password)

    def cdc_sessions(self):
        """The ids of the open CDC sessions."""
        with self.engine.changed:
            return list(self.engine.captures)

    def _url(self, user, password):
        return f"informix://{user}:{quote(password, safe='')}@{HOST}:{self.port}/{self.database}"

    @contextlib.contextmanager
    def _changing(self):
        with self.engine.changed:
            yield
            self.engine.changed.notify_all()

    def _accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                client = listener.accept()[0]
                self._sockets.add(client)
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        connection = None
        try:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.awake.wait()
            # TLS takes over the socket that it wraps, so it gets a copy and we can still cut ours.
            copy = client.dup()
            with self.tls.wrap_socket(copy, server_side=True) if self.tls else copy as channel:
                connection = Connection(self, channel)
                connection.serve()
        except (OSError, struct.error, ValueError):
            pass  # the client has gone, or does not speak SQLI
        finally:
            with self.engine.changed:
                if connection and connection.session:
                    connection.session.close()
                self._sockets.discard(client)
                client.close()
