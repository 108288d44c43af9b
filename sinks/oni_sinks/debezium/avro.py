"""Avro in Confluent's wire format, with the schemas in a registry."""

from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Context, Decimal
from functools import cache, partial
from io import BytesIO
from typing import Any

import fastavro
import orjson
from confluent_kafka import KafkaError, KafkaException, schema_registry
from confluent_kafka.schema_registry.error import SchemaRegistryError

from oni_shared.config.debezium import RegistryConfig
from oni_shared.errors import ConfigError, OniError
from oni_sinks.debezium.formats import Writer
from oni_sinks.debezium.schemas import as_avro, avro_name
from oni_sinks.debezium.types import DECIMAL, Schema

_SETTING = "target.debezium.schema_registry"
_INCOMPATIBLE = 409
_EXACT = Context(prec=200)


class Avro:
    def __init__(self, registry: RegistryConfig) -> None:
        """Raises OniError unless the registry answers. A later outage is a KafkaException."""
        tls, password = registry.tls, registry.password.get_secret_value()
        given = {
            "ssl.ca.location": tls.ca,
            "ssl.certificate.location": tls.cert,
            "ssl.key.location": tls.key,
            "basic.auth.user.info": registry.user and f"{registry.user}:{password}",
        }
        settings = {name: str(value) for name, value in given.items() if value}
        try:
            self._client = schema_registry.SchemaRegistryClient(
                {"url": registry.url, "timeout": 10, "max.retries": 1, **settings}
            )
        except (ValueError, OSError) as error:
            raise ConfigError(f"{_SETTING} cannot be used: {error}. Correct it.") from None
        self._url, self._has_answered = registry.url, False
        self._parsed = cache(self._fetch)
        with self._asking("the list of subjects"):
            self._client.get_subjects()
        self._has_answered = True

    def writer(self, subject: str, schema: Schema) -> Writer:
        avro = as_avro(schema, set())
        with self._asking(f"the schema of {subject}"):
            text = orjson.dumps(avro).decode()
            id_ = self._client.register_schema(subject, schema_registry.Schema(text, "AVRO"))
        write = partial(_written, b"\0" + id_.to_bytes(4), fastavro.parse_schema(avro))
        convert = _converter(schema)
        return lambda payload: write(convert(orjson.loads(payload)))

    def read(self, value: bytes) -> dict[str, Any]:
        payload = fastavro.schemaless_reader(BytesIO(value[5:]), self._parsed(value[:5]))
        assert isinstance(payload, dict)
        return payload

    def rewritten(self, value: bytes, edit: Callable[[dict[str, Any]], None]) -> bytes:
        edit(payload := self.read(value))
        return _written(value[:5], self._parsed(value[:5]), payload)

    def _fetch(self, opening: bytes) -> Any:
        if opening[0]:
            raise ValueError("it is not Avro")
        with self._asking("an earlier schema"):
            text = self._client.get_schema(int.from_bytes(opening)).schema_str
        return fastavro.parse_schema(orjson.loads(text or ""))

    @contextmanager
    def _asking(self, what: str) -> Iterator[None]:
        try:
            yield
        # The client passes on the errors of whichever HTTP library it has.
        except Exception as error:
            status = error.http_status_code if isinstance(error, SchemaRegistryError) else None
            reason = " ".join(str(error).split())[:500].rstrip(".") or type(error).__name__
            if self._has_answered and (status is None or status >= 500):
                outage = f"the schema registry is away ({reason})"
                raise KafkaException(KafkaError(KafkaError._TRANSPORT, outage)) from None
            if status == _INCOMPATIBLE:
                raise OniError(
                    f"The registry finds {what} incompatible with the last: {reason}. Relax that "
                    "subject's compatibility, and start the sink again."
                ) from None
            raise OniError(
                f"The schema registry at {self._url} failed on {what}: {reason}. Check {_SETTING}."
            ) from None


def _written(opening: bytes, parsed: Any, record: Any) -> bytes:
    output = BytesIO()
    fastavro.schemaless_writer(output, parsed, record)
    return opening + output.getvalue()


def _converter(schema: Schema) -> Callable[[Any], Any]:
    """From JSON's form of a value, which is not null, to fastavro's."""
    if schema["type"] == "struct":
        fields = [(f["field"], avro_name(f["field"]), _converter(f)) for f in schema["fields"]]
        return lambda value: {
            new: None if (own := value[old]) is None else convert(own)
            for old, new, convert in fields
        }
    if schema.get("name") == DECIMAL:
        scale = int(schema["parameters"]["scale"])
        return lambda text: Decimal(int.from_bytes(b64decode(text), signed=True)).scaleb(
            -scale, _EXACT
        )
    converters: dict[str, Callable[[Any], Any]] = {
        "bytes": b64decode,
        "float": float,
        "double": float,
    }
    return converters.get(schema["type"], lambda value: value)
