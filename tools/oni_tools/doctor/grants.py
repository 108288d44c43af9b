"""What a DBA runs to give the sink a right, and how each engine shows that one is lacking."""

import re
from dataclasses import dataclass

from oni_sinks.dialects.base import PARAM

_OID = f"CAST({PARAM} AS regclass)"


@dataclass(frozen=True)
class Grants:
    """A statement may use {user}, {schema} and {table}, all quoted."""

    write: str = "GRANT SELECT, INSERT, UPDATE, DELETE ON {table} TO {user}"
    create: str = ""
    user: str = ""
    """Asks for the user's name as a GRANT spells it."""
    required: str = ""
    """Lists the columns that take neither NULL nor a default. It binds a schema and a table."""
    lacks: str = ""
    """A row for each right that no trial shows: does a load need it, the problem, the remedy.

    It binds the table's quoted name, and the columns that the sink fills, parted by U+0001.
    """
    removal: str = "DROP TABLE {table}"
    checks_removal_first: bool = False
    """Who creates a table may not be able to drop it."""
    trigger: str = ""
    """It is denied to a user from whom the catalog hides triggers."""


_MYSQL = Grants(
    create="GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP, TRIGGER "
    "ON {schema}.* TO {user}",
    user="SELECT CONCAT(QUOTE(LEFT(u, CHAR_LENGTH(u) - CHAR_LENGTH(h) - 1)), '@', QUOTE(h)) FROM "
    "(SELECT CURRENT_USER() AS u, SUBSTRING_INDEX(CURRENT_USER(), '@', -1) AS h) AS account",
    required=f"""SELECT column_name FROM information_schema.columns
        WHERE table_schema = {PARAM} AND table_name = {PARAM} AND is_nullable = 'NO'
          AND column_default IS NULL AND extra NOT LIKE '%auto_increment%'
          AND data_type <> 'enum'""",
    removal="DROP TABLE IF EXISTS {table}",
    checks_removal_first=True,
    trigger="CREATE TRIGGER {table} BEFORE INSERT ON {table} FOR EACH ROW DO 0",
)
_SQL_SERVER_TABLE = f"OBJECT_ID(QUOTENAME({PARAM}) + '.' + QUOTENAME({PARAM}))"
_GRANTS = {
    "postgres": Grants(
        write="GRANT USAGE ON SCHEMA {schema} TO {user}; "
        "GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON {table} TO {user}",
        create="GRANT USAGE, CREATE ON SCHEMA {schema} TO {user}",
        user="SELECT quote_ident(current_user)",
        required=f"""SELECT column_name FROM information_schema.columns
            WHERE table_schema = {PARAM} AND table_name = {PARAM} AND is_nullable = 'NO'
              AND column_default IS NULL AND is_identity = 'NO' AND domain_name IS NULL""",
        lacks=f"""
            WITH t AS (SELECT oid, CAST(oid AS regclass) AS name, relowner,
              quote_ident(current_user) AS me FROM pg_class WHERE oid = {_OID})
            SELECT 1, 'The sink may not empty it', 'GRANT TRUNCATE ON ' || name || ' TO ' || me
            FROM t WHERE NOT has_table_privilege(oid, 'TRUNCATE')
            UNION ALL
            SELECT 0, 'The sink cannot follow a change to its columns',
              'ALTER TABLE ' || name || ' OWNER TO ' || me
            FROM t WHERE NOT pg_has_role(relowner, 'USAGE')
            UNION ALL
            SELECT 1, 'The sink may not take the default of ' || attname,
              'GRANT USAGE ON SEQUENCE ' || CAST(s.oid AS regclass) || ' TO ' || me
            FROM t JOIN pg_attrdef d ON adrelid = t.oid
            JOIN pg_attribute ON attrelid = t.oid AND attnum = adnum
            JOIN pg_depend ON objid = d.oid AND classid = CAST('pg_attrdef' AS regclass)
            JOIN pg_class s ON s.oid = refobjid
            WHERE attname <> ALL (string_to_array({PARAM}, chr(1))) AND CASE s.relkind
              WHEN 'S' THEN NOT has_sequence_privilege(s.oid, 'USAGE, UPDATE') END
            """,
    ),
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "sqlite": Grants(
        write="",
        required=f"""SELECT c.name FROM (SELECT {PARAM} AS place, {PARAM} AS name) AS t,
            pragma_table_info(t.name) AS c WHERE "notnull" AND dflt_value IS NULL AND NOT pk""",
    ),
    # From the vendors' manuals.
    "mssql": Grants(
        write="GRANT SELECT, INSERT, UPDATE, DELETE, ALTER ON {table} TO {user}",
        create="GRANT CREATE TABLE TO {user}; "
        "GRANT SELECT, INSERT, UPDATE, DELETE, ALTER ON SCHEMA::{schema} TO {user}",
        user="SELECT QUOTENAME(USER_NAME())",
        required=f"""SELECT name FROM sys.columns WHERE object_id = {_SQL_SERVER_TABLE}
            AND is_nullable = 0 AND default_object_id = 0 AND is_identity = 0""",
    ),
    "oracle": Grants(
        create="GRANT CREATE TABLE TO {user}; ALTER USER {user} QUOTA UNLIMITED ON its tablespace",
        required=f"""SELECT column_name FROM all_tab_columns
            WHERE owner = {PARAM} AND table_name = {PARAM} AND nullable = 'N'
              AND COALESCE(default_length, 0) = 0""",
        removal="DROP TABLE {table} PURGE",
    ),
    "db2": Grants(
        create="GRANT CREATETAB, IMPLICIT_SCHEMA ON DATABASE TO USER {user}",
        required=f"""SELECT COLNAME FROM SYSCAT.COLUMNS
            WHERE TABSCHEMA = {PARAM} AND TABNAME = {PARAM} AND NULLS = 'N'
              AND "DEFAULT" IS NULL AND GENERATED = ' '""",
    ),
    "informix": Grants(create="GRANT RESOURCE TO {user}"),
}

_SETTINGS = {
    r"SQLSTATE 25006": "Name the primary, not a standby. If it is the primary, run: "
    "ALTER ROLE {user} SET default_transaction_read_only = off",
    r"error (1290|1792|1836)\b": "Name the primary, not a replica. If it is the primary, run: "
    "SET GLOBAL read_only = OFF",
    r"error 1364\b": "Give that column a default",
    r"error 1665\b": "Run: SET GLOBAL binlog_format = ROW",
    r"SQLSTATE 55000": "Run: ALTER TABLE {table} REPLICA IDENTITY FULL",
    r"SQLSTATE 3F000|error 1049\b": "Run: CREATE SCHEMA {schema}",
}


def grants_of(dialect: str) -> Grants:
    return _GRANTS.get(dialect, Grants())


def remedy(error: str, grant: str) -> str:
    """A template. An error that names no setting is taken for a missing right."""
    settings = (text for pattern, text in _SETTINGS.items() if re.search(pattern, error))
    return next(settings, grant and f"If it lacks the right, run: {grant}")
