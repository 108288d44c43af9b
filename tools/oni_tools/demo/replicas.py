"""The demo's target: an SQLite file, or a scratch schema in the user's PostgreSQL."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psycopg
from psycopg import pq, sql
from psycopg.conninfo import conninfo_to_dict

from oni_shared.errors import ConfigError, OniError
from oni_shared.log import hide
from oni_shared.schema import Table

Values = tuple[Any, ...]


@dataclass(frozen=True)
class Replica:
    target: str
    settings: dict[str, Any] = field(repr=False)
    """The target's section of the configuration file."""
    query: Callable[[str], list[Values]]
    list_tables: str
    environment: dict[str, str] = field(default_factory=dict, repr=False)

    def count(self, table: Table) -> int:
        return sum(count for (count,) in self._select("count(*)", table))

    def rows(self, table: Table) -> list[Values]:
        return self._select(", ".join(table.types), table)

    def _select(self, columns: str, table: Table) -> list[Values]:
        """Nothing until the sink has made the table. The shop's names need no quotes."""
        if (table.name,) not in self.query(self.list_tables):
            return []
        return self.query(f"SELECT {columns} FROM {table.name}")


@contextmanager
def sqlite_replica(path: Path) -> Iterator[Replica]:
    with closing(sqlite3.connect(path, timeout=60)) as connection:
        # Watching the progress must not hold up the sink's commits.
        connection.execute("PRAGMA journal_mode = WAL")
        yield Replica(
            "sqlite",
            {"path": str(path)},
            lambda query: connection.execute(query).fetchall(),
            "SELECT name FROM sqlite_master",
        )


@contextmanager
def postgres_replica(url: str, schema: str) -> Iterator[Replica]:
    login = _parse(url)
    hide(login.get("password", ""))
    login["options"] = f"{login.get('options', '')} -c search_path={schema}"
    login.setdefault("connect_timeout", "10")
    try:
        with (
            psycopg.connect(psycopg.conninfo.make_conninfo(**login), autocommit=True) as connection,
            _scratch_schema(connection, schema),
        ):
            server = connection.info
            yield Replica(
                "postgres",
                {
                    "host": server.host,
                    "port": server.port,
                    "database": server.dbname,
                    "user": server.user,
                    "password": server.password,
                },
                lambda query: connection.execute(query).fetchall(),
                "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()",
                _libpq_environment(login),
            )
    except psycopg.Error as error:
        raise OniError(
            f"PostgreSQL: {' '.join(str(error).split())}. "
            "Give --postgres a running server and a user who may create a schema."
        ) from error


def _parse(url: str) -> dict[str, str]:
    try:
        return {name: str(value) for name, value in conninfo_to_dict(url).items()}
    except psycopg.ProgrammingError:
        # The driver's message would repeat the URL, password and all.
        raise ConfigError(
            "--postgres is not a connection URL. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
        ) from None


def _libpq_environment(login: dict[str, str]) -> dict[str, str]:
    """Carries the search path, and whatever else the URL says, to the sink's connection."""
    variables = {
        os.fsdecode(option.keyword): os.fsdecode(option.envvar)
        for option in pq.Conninfo.get_defaults()
        if option.envvar
    }
    return {variables[name]: value for name, value in login.items() if name in variables}


@contextmanager
def _scratch_schema(connection: psycopg.Connection[Values], schema: str) -> Iterator[None]:
    connection.execute(sql.SQL("CREATE SCHEMA {}").format(sql.Identifier(schema)))
    try:
        if connection.execute("SELECT current_schema()").fetchone() != (schema,):
            raise OniError(
                "This connection ignores its search path, so the demo could write outside its own "
                "schema. Give --postgres the server itself, not a connection pool."
            )
        yield
    finally:
        connection.execute(sql.SQL("DROP SCHEMA {} CASCADE").format(sql.Identifier(schema)))
