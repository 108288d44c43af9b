"""A scratch database of each engine, and its rows in canonical form.

To add an engine, subclass `Target` and list the class in `TARGETS`.
"""

import re
import sqlite3
from collections import Counter

import psycopg
from psycopg.conninfo import conninfo_to_dict

from tests.support.canonical import canonical
from tests.support.cdc_values import FLOATS, PADDED, source_type
from tests.support.odbc_targets import odbc_targets

_POSTGRES_STATEMENT = re.compile(r"""(?:--.*|(\$_*\$)(?s:.*?)\1|'[^']*'|"[^"]*"|[^;])++;""")


class Target:
    name: str
    """The argument of `oni-sink`, and the section under `target`."""
    server_fixture = "tmp_path"
    """The fixture whose value the constructor gets, with a name for the database."""
    settings: dict
    list_tables: str
    identity = "INTEGER GENERATED ALWAYS AS IDENTITY"

    def query(self, sql, *parameters):
        cursor = self.connection.cursor()
        cursor.execute(sql, *([parameters] if parameters else []))
        return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    def table_names(self):
        return {name for (name,) in self.query(self.list_tables)}

    def rows(self, table):
        """The rows of a source table's copy, as a multiset; empty while there is no copy."""
        if table.name not in self.table_names():
            return Counter()
        selected = ", ".join(self.select(*column) for column in table.columns.items())
        return Counter(
            tuple(
                None if value is None else self.read(spelling, value)
                for spelling, value in zip(table.columns.values(), row, strict=True)
            )
            for row in self.query(f"SELECT {selected} FROM {self.quote(table.name)}")
        )

    def checkpoint(self):
        """The next offset of each partition that the sink has moved along."""
        if "oni_checkpoint" not in self.table_names():
            return {}
        rows = self.query("SELECT partition_id, next_offset FROM oni_checkpoint")
        return {partition: offset for partition, offset in rows if offset and offset > 0}

    def holds(self, spelling, value):
        """False for a value beyond this engine, which the sink must then refuse."""
        return True

    def quote(self, name):
        return '"' + name.replace('"', '""') + '"'

    def select(self, column, spelling):
        """The expression that reads a column."""
        return self.quote(column)

    def read(self, spelling, value):
        """The canonical form of what `select` gave, which is not NULL."""
        raise NotImplementedError

    def close(self):
        self.connection.close()


class Postgres(Target):
    name = "postgres"
    server_fixture = "postgres_url"
    list_tables = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"

    def __init__(self, url, database):
        self._url, self._database = url, database
        self._administer(f"CREATE DATABASE {database} TEMPLATE template0 ENCODING 'UTF8'")
        self.connection = psycopg.connect(url, dbname=database, autocommit=True)
        login = conninfo_to_dict(url)
        self.settings = {
            key: login[key] for key in login.keys() & {"host", "port", "user", "password"}
        }
        self.settings["database"] = database

    def select(self, column, spelling):
        name = self.quote(column)
        if source_type(spelling).name != "interval":
            return name
        # Python's timedelta has no months, and too few days.
        units = ("year", "month", "day", "hour", "minute", "microseconds")
        fields = ", ".join(f"extract({unit} FROM {name})::bigint" for unit in units)
        return f"CASE WHEN {name} IS NOT NULL THEN ARRAY[{fields}] END"

    def read(self, spelling, value):
        name = source_type(spelling).name
        if name == "interval":
            years, months, days, hours, minutes, microseconds = value
            return years * 12 + months, (
                (days * 24 + hours) * 60 + minutes
            ) * 60_000_000 + microseconds
        if name in FLOATS or (name == "datetime" and not source_type(spelling).units):
            return canonical(spelling, value)
        return value

    def run_script(self, text):
        """As psql does: each statement commits by itself."""
        for found in _POSTGRES_STATEMENT.finditer(text):
            self.connection.execute(found[0])

    def has_waiter(self):
        """Whether a session of this database waits for a lock."""
        self.query("SELECT pg_stat_clear_snapshot()")
        waiting = "datname = current_database() AND wait_event_type = 'Lock'"
        return bool(self.query(f"SELECT 1 FROM pg_stat_activity WHERE {waiting}"))

    def close(self):
        super().close()
        self._administer(f"DROP DATABASE {self._database} WITH (FORCE)")

    def _administer(self, sql):
        with psycopg.connect(self._url, autocommit=True) as connection:
            connection.execute(sql)


class Sqlite(Target):
    name = "sqlite"
    identity = "INTEGER"
    list_tables = "SELECT name FROM sqlite_master WHERE type = 'table'"

    def __init__(self, folder, database):
        self.settings = {"path": str(folder / f"{database}.db")}
        self.connection = sqlite3.connect(self.settings["path"], isolation_level=None, timeout=30)

    def run_script(self, text):
        self.connection.executescript(text)

    def read(self, spelling, value):
        # Padding that reached the target must show.
        return value if source_type(spelling).name in PADDED else canonical(spelling, value)


from tests.support.informix_target import Informix  # noqa: E402
from tests.support.mysql_targets import Mariadb, Mysql  # noqa: E402
from tests.support.vendor_targets import vendor_targets  # noqa: E402

TARGETS = {target.name: target for target in (Postgres, Mysql, Mariadb, Informix, Sqlite)}
TARGETS |= odbc_targets(Target, TARGETS) | vendor_targets()
