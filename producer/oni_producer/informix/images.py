"""Makes row images from a query's bytes, with the decoders of the CDC records."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from struct import Struct
from struct import error as StructError
from typing import Any

from oni_producer.cdc.values import struct_format, value_decoder
from oni_producer.informix.query_text import table_name
from oni_shared.errors import DataError
from oni_shared.informix.connection import Connection
from oni_shared.record import Row
from oni_shared.schema import Table
from oni_shared.sqltext import identifier
from oni_shared.types import LARGE_OBJECTS, ColumnType, Kind

_TRUE = (b"\1", b"t", b"T")


def select_images(
    connection: Connection, table: Table, tail: str = "", values: Sequence[Any] = (), first: int = 0
) -> Generator[Row, None, None]:
    """The rows that `tail` (WHERE ...) selects, without their large objects."""
    decoders = [
        (name, _decoder(type_, connection.encoding))
        for name, type_ in table.types.items()
        if type_.kind not in LARGE_OBJECTS
    ]
    columns = ", ".join(f"t.{identifier(name)}" for name, _ in decoders)
    # The directive has the server walk the key's index, and not sort the rest of the table.
    head = f"SELECT {{+FIRST_ROWS}} FIRST {first}" if first else "SELECT"
    sql = f"{head} {columns} FROM {table_name(table)} t {tail}"
    with closing(connection.query_stored(sql, values)) as rows:
        for fields in rows:
            row = {}
            try:
                for (name, decode), field in zip(decoders, fields):  # noqa: B905
                    row[name] = None if field is None else decode(field)
            except (ValueError, StructError) as error:
                raise _bad_value(table, name, connection.encoding, error) from None
            yield row


def _decoder(type_: ColumnType, encoding: str) -> Callable[[bytes], Any]:
    """A query frames an LVARCHAR and a BOOLEAN in its own way, and the rest as CDC does."""
    if type_.kind is Kind.LVARCHAR:
        return lambda raw: raw.decode(encoding)
    if type_.kind is Kind.BOOLEAN:
        return lambda raw: raw[:1] in _TRUE
    decode = value_decoder(type_, encoding)
    if type_.kind in (Kind.CHAR, Kind.NCHAR, Kind.VARCHAR, Kind.NVARCHAR):
        return decode
    unpack = Struct(">" + struct_format(type_)).unpack
    return lambda raw: decode(unpack(raw)[0])


def _bad_value(table: Table, column: str, encoding: str, error: Exception) -> DataError:
    if isinstance(error, UnicodeError):
        cause = (
            f"the text is not valid {encoding}. "
            "Set source.encoding to the code set that the data is really in"
        )
    elif isinstance(error, StructError):
        cause = f"it is no longer a {table.types[column]}. Start again"
    else:
        cause = (
            f"the bytes are not a valid {table.types[column]}, because {error}. "
            "Correct the row at the source"
        )
    return DataError(
        f"Table {table.full_name}, column {column}, in a row read from the table: {cause}, or "
        f'leave the column out with `columns: ["!{column}"]` in source.tables.'
    )
