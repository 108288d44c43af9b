"""SQLite, the embedded target. It has no exact decimal or temporal type, so those stay text."""

from dataclasses import replace

from oni_sinks.dialects import storage as stored
from oni_sinks.dialects.base import CatalogQueries, Dialect
from oni_sinks.dialects.storage import MisfitError, Storage

_TABLE = "WITH wanted (db, tab) AS (SELECT ?, ?)"
# An expression may be 1000 deep.
_MOST_SPLICES = 200


class Sqlite(Dialect):
    name = "sqlite"
    may_replace_rows = True
    catalog = CatalogQueries(
        default_schema="SELECT 'main'",
        # Only an index shows a column's collation.
        columns=f"""{_TABLE} SELECT c.name, c.type || COALESCE((
                SELECT ' COLLATE ' || x.coll
                FROM pragma_index_list(tab) i, pragma_index_xinfo(i.name) x
                WHERE x.key AND x.name = c.name AND upper(x.coll) <> 'BINARY'), ''),
              0, hidden > 1
            FROM wanted, pragma_table_xinfo(tab) c ORDER BY c.cid""",
        unique_keys=f"""{_TABLE}
            SELECT '', name FROM wanted, pragma_table_info(tab) WHERE pk
            UNION ALL
            SELECT i.name, c.name
            FROM wanted, pragma_index_list(tab) i, pragma_index_info(i.name) c
            WHERE i."unique" AND NOT i.partial AND i.origin <> 'pk'
              AND NOT EXISTS (SELECT 1 FROM pragma_index_info(i.name) WHERE cid < 0)""",
        foreign_keys="""
            SELECT f.id, 'main', lower(m.name), 'main', lower(f."table"), f.on_delete, f.on_update,
              lower(COALESCE(f."to",
                (SELECT name FROM pragma_table_info(f."table") WHERE pk = f.seq + 1), '')),
              lower(f."from")
            FROM sqlite_master m, pragma_foreign_key_list(m.name) f
            WHERE m.type = 'table' AND m.sql LIKE '%references%'""",
        triggers=f"""{_TABLE} SELECT 1 FROM wanted, sqlite_master
            WHERE type = 'trigger' AND tbl_name = tab COLLATE NOCASE""",
    )

    longest_name = 1024
    ignores_name_case = True
    nulls_are_distinct = True
    types = {
        **dict.fromkeys(Dialect.types, "TEXT"),
        **dict.fromkeys(("int16", "int32", "boolean"), "INT"),
        "int64": "BIGINT",
        "float32": "REAL",
        "float64": "REAL",
        "binary": "BLOB",
    }
    literals = {
        "true": "1",
        "false": "0",
        "float32": "{number}",
        "float64": "{number}",
        "date": "'{date}'",
        "binary": "X'{hex}'",
        "mdy": "printf('%04d-%02d-%02d', {year}, {month}, {day})",
        "today": "date('now', 'localtime')",
        "current": "datetime('now', 'localtime')",
    }
    # Its parser can miss a double's last bit: https://www.sqlite.org/floatingpoint.html
    exact_floats = False
    # A column's type limits nothing here, so it need not change.
    alterations = {
        **{
            name: Dialect.alterations[name]
            for name in ("add", "drop", "rename", "rename table", "drop table")
        },
        "retype": "",
    }
    begin = ("BEGIN IMMEDIATE",)
    # They stay off, since no transaction could suspend them.
    enforces_foreign_keys = False
    suspend_foreign_keys = ("", "")
    first_row = "SELECT 1 FROM {table} WHERE {where} LIMIT 1"
    just_one = "_rowid_ = (SELECT _rowid_ FROM {table} WHERE {where} LIMIT 1)"
    just_some = "_rowid_ IN (SELECT _rowid_ FROM {table} WHERE {where} LIMIT {count:d})"

    def storage(self, spelling: str) -> Storage:
        """By the rules of column affinity: https://www.sqlite.org/datatype3.html, section 3.1."""
        declared, _, collation = spelling.upper().partition(" COLLATE ")
        if "INT" in declared and "INTERVAL" not in declared:
            return stored.BIGINT
        if any(word in declared for word in ("CHAR", "CLOB", "TEXT")):
            return replace(stored.TEXT, folds=bool(collation))
        if not declared or any(word in declared for word in ("BLOB", "DATE", "TIME", "INTERVAL")):
            return stored.UNKNOWN
        return stored.DOUBLE

    def string_literal(self, text: str) -> str:
        if text.count("\0") > _MOST_SPLICES:
            raise MisfitError("has no literal for so many NUL characters")
        return " || char(0) || ".join(map(super().string_literal, text.split("\0")))

    def exactly_equals(self, column: str, storage: Storage) -> str:
        equals = self.matching([column])
        exact = f"{equals} COLLATE BINARY"
        # The first comparison can use the column's index.
        return f"{equals} AND {exact}" if storage.folds else exact
