"""The state of one server. Whoever uses it holds `changed`."""

import heapq
import itertools
import sqlite3
import threading

from tests.standin import locks, values
from tests.standin.datatypes import spelled
from tests.standin.log import Log
from tests.standin.schema import SYSTEM_DATABASES, Database
from tests.standin.tokens import SqlError


class Engine:
    def __init__(self, name, traits):
        self.name, self.traits = name, traits
        self._free_partnums = []
        self.changed = threading.Condition()
        self.numbers = itertools.count(1)
        self.databases = {name: Database(name, self.partnum()) for name in SYSTEM_DATABASES}
        self.log = Log()
        self.passwords, self.cdc_users = {}, set()
        self.sessions, self.transactions, self.captures = [], [], {}
        self.large_objects = {}
        self.role, self.partner = "standard", ""
        self.has_lone_updafts = False
        self.ever_locked = set()
        """The tables that a reader or LOCK TABLE has kept writers from, however briefly."""
        self._failure = None
        self._sqlite = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
        self._sqlite.execute("pragma journal_mode = off")
        self._sqlite.create_collation("number", values.compare_numbers)
        self._sqlite.create_aggregate("exact_sum", 1, values.ExactSum)
        self._sqlite.execute("pragma case_sensitive_like = on")
        self.define("calculate", values.calculate)
        self.define("convert", _convert)
        self.define("unlocked", locks.unlocked)
        self.define("bytes_in", _bytes_in)
        self.define("object_size", lambda number: number and len(self.large_objects[number]))
        self.define("lotofile", self._lotofile)

    def partnum(self):
        if self._free_partnums and self.traits.reuses_partitions:
            return heapq.heappop(self._free_partnums)
        return 0x100000 + next(self.numbers)

    def discard(self, table):
        """Free what a dropped table has held."""
        for child, key in table.referrers():
            child.constraints.remove(key)
        for rows in (table.rows, table.replaced):
            self.query(f"drop table {rows}")
        if table.partnum not in (n for other in self.tables() for n in other.partitions):
            heapq.heappush(self._free_partnums, table.partnum)

    def database(self, name):
        if name not in self.databases:
            raise SqlError(-329, name, -111)
        return self.databases[name]

    def tables(self):
        every = (table for each in self.databases.values() for table in each.tables.values())
        return [table for table in every if not table.view]

    def define(self, name, function):
        def remembering(*arguments):
            try:
                return function(*arguments)
            except SqlError as error:
                self._failure = error  # SQLite would only say that some function failed
                raise

        self._sqlite.create_function(name, -1, remembering, deterministic=True)

    def query(self, sql, parameters=()):
        self._failure = None
        try:
            return self._sqlite.execute(sql, parameters).fetchall()
        except sqlite3.OperationalError as error:
            raise self._failure or SqlError(-201, str(error)) from None

    def insert(self, table, rows):
        if rows:
            marks = ",".join("?" * len(rows[0]))
            self._sqlite.execute("begin")
            try:
                self._sqlite.executemany(f"insert into {table} values ({marks})", rows)
            finally:
                self._sqlite.execute("commit")

    def store_object(self, content):
        number = next(self.numbers)
        self.large_objects[number] = content
        return number

    def read_object(self, number):
        """An object is gone once no row refers to it."""
        for table in self.tables():
            slots = [column.slot for column in table.columns if column.type.family == "smart"]
            for rows, slot in itertools.product((table.rows, table.replaced), slots):
                if self.query(f"select 1 from {rows} where {slot} = ? limit 1", [number]):
                    return self.large_objects[number]
        raise SqlError(-9810, isam=-12048)

    def _lotofile(self, number, path, sid):
        if number is None:
            return None
        name = path[:-1] if path.endswith("!") else f"{path}.{number:016x}"
        session = next(session for session in self.sessions if session.id == sid)
        session.files_to_send[name] = self.read_object(number)
        return name


def _convert(value, source, target, encoding):
    return values.converter(spelled(source), spelled(target), encoding)(value)


def _bytes_in(value, encoding):
    return None if value is None else len(value.encode(encoding) if type(value) is str else value)
