"""What an ODBC session needs to know of the server behind it, beyond its dialect."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Engine:
    dbms_name: str
    """Part of what its drivers answer for SQL_DBMS_NAME."""
    echo: str
    """Returns its first parameter, and the second one's length in characters."""
    encryption: str = ""
    """The last column is true if the session is encrypted."""
    session: tuple[str, ...] = ()
    """{seconds} is how long a transaction may stay idle."""
    many_rows: bool = True
    """One VALUES clause takes several rows."""
    most_bytes_at_once: int = 0
    """A longer value goes in pieces. pyodbc would ask the driver, or failing that guess."""
    counts_triggers: bool = False
    """A trigger's row counts and errors arrive as results before the statement's own."""
    identity_insert: str = ""


_MYSQL = Engine(
    "mysql",
    echo="SELECT CAST(? AS CHAR), CHAR_LENGTH(?)",
    encryption="SHOW SESSION STATUS LIKE 'Ssl_cipher'",
    session=("SET SESSION wait_timeout = {seconds}",),
    most_bytes_at_once=2**30,
)

ENGINES = {
    "postgres": Engine(
        "postgresql",
        echo="SELECT CAST(? AS text), char_length(CAST(? AS text))",
        encryption="SELECT ssl::int FROM pg_stat_ssl WHERE pid = pg_backend_pid()",
        session=(
            "SET client_encoding = 'UTF8'",
            "SET standard_conforming_strings = on",
            "SET default_transaction_isolation = 'read committed'",
            "SET statement_timeout = 0",
            "SET idle_in_transaction_session_timeout = '{seconds}s'",
        ),
        most_bytes_at_once=2**30,
    ),
    "mariadb": replace(
        _MYSQL,
        dbms_name="mariadb",
        session=("SET SESSION idle_transaction_timeout = {seconds}",),
    ),
    "mysql": _MYSQL,
    "mssql": Engine(
        "sql server",
        echo="SELECT CAST(? AS NVARCHAR(40)), LEN(?)",
        encryption="SELECT 1 FROM sys.dm_exec_connections "
        "WHERE session_id = @@SPID AND encrypt_option = 'TRUE'",
        # FreeTDS cuts a longer value in silence, unless it is sent as a large object.
        most_bytes_at_once=8000,
        counts_triggers=True,
        identity_insert="SET IDENTITY_INSERT {} {}",
    ),
    # The rest are unverified.
    "ingres": Engine(
        "ingres",
        echo="SELECT CAST(? AS NVARCHAR(40)), LENGTH(CAST(? AS NVARCHAR(40)))",
        many_rows=False,
    ),
    "db2": Engine(
        "db2",
        echo="VALUES (CAST(? AS VARCHAR(40)), LENGTH(CAST(? AS VARCHAR(40)), CODEUNITS32))",
    ),
    "oracle": Engine("oracle", echo="SELECT ?, LENGTH(?) FROM dual", many_rows=False),
    "informix": Engine(
        "informix",
        echo="SELECT ?::LVARCHAR, CHAR_LENGTH(?::LVARCHAR) FROM systables WHERE tabid = 1",
        many_rows=False,
    ),
    "sqlite": Engine("sqlite", echo="SELECT ?, length(?)"),
}


def engine_of(dbms_name: str) -> str:
    """The dialect's name; empty for a server that oni does not know."""
    return next((name for name, e in ENGINES.items() if e.dbms_name in dbms_name.lower()), "")
