"""Reads a scratch Informix database that a sink has written."""

import re
from collections import Counter

from tests.support.canonical import canonical
from tests.support.cdc_values import DECIMALS, TEMPORALS
from tests.support.informix import LOGGED, ScratchDatabase
from tests.support.targets import Target

_SMART = ("blob", "clob")


def _kind(spelling):
    return re.match(r"\w+", spelling)[0]


class Informix(Target):
    name = "informix"
    server_fixture = "informix_url"
    list_tables = "SELECT tabname FROM informix.systables WHERE tabid >= 100"
    identity = "SERIAL"

    def __init__(self, url, database, locale="en_US.utf8", mode=LOGGED):
        self._database = ScratchDatabase(url, database, locale, mode)
        self.settings = self._database.settings
        self.connection = self._database.connection

    def query(self, sql, *parameters):
        if sql.lstrip().upper().startswith("SELECT"):
            return self.connection.query(sql, parameters)
        self.connection.execute(sql, parameters)
        return []

    def rows(self, table):
        """A smart large object takes a query of its own, by the ROWID that stands in for it."""
        return Counter(
            tuple(
                value if value is None else self._content(table, column, value)
                for column, value in zip(table.columns, row, strict=True)
            )
            for row in super().rows(table).elements()
        )

    def select(self, column, spelling):
        name, kind = self.quote(column), _kind(spelling)
        if kind in _SMART:
            return f"CASE WHEN {name} IS NOT NULL THEN ROWID END"
        return f"CAST({name} AS LVARCHAR(200))" if kind in (*DECIMALS, *TEMPORALS) else name

    def read(self, spelling, value):
        kind = _kind(spelling)
        if kind in (*DECIMALS, *TEMPORALS):
            value = value.strip().lstrip("$")
        return value if kind in ("date", "text", "byte", *_SMART) else canonical(spelling, value)

    def _content(self, table, column, value):
        kind = _kind(table.columns[column])
        if kind not in _SMART:
            return value
        tail = f"FROM {self.quote(table.name)} WHERE ROWID = ?"
        (content,) = self.connection.query_smart_objects(self.quote(column), tail, [value], 2**30)
        return content if kind == "blob" else content.decode(self.connection.encoding)

    def close(self):
        self._database.drop()
