"""The schemas of an event's key and value, as Connect has them and in Avro."""

import re
from typing import Any

from oni_shared.errors import OniError
from oni_sinks.debezium.types import DECIMAL, Schema

_AVRO_TYPES = {"int16": "int", "int32": "int", "int64": "long"}


def field(name: str, schema: Schema | str, optional: bool = False) -> Schema:
    return {
        **({"type": schema} if isinstance(schema, str) else schema),
        "optional": optional,
        "field": name,
    }


def struct(name: str, *fields: Schema, **more: Any) -> Schema:
    return {"type": "struct", "fields": list(fields), "optional": False, "name": name, **more}


_SOURCE = struct(
    "io.debezium.connector.informix.Source",
    *(field(name, "string") for name in ("version", "connector", "name")),
    field("ts_ms", "int64"),
    field("snapshot", "string", True),
    field("db", "string"),
    field("sequence", "string", True),
    *(field(name, "int64", True) for name in ("ts_us", "ts_ns")),
    *(field(name, "string") for name in ("schema", "table")),
    *(field(name, "string", True) for name in ("commit_lsn", "change_lsn", "txId", "begin_lsn")),
)
_BLOCK = struct(
    "event.block",
    field("id", "string"),
    *(field(name, "int64") for name in ("total_order", "data_collection_order")),
    version=1,
)
_COLLECTION = struct(
    "event.collection", field("data_collection", "string"), field("event_count", "int64"), version=1
)
_METADATA = "io.debezium.connector.common.TransactionMetadata"
TRANSACTION_KEY = struct(f"{_METADATA}Key", field("id", "string"), version=1)
TRANSACTION_VALUE = struct(
    f"{_METADATA}Value",
    *(field(name, "string") for name in ("status", "id")),
    field("event_count", "int64", True),
    field("data_collections", {"type": "array", "items": _COLLECTION}, True),
    field("ts_ms", "int64"),
    version=1,
)


def envelope(topic: str, columns: list[Schema]) -> Schema:
    row = struct(f"{topic}.Value", *columns)
    return struct(
        f"{topic}.Envelope",
        field("before", row, True),
        field("after", row, True),
        field("source", _SOURCE),
        field("transaction", _BLOCK, True),
        field("op", "string"),
        *(field(name, "int64", True) for name in ("ts_ms", "ts_us", "ts_ns")),
        version=2,
    )


def avro_name(name: str) -> str:
    return re.sub(r"^(?=\d)|\W", "_", name, flags=re.ASCII)


def as_avro(schema: Schema, defined: set[str]) -> Any:
    """With the properties by which Connect's converters restore it."""
    kind, name = schema["type"], schema.get("name")
    avro: Any = {"type": _AVRO_TYPES.get(kind, kind)}
    if kind == "struct":
        name = ".".join(map(avro_name, schema["name"].split(".")))
        namespace, _, own = name.rpartition(".")
        fields = (
            [] if name in defined else [_avro_field(each, defined) for each in schema["fields"]]
        )
        if len({each["name"] for each in fields}) < len(fields):
            raise OniError(
                f"Two columns of {namespace} would have one name in Avro, which takes only "
                "letters, digits and _. Rename one with a transform in source.tables."
            )
        avro = {"type": "record", "name": own, "namespace": namespace, "fields": fields}
    elif kind == "array":
        avro["items"] = as_avro(schema["items"], defined)
    elif kind == "int16":
        avro["connect.type"] = kind
    elif name == DECIMAL:
        scale, precision = map(int, schema["parameters"].values())
        avro |= {"logicalType": "decimal", "scale": scale, "precision": precision}
    known = {"name": name, "version": schema.get("version"), "parameters": schema.get("parameters")}
    avro |= {f"connect.{key}": value for key, value in known.items() if value}
    if kind == "struct":
        avro = name if name in defined else avro
        defined.add(str(name))
    elif len(avro) == 1:
        avro = avro["type"]
    return ["null", avro] if schema["optional"] else avro


def _avro_field(schema: Schema, defined: set[str]) -> dict[str, Any]:
    default = {"default": None} if schema["optional"] else {}
    return {"name": avro_name(schema["field"]), "type": as_avro(schema, defined), **default}
