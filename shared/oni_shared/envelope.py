"""Records as Kafka values: Avro single-object encoding, or the same fields as JSON.

An Avro record is its fields end to end, so a transaction's header is written and read once, and
only the body costs anything per record.
"""

from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Any, Literal

import orjson
from fastavro.schema import fingerprint, to_parsing_canonical_form
from pydantic import TypeAdapter
from typing_extensions import TypedDict

from oni_shared.avro import HeaderReader, read_body, write_body, write_header
from oni_shared.record import FORMAT_VERSION, Body, Header

Format = Literal["avro", "json"]

# The file is a link into schemas/avro, and a copy in the wheel.
SCHEMA = orjson.loads(files("oni_shared").joinpath("record.v1.avsc").read_bytes())
_AVRO_MARKER = b"\xc3\x01"
_AVRO_PREFIX = _AVRO_MARKER + bytes.fromhex(
    fingerprint(to_parsing_canonical_form(SCHEMA), "CRC-64-AVRO")
)
_MOST_HEADERS = 4096

# JSON has no schema to hold a foreign message to, so these do. Before Python 3.12, pydantic
# takes only the backported TypedDict.
_JSON_HEADER: TypeAdapter[Any] = TypeAdapter(TypedDict("_Header", Header.__annotations__))  # type: ignore[operator]
_JSON_BODY: TypeAdapter[Body] = TypeAdapter(TypedDict("_Body", Body.__annotations__))  # type: ignore[operator]


class ForeignMessageError(ValueError):
    """A Kafka value that is not a record of a format this release reads."""


def encoder(format_: Format, header: Header) -> Callable[[Body], bytes]:
    """A function that makes the Kafka value of each record of one transaction."""
    if format_ == "json":
        opening = orjson.dumps(header._asdict())[:-1] + b","
        return lambda body: opening + orjson.dumps(body)[1:]
    return partial(write_body, avro_opening(header))


def avro_opening(header: Header) -> bytes:
    """The bytes that start each Avro value of one transaction."""
    return _AVRO_PREFIX + write_header(header)


class Decoder:
    """Reads either format, and remembers headers: each of a transaction's records repeats one."""

    def __init__(self, with_sql: bool = True) -> None:
        """Without it, a body's `sql` may be left out, which saves a third of its memory."""
        self._with_sql = with_sql
        self._by_opening: dict[bytes, Header] = {}
        self._opening: bytes | tuple[()] = ()
        self._header = Header(FORMAT_VERSION, "", 0, 0, 0)
        self._body_start = 0
        self._headers = HeaderReader()

    def decode(self, value: bytes | None) -> tuple[Header, Body]:
        if not value:
            raise ForeignMessageError("it is empty")
        try:
            if not value.startswith(self._opening):
                if not value.startswith(_AVRO_PREFIX):
                    return _read_other(value)
                self._read_header(value)
            return self._header, read_body(value, self._body_start, self._with_sql)
        except ForeignMessageError:
            raise
        except (ValueError, IndexError):
            raise ForeignMessageError("it does not hold the fields of a record") from None

    def _read_header(self, value: bytes) -> None:
        # Most headers are as long as the last one.
        opening = value[: self._body_start]
        if (header := self._by_opening.get(opening)) is None:
            header, start = self._headers.read(value, len(_AVRO_PREFIX))
            if len(self._by_opening) >= _MOST_HEADERS:
                self._by_opening.clear()
            self._by_opening[opening := value[:start]] = _of_this_version(header)
        self._header, self._opening, self._body_start = header, opening, len(opening)


def _of_this_version(header: Header) -> Header:
    if header.version != FORMAT_VERSION:
        raise ForeignMessageError(f"its format version is {header.version}; upgrade oni")
    return header


def _read_other(value: bytes) -> tuple[Header, Body]:
    if value.startswith(_AVRO_MARKER):
        raise ForeignMessageError("it has another Avro schema, perhaps of a later oni")
    if not value.startswith(b"{"):
        raise ForeignMessageError("it is neither oni's Avro nor its JSON")
    fields = orjson.loads(value)
    header = Header(**_JSON_HEADER.validate_python(fields, strict=True))
    return _of_this_version(header), _JSON_BODY.validate_python(fields, strict=True)
