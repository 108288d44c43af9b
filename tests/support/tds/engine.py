"""Runs the sink's Transact-SQL on SQLite, and fails as Microsoft's reference says SQL Server does.

It keeps each value as it came, and answers our catalog queries without reading them.
"""

import re
import sqlite3

from oni_sinks.dialects import dialect_named
from tests.support.tds import wire

_CATALOG = dialect_named("mssql").catalog
_COLUMNS = """
    SELECT name, lower(replace(replace(type, 'BLOB ', ''), ' IDENTITY', '')),
      type LIKE '%IDENTITY', 0 FROM pragma_table_info(?2)"""
_UNIQUE_KEYS = """
    SELECT i.name, c.name FROM pragma_index_list(?2) i, pragma_index_info(i.name) c WHERE "unique"
    UNION SELECT 'pk', name FROM pragma_table_info(?2) WHERE pk"""
_FOREIGN_KEYS = """
    SELECT t.name || id, 'dbo', t.name, 'dbo', "table", on_delete, on_update, "to", "from"
    FROM sqlite_master t, pragma_foreign_key_list(t.name) WHERE t.type = 'table'"""
_TRIGGERS = "SELECT 1 FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?2"
_ANSWERS = {
    _CATALOG.default_schema: "SELECT 'dbo'",
    _CATALOG.columns: _COLUMNS,
    _CATALOG.unique_keys: _UNIQUE_KEYS,
    _CATALOG.foreign_keys: _FOREIGN_KEYS,
    _CATALOG.triggers: _TRIGGERS,
    _CATALOG.unsafe_storage: "SELECT ?, ? WHERE 0",
}
_SPELLINGS = {
    r"\[dbo\]\.| COLLATE Latin1_General_100_BIN2| NONCLUSTERED": "",
    r"^SELECT TOP \(1\) (.*)": r"SELECT \1 LIMIT 1",
    r"^(UPDATE|DELETE) TOP \(1\) (FROM )?(\S+)(.*?) WHERE (.*)": r"\1 \2\3\4 WHERE rowid IN "
    r"(SELECT rowid FROM \3 WHERE \5 LIMIT 1)",
    r"^TRUNCATE TABLE": "DELETE FROM",
    r"AS NVARCHAR\(\w+\)": "AS TEXT",
    r" \+ N'\.'": " || '.'",
    r"\bLEN\(": "length(",
    # With this word in its type, a column changes no value.
    r"DECIMAL\(.*?\)|VARBINARY\(MAX\)|NVARCHAR\(MAX\)|INTEGER IDENTITY": r'"BLOB \g<0>"',
    r"^SAVE TRANSACTION": "SAVEPOINT",
    r"^ROLLBACK TRANSACTION": "ROLLBACK TO",
}
_REFUSALS = {
    "SQLITE_CONSTRAINT_PRIMARYKEY": (2627, "Violation of PRIMARY KEY constraint."),
    "SQLITE_CONSTRAINT_UNIQUE": (2627, "Violation of UNIQUE KEY constraint."),
    "SQLITE_CONSTRAINT_NOTNULL": (515, "Cannot insert the value NULL into column."),
    "SQLITE_CONSTRAINT_CHECK": (547, "The statement conflicted with the CHECK constraint."),
    "SQLITE_CONSTRAINT_FOREIGNKEY": (547, "The statement conflicted with the FOREIGN KEY."),
}
_NOT_BEGUN = "The {} TRANSACTION request has no corresponding BEGIN TRANSACTION."
_MOST_PARAMETERS, _MOST_ROWS = 2100, 1000


class ServerError(Exception):
    """Its number and its text."""


def in_sqlite(statement):
    for pattern, spelling in _SPELLINGS.items():
        statement = re.sub(pattern, spelling, statement)
    return statement


class Session:
    def __init__(self, path):
        self._db = sqlite3.connect(path, isolation_level=None, timeout=30)
        self._db.execute("PRAGMA foreign_keys = ON")
        self._db.execute("PRAGMA synchronous = OFF")
        self._given_identities = None
        self.news = b""
        """Of transactions, for the next answer."""

    def close(self):
        self._db.close()

    def begin(self):
        if not self._db.in_transaction:
            self._db.execute("BEGIN")
            self.news += wire.transaction_news(wire.BEGUN)

    def end(self, commits):
        if not self._db.in_transaction:
            word, number = ("COMMIT", 3902) if commits else ("ROLLBACK", 3903)
            raise ServerError(number, _NOT_BEGUN.format(word))
        self._db.execute("COMMIT" if commits else "ROLLBACK")
        self.news += wire.transaction_news(wire.COMMITTED if commits else wire.ROLLED_BACK)

    def run(self, statement, values):
        """Returns the number of columns, the rows, and the counts, a trigger's first."""
        statement, is_open = re.sub(r"@P\d+", "?", statement), self._db.in_transaction
        if len(values) > _MOST_PARAMETERS:
            raise ServerError(8003, "The incoming request has too many parameters.")
        if statement.count("), (") >= _MOST_ROWS:
            raise ServerError(10738, "The number of row value expressions exceeds 1000.")
        if found := re.match(r"SET IDENTITY_INSERT .*\[(.*)\] (ON|OFF)", statement):
            self._given_identities = found[1] if found[2] == "ON" else None
        elif statement.startswith("IF @@TRANCOUNT = 0"):
            self.begin()
        elif statement.startswith("ROLLBACK") and not is_open:
            self.end(commits=False)
        elif statement.startswith("SAVE") and not is_open:
            raise ServerError(628, "Cannot issue SAVE TRANSACTION with no active transaction.")
        elif not statement.upper().startswith("SET "):
            for state in ("@@TRANCOUNT", "XACT_STATE()"):
                statement = statement.replace(state, str(int(is_open)))
            return self._run(_ANSWERS.get(statement) or in_sqlite(statement), values)
        return 0, [], []

    def _run(self, statement, values):
        written = re.match(r"(INSERT|UPDATE|DELETE) (?:INTO |FROM )?\[(.*?)\]", statement)
        if written and written[1] == "INSERT" and written[2] != self._given_identities:
            columns = self._db.execute(_COLUMNS, ("", written[2])).fetchall()
            if any(is_identity and f"[{name}]" in statement for name, _, is_identity, _ in columns):
                raise ServerError(544, "Cannot insert explicit value for identity column.")
        was_open = self._db.in_transaction
        try:
            cursor = self._db.execute(statement, values)
        except sqlite3.Error as error:
            if was_open and not self._db.in_transaction:
                self.news += wire.transaction_news(wire.ROLLED_BACK)
            if thrown := re.fullmatch(r"(\d+): (.*)", str(error)):
                raise ServerError(int(thrown[1]), thrown[2]) from None
            raise ServerError(*_REFUSALS.get(error.sqlite_errorname, (102, str(error)))) from None
        if not written:
            rows = cursor.fetchall()
            return len(cursor.description or ()), rows, [len(rows)] if cursor.description else []
        has_trigger = self._db.execute(_TRIGGERS, ("", written[2])).fetchall()
        return 0, [], [7] * bool(has_trigger) + [cursor.rowcount]
