"""Scratch databases of MySQL and MariaDB."""

from contextlib import closing
from datetime import datetime, timedelta
from decimal import Decimal
from urllib.parse import unquote, urlsplit

import MySQLdb

from tests.support.canonical import canonical
from tests.support.cdc_values import DECIMALS, FLOATS, source_type
from tests.support.targets import Target


class Mysql(Target):
    name = "mysql"
    server_fixture = "mysql_url"
    list_tables = "SHOW TABLES"
    identity = "INTEGER AUTO_INCREMENT"
    largest_scale = 30

    def __init__(self, url, database):
        parts = urlsplit(url)
        login = {"host": parts.hostname, "port": parts.port or 3306}
        login |= {"user": unquote(parts.username), "password": unquote(parts.password or "")}
        self.settings = {**login, "database": database}
        self.connection = MySQLdb.connect(**login, charset="utf8mb4", autocommit=True)
        self._database = database
        self.query(f"CREATE DATABASE {database} CHARSET utf8mb4")
        self.query(f"USE {database}")
        self.query("SET sql_mode = CONCAT(@@sql_mode, ',ANSI_QUOTES'), lock_wait_timeout = 30")

    def run_script(self, text):
        """In a session of its own, as the client would."""
        with closing(MySQLdb.connect(**self.settings, autocommit=True)) as connection:
            cursor = connection.cursor()
            cursor.execute(f"{text}\nDO 0".encode())
            while cursor.nextset():
                pass

    def holds(self, spelling, value):
        type_ = source_type(spelling)
        if value is None:
            return True
        if type_.name in FLOATS:
            return Decimal(value).is_finite()
        if type_.name not in DECIMALS:
            return True
        whole, _, fraction = format(Decimal(value), "f").lstrip("-").partition(".")
        scale = self.largest_scale if "," in spelling else 30
        return len(whole) <= 35 and len(fraction.rstrip("0")) <= scale

    def select(self, column, spelling):
        # The server prints only six digits of a FLOAT.
        name = self.quote(column)
        return f"CAST({name} AS DOUBLE)" if source_type(spelling).name in FLOATS else name

    def read(self, spelling, value):
        name = source_type(spelling).name
        if isinstance(value, timedelta):
            return (datetime.min + value).time()
        if name in ("datetime", "interval") and isinstance(value, str):
            return canonical(spelling, value)
        return value

    def close(self):
        self.query(f"DROP DATABASE {self._database}")
        super().close()


class Mariadb(Mysql):
    name = "mariadb"
    server_fixture = "mariadb_url"
    largest_scale = 38
