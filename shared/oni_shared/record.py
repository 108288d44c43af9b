"""The change model: what one message of the topic says. docs/record.md is the format's manual."""

from dataclasses import asdict, dataclass, fields
from enum import StrEnum
from typing import NamedTuple, Self, TypedDict

import orjson

FORMAT_VERSION = 1

EVERY_GROUP = "*"
"""In a header's `load`: the load is for all sink groups."""
IN_LOAD = "in_load"
"""In a change's detail: the load's rows include this change's effect."""


class Op(StrEnum):
    INSERT = "insert"
    UPDATE = "update"
    DELETE = "delete"
    TRUNCATE = "truncate"
    READ = "read"
    LOAD_BEGIN = "load_begin"
    LOAD_END = "load_end"
    DDL = "ddl"
    PART = "part"
    GAP = "gap"
    MARK = "mark"


class Header(NamedTuple):
    """The fields that all records of one source transaction share."""

    version: int
    database: str
    epoch: int
    seq: int
    count: int  # type: ignore[assignment]  # hides tuple.count, which nothing needs
    txid: int | None = None
    uid: int | None = None
    user: str | None = None
    started: int | None = None
    committed: int | None = None
    begin_lsn: str | None = None
    commit_lsn: str | None = None
    overlap: bool = False
    load: str | None = None


class Body(TypedDict):
    """The fields of one record alone. Images, schema and detail are JSON text."""

    index: int
    lsn: str | None
    op: str
    owner: str
    table: str
    before: str | None
    after: str | None
    schema: str | None
    detail: str | None
    sql: str | None


@dataclass(frozen=True, slots=True)
class Mark:
    """The detail of a mark, which ends a Kafka transaction on one partition."""

    stream: str
    """Names this life of the topic, so that a re-created one is not taken for it."""
    number: int
    """Dense, and the same on every partition."""
    since: int
    """The number of this partition's first mark."""
    partitions: int
    records: int
    """Records on this partition since its last mark."""
    source_time: int | None
    """Unix seconds: everything that the source committed before then has been published."""

    def to_json(self) -> str:
        return json_text(asdict(self))

    @classmethod
    def from_json(cls, detail: str) -> Self:
        values = orjson.loads(detail)
        return cls(*(values[field.name] for field in fields(cls)))


def json_text(value: object) -> str:
    return orjson.dumps(value).decode()
