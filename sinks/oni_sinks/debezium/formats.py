"""How a key or a value is written. An event is made as JSON, and Avro is made from that."""

from collections.abc import Callable
from typing import Any, Protocol

import orjson

from oni_sinks.debezium.types import Schema

Writer = Callable[[bytes], bytes]
"""From a payload's JSON to the message's bytes."""


class Format(Protocol):
    def writer(self, subject: str, schema: Schema) -> Writer: ...

    def rewritten(self, value: bytes, edit: Callable[[dict[str, Any]], None]) -> bytes:
        """A value that was written earlier, under the schema that it had then."""

    def read(self, value: bytes) -> dict[str, Any]: ...


class PlainJson:
    def writer(self, subject: str, schema: Schema) -> Writer:
        return bytes

    def read(self, value: bytes) -> dict[str, Any]:
        payload: dict[str, Any] = orjson.loads(value)
        return payload

    def rewritten(self, value: bytes, edit: Callable[[dict[str, Any]], None]) -> bytes:
        edit(payload := self.read(value))
        return orjson.dumps(payload)


class Json:
    def writer(self, subject: str, schema: Schema) -> Writer:
        opening = b'{"schema":%b,"payload":' % orjson.dumps(schema)
        return lambda payload: b"".join((opening, payload, b"}"))

    def read(self, value: bytes) -> dict[str, Any]:
        payload: dict[str, Any] = orjson.loads(value)["payload"]
        return payload

    def rewritten(self, value: bytes, edit: Callable[[dict[str, Any]], None]) -> bytes:
        edit((message := orjson.loads(value))["payload"])
        return orjson.dumps(message)
