"""One table's events."""

from base64 import b64encode
from typing import Any

from orjson import dumps

from oni_shared import __version__
from oni_shared.config.debezium import DebeziumConfig
from oni_shared.core.image import AnyRow, as_row
from oni_shared.errors import DataError
from oni_shared.record import Header
from oni_shared.schema import Table, key_text
from oni_shared.types import LARGE_OBJECTS, Family
from oni_sinks.debezium import schemas
from oni_sinks.debezium.formats import Format
from oni_sinks.debezium.types import field_type

UNAVAILABLE = "__debezium_unavailable_value"
"""Debezium's word for a large object that was not captured."""


class TableEvents:
    def __init__(
        self, table: Table, topic: str, database: str, settings: DebeziumConfig, format_: Format
    ) -> None:
        self.table, self.topic, self._key = table, topic, table.key
        self.partition = -1 if table.key else 0
        """Without a key, only one partition keeps the order."""
        self.collection = f"{database}.{table.full_name}"
        types = {n: field_type(t, settings.values == "text") for n, t in table.types.items()}
        self._converters = [(name, own.convert) for name, own in types.items() if own.convert]
        if settings.format != "avro" and settings.values == "connect":
            floats = (name for name, type_ in table.types.items() if type_.family is Family.FLOAT)
            self._converters += ((name, _finite) for name in floats)
        self._unavailable = {
            name: UNAVAILABLE
            if type_.family is Family.TEXT
            else b64encode(UNAVAILABLE.encode()).decode()
            for name, type_ in table.types.items()
            if type_.kind in LARGE_OBJECTS
        }
        # Any other column may be added or changed later, and an optional field stays compatible.
        fields = {
            n: schemas.field(n, t.schema, n not in table.primary_key) for n, t in types.items()
        }
        self._write = format_.writer(f"{topic}-value", schemas.envelope(topic, [*fields.values()]))
        if table.key:
            key = schemas.struct(f"{topic}.Key", *(fields[name] for name in table.key))
            self._write_key = format_.writer(f"{topic}-key", key)
        facts: dict[str, str | None] = {
            "version": __version__,
            "connector": "informix",
            "name": settings.prefix,
        }
        facts |= {"db": database, "sequence": None, "schema": table.owner, "table": table.name}
        self._source = dumps(facts)[:-1]

    def row(self, image: AnyRow, is_new: bool) -> dict[str, Any]:
        row = dict(image) if isinstance(image, dict) else as_row(image)
        for name, convert in self._converters:
            if (value := row[name]) is not None:
                try:
                    row[name] = convert(value)
                except ValueError as error:
                    raise _misfit(self.table, image, name, error) from None
        for name, word in self._unavailable.items():
            row.setdefault(name, word if is_new else None)
        return row

    def key(self, row: dict[str, Any]) -> bytes | None:
        return self._write_key(dumps({n: row[n] for n in self._key})) if self._key else None

    def value(
        self, op: bytes, before: object, after: object, lsn: int, moment: bytes, block: bytes
    ) -> bytes:
        """`moment` goes on from the table's part of `source`, to the end of the times."""
        rows = b'{"before":', dumps(before), b',"after":', dumps(after), b',"source":', self._source
        place = b',"change_lsn":"%d",' % lsn if lsn else b',"change_lsn":null,'
        rest = moment, b',"op":"', op, b'","transaction":', block, b"}"
        return self._write(b"".join((*rows, place, *rest)))


def moment_of(header: Header, is_load: bool, now_ms: int) -> bytes:
    """What all of a transaction's events share."""
    ms, lsns = (header.committed or 0) * 1000 or now_ms, (header.commit_lsn, header.begin_lsn)
    commit, begin = (b'"%d"' % int(lsn, 16) if lsn else b"null" for lsn in lsns)
    txid = b"null" if header.txid is None else b'"%d"' % header.txid
    return (
        b'"snapshot":"%b","commit_lsn":%b,"txId":%b,"begin_lsn":%b,'
        b'"ts_ms":%d,"ts_us":%d000,"ts_ns":%d000000},"ts_ms":%d,"ts_us":%d000,"ts_ns":%d000000'
    ) % (b"true" if is_load else b"false", commit, txid, begin, ms, ms, ms, now_ms, now_ms, now_ms)


def _misfit(table: Table, image: AnyRow, column: str, error: ValueError) -> DataError:
    key = key_text({name: image[name] for name in table.key})
    return DataError(
        f"Table {table.full_name}, row {key}, column {column}: {error}. "
        "Set target.debezium.values to text, with a new prefix and group."
    )


def _finite(value: object) -> object:
    if isinstance(value, str):
        raise ValueError(f"Connect's JSON would read {value} as 0")
    return value
