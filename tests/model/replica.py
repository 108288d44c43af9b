"""A case's tables on a real target, with what a DBA adds to them."""

from collections import Counter

from tests.model.feed import columns_of
from tests.model.source import POISON

_FOLDING = {
    "sqlite": "TEXT COLLATE NOCASE",
    "postgres": "VARCHAR(9) COLLATE blind",
    "mysql": "VARCHAR(9) COLLATE utf8mb4_general_ci",
    "mariadb": "VARCHAR(9) COLLATE utf8mb4_general_ci",
}
_BLIND = "(provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
_CASCADES = "ON DELETE CASCADE ON UPDATE CASCADE"
_SOUND = f"v <> {POISON}"


class Replica:
    def __init__(self, target, source):
        self._query, self._engine = target.query, target.name
        self._target, self._source, self._shape = target, source, source.shape
        self._columns = columns_of(source.shape)
        self._clear()
        for table in self._columns:
            self._query(f"CREATE TABLE {table} ({', '.join(self._definitions(table))})")
        if self._shape["has_pins"]:
            parent = f"FOREIGN KEY (parent) REFERENCES parent (id) {_CASCADES}"
            id_ = self._type(self._columns["parent"]["id"])
            self._query(f"CREATE TABLE pin (self INT PRIMARY KEY, parent {id_}, {parent})")
        if table := self._shape["triggers"]:
            self._watch(table)

    def rows(self, table, columns=None):
        return Counter(
            self._query(f"SELECT {', '.join(columns or self._columns[table])} FROM {table}")
        )

    def insert(self, table, row):
        values = ", ".join(map(_literal, row.values()))
        self._query(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({values})")

    def note(self, table, row, note):
        where = " AND ".join(f"{name} = {_literal(row[name])}" for name in self._source.keys[table])
        self._query(f"UPDATE {table} SET note = {note} WHERE {where}")

    def mend(self):
        if self._engine != "sqlite":
            for table in self._columns:
                self._query(f"ALTER TABLE {table} DROP CONSTRAINT sound_{table}")
            return
        [(version,)] = self._query("PRAGMA schema_version")
        self._query("PRAGMA writable_schema = ON")
        self._query(f"UPDATE sqlite_master SET sql = replace(sql, '{_SOUND}', '1')")
        self._query(f"PRAGMA schema_version = {version + 1}")

    def _clear(self):
        names = sorted(self._target.table_names(), key=lambda name: name == "parent")
        for name in names:
            self._query(f"DROP TABLE {name}")
        if self._engine == "postgres":
            self._query(f"CREATE COLLATION IF NOT EXISTS blind {_BLIND}")

    def _type(self, type_):
        return {"integer": "INT", "clob": "TEXT"}.get(type_) or _FOLDING[self._engine]

    def _definitions(self, table):
        shape = self._shape
        yield from (f"{name} {self._type(type_)}" for name, type_ in self._columns[table].items())
        if shape["has_notes"]:
            yield "note INT"
        defers = shape["foreign_keys"] == "deferrable" and self._engine == "postgres"
        if (key := self._source.keys[table]) and shape["has_keys"]:
            yield f"PRIMARY KEY ({', '.join(key)})" + " DEFERRABLE" * (defers and table == "child")
        if table == "parent" and shape["code"] != "plain":
            yield "UNIQUE (code)" + " DEFERRABLE" * defers
        if table != "parent" and shape["foreign_keys"]:
            action = _CASCADES if shape["foreign_keys"] == "cascading" else "DEFERRABLE" * defers
            if shape["cascades"] and action != _CASCADES:
                action = f"ON DELETE CASCADE {action}"
            yield f"FOREIGN KEY (parent) REFERENCES parent (id) {action}"
        if shape["mode"] == "letters":
            yield f"CONSTRAINT sound_{table} CHECK ({_SOUND})"

    def _watch(self, table):
        self._query("CREATE TABLE seen (id VARCHAR(9), v INT)")
        record = "INSERT INTO seen VALUES (new.id, new.v)"
        body = {"sqlite": f"BEGIN {record}; END", "postgres": "EXECUTE FUNCTION see()"}
        if self._engine == "postgres":
            code = f"$$ BEGIN {record}; RETURN NULL; END $$ LANGUAGE plpgsql"
            self._query(f"CREATE OR REPLACE FUNCTION see() RETURNS trigger AS {code}")
        for event in ("INSERT", "UPDATE"):
            when = f"AFTER {event} ON {table} FOR EACH ROW"
            self._query(f"CREATE TRIGGER on_{event} {when} {body.get(self._engine, record)}")


def _literal(value):
    return "NULL" if value is None else repr(value)
