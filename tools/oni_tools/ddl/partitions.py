"""Each table's size and counters, from the headers of its partitions."""

import logging
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from oni_shared.informix.connection import Connection
from oni_shared.informix.errors import InformixError, TransientError
from oni_shared.sql.ddl_model import Reference
from oni_shared.types import Kind

log = logging.getLogger(__name__)

_KINDS = (Kind.SERIAL, Kind.SERIAL8, Kind.BIGSERIAL)
_HEADERS = (
    "SELECT t.owner, t.tabname, p.nrows, p.npused, p.pagesize, "
    "p.serialv, p.cur_serial8, p.cur_bigserial "
    "FROM informix.systables t, sysmaster:informix.sysptnhdr p{} WHERE t.tabid >= 100 AND {}"
)
# A fragmented table has no partition of its own, and one of its fragments holds the counters.
_QUERIES = (
    _HEADERS.format("", "p.partnum = t.partnum"),
    _HEADERS.format(
        ", informix.sysfragments f",
        "f.tabid = t.tabid AND p.partnum = f.partn AND f.fragtype = 'T'",
    ),
)


class Partition(NamedTuple):
    """All of one table or sequence, taken together."""

    rows: int
    size: int | None = None
    """In bytes."""
    counters: Mapping[Kind, int] = MappingProxyType({})
    """The next value of each kind of serial. A sequence uses that of SERIAL8."""


def read_partitions(connection: Connection) -> dict[Reference, Partition]:
    """Empty if the server will not tell."""
    try:
        headers = [row for query in _QUERIES for row in connection.query(query)]
    except TransientError:
        raise
    except InformixError as error:
        log.warning("Cannot read the SERIAL counters (%s). They must come from loaded rows.", error)
        return {}
    found: dict[Reference, Partition] = {}
    for owner, name, rows, pages, page_size, *values in headers:
        reference, size = Reference(owner.rstrip(), name.rstrip()), pages * page_size
        counters = {kind: value or 0 for kind, value in zip(_KINDS, values, strict=True)}
        if other := found.get(reference):
            rows, size = rows + other.rows, size + other.size
            counters = {kind: max(n, other.counters[kind]) for kind, n in counters.items()}
        found[reference] = Partition(int(rows), size, counters)
    return found
