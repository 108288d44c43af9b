"""Records as Kafka values: Avro single-object encoding, or the same fields as JSON."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any, Literal

import orjson
from fastavro.schema import fingerprint, to_parsing_canonical_form
from pydantic import TypeAdapter
from typing_extensions import TypedDict

from oni_shared.core.avro import AvroReader, AvroWriter, Record
from oni_shared.record import FORMAT_VERSION, Body, Header

Format = Literal["avro", "json"]

# The file is a link into schemas/avro, and a copy in the wheel.
SCHEMA = orjson.loads(files("oni_shared").joinpath("record.v1.avsc").read_bytes())

_AVRO_MARKER = b"\xc3\x01"
_AVRO_PREFIX = _AVRO_MARKER + bytes.fromhex(
    fingerprint(to_parsing_canonical_form(SCHEMA), "CRC-64-AVRO")
)
# JSON has no schema to hold a foreign message to, so these do. Before Python 3.12, pydantic
# takes only the backported TypedDict.
_JSON_HEADER: TypeAdapter[Any] = TypeAdapter(TypedDict("_Header", Header.__annotations__))  # type: ignore[operator]
_JSON_BODY: TypeAdapter[Body] = TypeAdapter(TypedDict("_Body", Body.__annotations__))  # type: ignore[operator]


class ForeignMessageError(ValueError):
    """A Kafka value that is not a record of a format this release reads."""


def encoder(format_: Format) -> Callable[[Record], bytes]:
    if format_ == "json":
        return lambda record: orjson.dumps({**record.header._asdict(), **record.body()})
    return AvroWriter(_AVRO_PREFIX).write


class Decoder:
    """Reads either format."""

    def __init__(self, with_sql: bool = True) -> None:
        """Without it, a record's `sql` may be left out, which saves half of its memory."""
        self._avro = AvroReader(_AVRO_PREFIX, with_sql)

    def decode(self, value: bytes | None) -> Record:
        record = Record.__new__(Record)
        self.fill(record, value)
        return record

    def fill(self, record: Record, value: bytes | None) -> None:
        if not value:
            raise ForeignMessageError("it is empty")
        is_avro = value.startswith(_AVRO_PREFIX)
        if not is_avro and value.startswith(_AVRO_MARKER):
            raise ForeignMessageError("it has another Avro schema, perhaps of a later oni")
        if not (is_avro or value.startswith(b"{")):
            raise ForeignMessageError("it is neither oni's Avro nor its JSON")
        try:
            if is_avro:
                self._avro.read(value, record)
            else:
                fields = orjson.loads(value)
                header = Header(**_JSON_HEADER.validate_python(fields, strict=True))
                record.fill(header, _JSON_BODY.validate_python(fields, strict=True))
        except (ValueError, IndexError, OverflowError):
            raise ForeignMessageError("it does not hold the fields of a record") from None
        if record.header.version != FORMAT_VERSION:
            version = record.header.version
            raise ForeignMessageError(f"its format version is {version}; upgrade oni")
