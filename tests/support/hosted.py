"""Targets as people host them: with only the rights that the manual names, or behind a pooler."""

import re
from pathlib import Path

import psycopg

from tests.support.stack import service_address
from tests.support.targets import TARGETS

_MANUAL = (Path(__file__).parents[2] / "docs/targets.md").read_text()
PASSWORD = "plain-secret"


def documented_grant(engine, database, user):
    [grant] = re.findall(rf"(?m)^(GRANT .*); +-- {engine}", _MANUAL)
    return grant.replace(" dw.", f" {database}.").replace("TO oni", f"TO {user}")


class PlainPostgres(TARGETS["postgres"]):
    """The tests' own statements run as that role too, so it owns the tables."""

    def __init__(self, url, database):
        super().__init__(url, database)
        self.query(f"CREATE ROLE {database} LOGIN PASSWORD '{PASSWORD}'")
        self.query(documented_grant("PostgreSQL", database, database))
        self.query(f"SET ROLE {database}")
        self.settings |= {"user": database, "password": PASSWORD}

    def as_administrator(self, sql):
        with psycopg.connect(self._url, dbname=self._database, autocommit=True) as connection:
            connection.execute(sql)

    def close(self):
        super().close()
        self._administer(f"DROP ROLE {self._database}")


class PooledPostgres(PlainPostgres):
    def __init__(self, url, database):
        super().__init__(url, database)
        self.settings["host"], _, self.settings["port"] = service_address("pgbouncer").partition(
            ":"
        )


def _plain(native):
    class Plain(native):
        def __init__(self, url, database):
            super().__init__(url, database)
            self.query(f"CREATE USER {database} IDENTIFIED BY '{PASSWORD}'")
            self.query(documented_grant("MySQL", database, database))
            self.settings |= {"user": database, "password": PASSWORD}

        def as_administrator(self, sql):
            for statement in sql.split("; "):
                self.query(statement)

        def close(self):
            self.query(f"DROP USER {self._database}")
            super().close()

    return Plain


HOSTED = {
    "postgres-plain": PlainPostgres,
    "postgres-pooled": PooledPostgres,
    "mysql-plain": _plain(TARGETS["mysql"]),
    "mariadb-plain": _plain(TARGETS["mariadb"]),
}
