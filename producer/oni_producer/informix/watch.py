"""Watches the catalog for what changes a table's rows without a CDC record."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from hashlib import blake2b
from typing import NamedTuple

from more_itertools import chunked

from oni_producer.informix.catalog import RAW_FLAG, TABLES, Tabids, about_tables
from oni_producer.model.position import TableNotes
from oni_shared.informix.connection import Connection
from oni_shared.schema import Table

DROPPED = "was dropped"
_FULL_ROW_LOGGING = 0x04000000
_BY_INTERVAL = "N"
_AUTOMATIC_NAME = "sys_p"
# Rows with no partition number describe the strategy, not a fragment.
_FRAGMENTS = (
    "SELECT f.tabid, f.partn, f.strategy, f.partition FROM informix.sysfragments f "
    "WHERE {tables} AND f.fragtype = 'T' AND f.partn > 0"
)
_HEADERS = (
    "SELECT partnum, flags, created, nrows, ninserts, nupdates, ndeletes "
    "FROM sysmaster:informix.sysptnhdr WHERE partnum IN ({})"
)
_VERSIONS = "SELECT tabid, version FROM informix.systables WHERE {tables} ORDER BY tabid"
_HEADERS_PER_QUERY = 500


class _Header(NamedTuple):
    flags: int
    created: int
    rows: int
    inserts: int
    updates: int
    deletes: int


@dataclass(frozen=True)
class _Storage:
    full_name: str
    is_raw: bool
    partitions: dict[int, bool]
    """Each partition's number, and whether the server made it by itself for a new interval."""


def fingerprints(connection: Connection, tabids: Collection[int]) -> dict[int, int]:
    """A number for each table that exists, which changes when its fragments do."""
    storage = _read_storage(connection, tabids)
    return {tabid: _fingerprint(found.partitions) for tabid, found in storage.items()}


def writes(connection: Connection, tabid: int) -> int:
    """A number that changes when the table's rows are written, or its storage is replaced."""
    headers = _read_headers(connection, _partitions(_read_storage(connection, [tabid])))
    counters = [value for number in sorted(headers) for value in (number, *headers[number][1:])]
    return _digest([tabid, *counters])


def updates(connection: Connection, partitions: list[int]) -> int:
    return sum(header.updates for header in _read_headers(connection, partitions).values())


def lacking_full_rows(connection: Connection, tabids: Collection[int]) -> dict[int, list[int]]:
    """The partitions without full row logging, of each table that has any."""
    storage = _read_storage(connection, tabids)
    headers = _read_headers(connection, _partitions(storage))
    lacking = {tabid: _lacking(found, headers) for tabid, found in storage.items()}
    return {tabid: partitions for tabid, partitions in lacking.items() if partitions}


def lacking_new_fragments(connection: Connection, tabids: Collection[int]) -> dict[int, list[int]]:
    """Those that the server has added for new intervals, and left without full row logging."""
    storage = _read_storage(connection, tabids)
    return {
        tabid: partitions
        for tabid, partitions in lacking_full_rows(connection, tabids).items()
        if tabid in storage and not _is_turned_off(storage[tabid], partitions)
    }


def versions(connection: Connection, tabids: Tabids = None) -> list[tuple[int, ...]]:
    """These change whenever a table's definition does, and at other times too."""
    return about_tables(connection, _VERSIONS, tabids)


def table_names(connection: Connection) -> dict[int, Table]:
    """Every table's, by its id."""
    rows = about_tables(connection, TABLES)
    return {tabid: Table(owner.rstrip(), name.rstrip(), ()) for tabid, owner, name, *_ in rows}


def survey(connection: Connection, noted: TableNotes) -> tuple[TableNotes, dict[str, str]]:
    """The tables that are as noted, and what has happened to the others.

    A fingerprint differs from the noted one when the server has added a fragment for an interval.
    """
    storage = _read_storage(connection, [tabid for tabid, _ in noted.values()])
    headers = _read_headers(connection, _partitions(storage))
    sound, causes = {}, {}
    for name, (tabid, known) in noted.items():
        if cause := _cause(name, storage.get(tabid), headers, known):
            causes[name] = cause
        else:
            sound[name] = tabid, _fingerprint(storage[tabid].partitions)
    return sound, causes


def _cause(
    name: str, storage: _Storage | None, headers: Mapping[int, _Header], known: int
) -> str | None:
    if storage is None:
        return DROPPED
    if storage.full_name != name:
        return f"was renamed to {storage.full_name}"
    if storage.is_raw:
        return "was made RAW, which is not logged (undo it with ALTER TABLE ... TYPE (STANDARD))"
    if not _has_only_grown(storage, headers, known):
        return "had a fragment attached, detached or rebuilt"
    if _is_turned_off(storage, _lacking(storage, headers)):
        return "had full row logging turned off"
    return None


def _is_turned_off(storage: _Storage, lacking: list[int]) -> bool:
    """Rather than never turned on, for a fragment that the server has added."""
    is_everywhere = 0 < len(lacking) == len(storage.partitions)
    return is_everywhere or not all(storage.partitions.get(number) for number in lacking)


def _lacking(storage: _Storage, headers: Mapping[int, _Header]) -> list[int]:
    listed = (number for number in storage.partitions if number in headers)
    return [number for number in listed if not headers[number].flags & _FULL_ROW_LOGGING]


def _partitions(storage: Mapping[int, _Storage]) -> list[int]:
    return [number for found in storage.values() for number in found.partitions]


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


def _read_storage(connection: Connection, tabids: Collection[int]) -> dict[int, _Storage]:
    fragments: dict[int, dict[int, bool]] = defaultdict(dict)
    for tabid, number, strategy, name in about_tables(connection, _FRAGMENTS, tabids):
        fragments[tabid][number] = strategy == _BY_INTERVAL and name.startswith(_AUTOMATIC_NAME)
    return {
        tabid: _Storage(
            f"{owner.rstrip()}.{name.rstrip()}",
            bool((flags or 0) & RAW_FLAG),
            {partnum: False} if partnum else fragments[tabid],
        )
        for tabid, owner, name, flags, partnum in about_tables(connection, TABLES, tabids)
    }


def _read_headers(connection: Connection, partitions: list[int]) -> dict[int, _Header]:
    return {
        number: _Header(*map(int, values))
        for some in chunked(partitions, _HEADERS_PER_QUERY)
        for number, *values in connection.query(_HEADERS.format(", ".join(map(str, some))))
    }
