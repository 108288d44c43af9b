"""The report to send us. It holds versions and our own test values, and no name of the user's."""

import platform
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata

from confluent_kafka import libversion

from oni_shared import __version__
from oni_shared.types import ColumnType
from oni_sinks.drivers.base import Target, TargetError
from oni_tools.doctor.assumptions import Outcome

_DRIVERS = {
    "postgres": "psycopg",
    "mysql": "mysqlclient",
    "mariadb": "mysqlclient",
    "db2": "ibm_db",
    "oracle": "oracledb",
    "odbc": "pyodbc",
    "informix": "informix-driver",
}
_VERSION_QUERIES = {
    "postgres": "SELECT current_setting('server_version')",
    "mysql": "SELECT VERSION()",
    "mariadb": "SELECT VERSION()",
    "db2": "SELECT service_level FROM sysibmadm.env_inst_info",
    "oracle": "SELECT version FROM product_component_version",
    "mssql": "SELECT CAST(SERVERPROPERTY('ProductVersion') AS VARCHAR(40))",
    "ingres": "SELECT DBMSINFO('_version')",
    "informix": "SELECT DBINFO('version', 'full') FROM informix.systables WHERE tabid = 1",
    "sqlite": "SELECT sqlite_version()",
}


@dataclass
class Result:
    """Of one type on one target."""

    values: int
    refused: set[int] = field(default_factory=set)
    fault: str = ""
    reason: str = ""
    """The server's words, which may name the user's objects and so stay out of the report."""

    def __str__(self) -> str:
        if self.fault:
            return f"FAIL: {self.fault}"
        if self.refused:
            return f"ok: {len(self.refused)} of {self.values} values refused by name"
        return "ok"


def server_version(target: Target) -> str:
    try:
        rows = target.query(_VERSION_QUERIES[target.dialect.name])
    except TargetError:
        rows = []
    return f"{target.dialect.name} {str(rows[0][0]).strip() if rows else 'version unknown'}"


def heading(source_version: str, apply: str, untried: Sequence[ColumnType]) -> Iterator[str]:
    yield f"oni {__version__}, Python {platform.python_version()}, {platform.system()}"
    yield f"Kafka client: {_installed('confluent-kafka')}, librdkafka {libversion()[0]}"
    yield f"Source: {source_version}; {_installed('informix-driver')}"
    yield f"sink.apply: {apply}. Types not tried: {', '.join(map(str, untried)) or 'none'}."


def assumptions(outcomes: Sequence[Outcome]) -> list[str]:
    lines = [f"  {outcome.claim:<62}{outcome.verdict}" for outcome in outcomes]
    return ["\nAssumptions about the server", *lines] if lines else []


def section(name: str, version: str, results: Mapping[ColumnType, Result] | None) -> Iterator[str]:
    driver = _installed(_DRIVERS[name]) if name in _DRIVERS else "Python's sqlite3"
    yield f"\nTarget {name}: {version}; {driver}"
    if results is None:
        yield "  FAIL: the round trip did not reach its end"
    for type_, result in (results or {}).items():
        yield f"  {type_!s:<32}{result}"


def _installed(package: str) -> str:
    return f"{package} {metadata.version(package)}"
