"""Makes row images from a query's bytes, with the decoders of the CDC records."""

from collections.abc import Generator, Sequence
from contextlib import closing
from typing import Any

from oni_producer.informix.query_text import table_name
from oni_shared.core.image import Image
from oni_shared.core.rows import query_decoder
from oni_shared.core.sqltext import identifier
from oni_shared.informix.connection import Connection
from oni_shared.schema import Table


def select_images(
    connection: Connection, table: Table, tail: str = "", values: Sequence[Any] = (), first: int = 0
) -> Generator[Image, None, None]:
    """The rows that `tail` (WHERE ...) selects, without their large objects."""
    decoder = query_decoder(table, connection.encoding, connection.text_errors)
    columns = ", ".join(f"t.{identifier(name)}" for name in decoder.names)
    # The directive has the server walk the key's index, and not sort the rest of the table.
    head = f"SELECT {{+FIRST_ROWS}} FIRST {first}" if first else "SELECT"
    sql = f"{head} {columns} FROM {table_name(table)} t {tail}"
    with closing(connection.query_stored(sql, values)) as rows:
        yield from map(decoder.decode, rows)
