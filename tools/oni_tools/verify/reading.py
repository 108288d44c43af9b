"""Reads a replica's rows, in the order of the source's columns and spelled as its images are."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from more_itertools import chunked

from oni_shared.core.cells import Values
from oni_shared.core.image import Row
from oni_shared.types import LARGE_OBJECTS, MOMENTS, Family, Kind, Unit
from oni_sinks.dialects.base import PARAM, Dialect
from oni_sinks.dialects.informix_values import InformixStorage
from oni_sinks.dialects.layout import TargetColumn
from oni_sinks.drivers.base import Target
from oni_sinks.drivers.informix import InformixTarget
from oni_sinks.writing.replica import Replica
from oni_tools.verify.values import column_speller

_MONTHS = "12 * EXTRACT(YEAR FROM {0}) + EXTRACT(MONTH FROM {0})"
_MICROSECONDS = " + ".join(
    f"{seconds * 10**6} * CAST(EXTRACT({unit} FROM {{0}}) AS NUMERIC(30,6))"
    for unit, seconds in {"DAY": 86_400, "HOUR": 3600, "MINUTE": 60, "SECOND": 1}.items()
)
_Reads = dict[Family | None, str]
_MYSQL: _Reads = {
    Family.FLOAT: "CAST({0} AS DOUBLE)",
    **dict.fromkeys(MOMENTS, "CAST({0} AS CHAR)"),
}
_ORACLE_DIGITS = "TO_CHAR({0}, 'TM', 'NLS_NUMERIC_CHARACTERS=''.,''')"
# Where a driver would round a value, or fail on one that Python's types cannot hold.
_EXACT_READS: dict[str, _Reads] = {
    "postgres": {
        None: "CAST({0} AS text)",
        Family.FLOAT: "CAST(CAST({0} AS float8) AS text)",
        Family.DECIMAL: "CAST(CAST({0} AS numeric) AS text)",
        Family.INTERVAL: f"({_MONTHS}) || ' ' || ({_MICROSECONDS})",
        **dict.fromkeys(MOMENTS, "btrim(CAST(to_json({0}) AS text), '\"')"),
    },
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "mssql": {Family.DATETIME: "CONVERT(VARCHAR(40), {0}, 121)"},
    "db2": {Family.DECIMAL: "REPLACE(VARCHAR({0}), ',', '.')"},
    "oracle": {Family.DECIMAL: _ORACLE_DIGITS},
    "ingres": dict.fromkeys((Family.DATETIME, Family.INTERVAL), "VARCHAR({0})"),
    "informix": {
        Family.DECIMAL: "REPLACE(CAST({0} AS LVARCHAR(200)), '$', '')",
        **dict.fromkeys((Family.DATETIME, Family.INTERVAL), "CAST({0} AS LVARCHAR(200))"),
    },
}


def selected(dialect: Dialect, column: TargetColumn, counts_months: bool, has_key: bool) -> str:
    name, family = dialect.quote(column.name), column.storage.family
    if _is_smart_object(column):
        return f"CASE WHEN {name} IS NOT NULL THEN {'1' if has_key else 'ROWID'} END"
    if dialect.name == "oracle" and family is Family.INTERVAL:
        amount = _ORACLE_DIGITS.format((_MONTHS if counts_months else _MICROSECONDS).format(name))
        both = f"{amount} || ' 0'" if counts_months else f"'0 ' || {amount}"
        return f"CASE WHEN {name} IS NOT NULL THEN {both} END"
    return _EXACT_READS.get(dialect.name, {}).get(family, "{0}").format(name)


def _is_smart_object(column: TargetColumn) -> bool:
    storage = column.storage
    return isinstance(storage, InformixStorage) and storage.column.kind in (Kind.BLOB, Kind.CLOB)


def _rows(batches: Iterable[list[Sequence[Any]]]) -> Iterator[list[Any]]:
    return (list(row) for columns in batches for row in zip(*columns, strict=True))


class TargetRows:
    """The caller ends the transaction that a read opens."""

    def __init__(self, target: Target, replica: Replica) -> None:
        self._target = target
        self._replica = replica
        dialect, types = target.dialect, replica.source.types
        pairs = [(types[name], column) for name, column in replica.columns.items()]
        self._key = {list(replica.columns).index(n): replica.columns[n].name for n in replica.key}
        self._selected = ", ".join(
            selected(dialect, c, t.first <= Unit.MONTH, bool(self._key)) for t, c in pairs
        )
        self._select = f"SELECT {self._selected} FROM {dialect.qualify(replica.name)}"
        self._spellers = [column_speller(dialect, type_, c.storage) for type_, c in pairs]
        self._smart = {n: c.name for n, (_, c) in enumerate(pairs) if _is_smart_object(c)}
        self.batch = 10 if any(t.kind in LARGE_OBJECTS for t in types.values()) else 2000
        """How many of this table's rows to have in memory."""

    def scan(self) -> Iterator[list[Any]]:
        return _rows(self.scan_columns())

    def scan_columns(self) -> Iterator[list[Sequence[Any]]]:
        """A batch at a time."""
        return self._spelled(self._target.scan(self._replica.name, self._selected, self.batch))

    def by_keys(self, rows: Sequence[Row]) -> Iterator[list[Any]]:
        """By the target's collation, so it may find a row whose key is only alike."""
        found = [self.finding(row) for row in rows]
        where = " OR ".join(f"({condition})" for condition, _ in found) or "1 = 0"
        values = [value for _, own in found for value in own]
        return _rows(self._spelled(self._target.query(f"{self._select} WHERE {where}", values)))

    def finding(self, row: Row) -> tuple[str, Values]:
        """The condition for a row's key, and its values."""
        replica = self._replica
        given = [name for name in replica.key if row[name] is not None]
        nulls = replica.names(name for name in replica.key if row[name] is None)
        condition = self._target.dialect.matching(replica.names(given), nulls)
        return condition, replica.bound(given, [row])[0]

    def _spelled(self, rows: Iterable[Values]) -> Iterator[list[Sequence[Any]]]:
        for some in chunked(map(self._with_contents, rows) if self._smart else rows, self.batch):
            columns = zip(self._spellers, zip(*some, strict=True), strict=True)
            yield [spell(values) for spell, values in columns]

    def _with_contents(self, row: Values) -> Values:
        """Informix sends a BLOB or CLOB only in a query of its own."""
        assert isinstance(self._target, InformixTarget)
        given = {name: row[n] for n, name in self._key.items() if row[n] is not None}
        nulls = [name for name in self._key.values() if name not in given]
        by_key = self._target.dialect.matching(list(given), nulls), list(given.values())
        whole = list(row)
        for n, column in self._smart.items():
            if row[n] is not None:
                where, values = by_key if self._key else (f"ROWID = {PARAM}", [row[n]])
                whole[n] = self._target.smart_object(self._replica.name, column, where, values)
        return whole
