"""Watches the catalog for what changes a table's rows without a CDC record."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hashlib import blake2b
from typing import NamedTuple

from oni_producer.informix.catalog import RAW_FLAG, TABLES
from oni_shared.errors import OniError
from oni_shared.informix.connection import Connection
from oni_shared.schema import Table

_FULL_ROW_LOGGING = 0x04000000
_BY_INTERVAL = "N"
_AUTOMATIC_NAME = "sys_p"
# Rows with no partition number describe the strategy, not a fragment.
_FRAGMENTS = (
    "SELECT f.tabid, f.partn, f.strategy, f.partition FROM informix.sysfragments f "
    "WHERE f.fragtype = 'T' AND f.partn > 0"
)
_HEADERS = "SELECT partnum, flags, created FROM sysmaster:sysptnhdr WHERE partnum IN ({})"
_COUNTERS = (
    "SELECT partnum, created, nrows, ninserts, nupdates, ndeletes FROM sysmaster:sysptnhdr "
    "WHERE partnum = ?"
)
_VERSIONS = "SELECT tabid, version FROM informix.systables WHERE tabid >= 100 ORDER BY tabid"
_HEADERS_PER_QUERY = 500


class _Header(NamedTuple):
    flags: int
    created: int


@dataclass(frozen=True)
class _Storage:
    full_name: str
    is_raw: bool
    partitions: dict[int, bool]
    """Each partition's number, and whether the server made it by itself for a new interval."""


def fingerprints(connection: Connection, tabids: Iterable[int]) -> dict[int, int]:
    """A number for each table that exists, which changes when its fragments do."""
    storage = _read_storage(connection, tabids)
    return {tabid: _fingerprint(found.partitions) for tabid, found in storage.items()}


def writes(connection: Connection, tabid: int) -> int:
    """A number that changes when the table's rows are written, or its storage is replaced."""
    found = _read_storage(connection, [tabid]).get(tabid)
    counters = [
        int(value)
        for partition in sorted(found.partitions if found else ())
        for row in connection.query(_COUNTERS, [partition])
        for value in row
    ]
    return _digest([tabid, *counters])


def versions(connection: Connection) -> list[tuple[int, ...]]:
    """These change whenever a table's definition does, and at other times too."""
    return connection.query(_VERSIONS)


def check_unchanged(
    connection: Connection, tables: Mapping[int, Table], known: Mapping[int, int]
) -> dict[int, int]:
    """Raises OniError if rows may have changed unseen. Returns what to pass as `known` next.

    The result differs from `known` only when the server has added a fragment for a new interval.
    """
    storage = _read_storage(connection, tables)
    headers = _read_headers(connection, [p for found in storage.values() for p in found.partitions])
    for tabid, table in tables.items():
        if cause := _cause(table, storage.get(tabid), headers, known.get(tabid)):
            raise OniError(
                f"Table {table.full_name} {cause}, so its rows can differ from what was captured. "
                f'To go on without it, add "!{table.full_name}" to source.tables.'
            )
    return {tabid: _fingerprint(found.partitions) for tabid, found in storage.items()}


def _cause(
    table: Table, storage: _Storage | None, headers: Mapping[int, _Header], known: int | None
) -> str | None:
    if storage is None:
        return "was dropped, or dropped and created again"
    if storage.full_name != table.full_name:
        return f"was renamed to {storage.full_name}"
    if storage.is_raw:
        return "was made RAW, which is not logged (undo it with ALTER TABLE ... TYPE (STANDARD))"
    if known is not None and not _has_only_grown(storage, headers, known):
        return "had a fragment attached, detached or rebuilt"
    if any(not headers[p].flags & _FULL_ROW_LOGGING for p in storage.partitions if p in headers):
        return "had full row logging turned off"
    return None


def _has_only_grown(storage: _Storage, headers: Mapping[int, _Header], known: int) -> bool:
    """A fragment that the server adds for a new interval starts empty, and its rows are logged."""
    partitions = set(storage.partitions)
    automatic = [p for p, is_automatic in storage.partitions.items() if is_automatic]
    oldest_first = sorted((headers[p].created, p) for p in automatic if p in headers)
    while _fingerprint(partitions) != known:
        if not oldest_first:
            return False
        partitions.remove(oldest_first.pop()[1])
    return True


def _fingerprint(partitions: Iterable[int]) -> int:
    return _digest(sorted(partitions))


def _digest(numbers: list[int]) -> int:
    return int.from_bytes(blake2b(repr(numbers).encode(), digest_size=6).digest())


def _read_storage(connection: Connection, tabids: Iterable[int]) -> dict[int, _Storage]:
    wanted = set(tabids)
    fragments: dict[int, dict[int, bool]] = defaultdict(dict)
    for tabid, number, strategy, name in connection.query(_FRAGMENTS):
        fragments[tabid][number] = strategy == _BY_INTERVAL and name.startswith(_AUTOMATIC_NAME)
    return {
        tabid: _Storage(
            f"{owner.rstrip()}.{name.rstrip()}",
            bool((flags or 0) & RAW_FLAG),
            {partnum: False} if partnum else fragments[tabid],
        )
        for tabid, owner, name, flags, partnum in connection.query(TABLES)
        if tabid in wanted
    }


def _read_headers(connection: Connection, partitions: list[int]) -> dict[int, _Header]:
    headers = {}
    for start in range(0, len(partitions), _HEADERS_PER_QUERY):
        numbers = ", ".join(map(str, partitions[start : start + _HEADERS_PER_QUERY]))
        for number, flags, created in connection.query(_HEADERS.format(numbers)):
            headers[number] = _Header(flags, created)
    return headers
