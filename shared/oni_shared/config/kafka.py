"""The `target.kafka` section."""

from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveInt,
    field_validator,
    model_validator,
)

from oni_shared.config.fields import NO_SECRET, AnyCase, Names, Secret, Section
from oni_shared.log import hide

MSK_IAM = "AWS_MSK_IAM"
_JoinedList = BeforeValidator(lambda v: ",".join(map(str, v)) if isinstance(v, list) else v)
_SECRET_PROPERTIES = ("password", "secret", "key.pem", "passphrase", "bearer.config", "jaas.config")
_EXACTLY_ONCE = (
    "acks",
    "allow.auto.create.topics",
    "auto.commit.enable",
    "auto.offset.reset",
    "enable.auto.commit",
    "enable.auto.offset.store",
    "enable.idempotence",
    "enable.partition.eof",
    "group.protocol",
    "isolation.level",
    "partition.assignment.strategy",
    "queue.buffering.max.kbytes",
    "queue.buffering.max.messages",
    "request.required.acks",
    "transactional.id",
)
REFUSED_PROPERTIES = {
    **dict.fromkeys(_EXACTLY_ONCE, "exactly-once delivery rests on oni's own value. Remove it"),
    "group.id": "use sink.group",
    "message.max.bytes": "use target.kafka.max_message_bytes",
    "transaction.timeout.ms": "use target.kafka.transaction_timeout_ms",
}
_PYTHON_OBJECTS = ("_cb", "logger", "on_delivery", "default.topic.config")


class KafkaConfig(Section):
    brokers: Annotated[str, Field(min_length=1), _JoinedList]
    topic: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,237}$")]
    format: Annotated[Literal["avro", "json"], AnyCase] = "avro"
    include_sql: bool = True
    table_groups: tuple[Names, ...] = ()

    create_topics: bool = True
    partitions: PositiveInt = 6
    replication_factor: PositiveInt | None = None
    min_insync_replicas: PositiveInt | None = None
    retention_hours: Annotated[int, Field(ge=-1)] = 168
    max_message_bytes: Annotated[int, Field(ge=16_384, le=64 * 2**20)] = 4 * 2**20

    batch_records: PositiveInt = 5000
    batch_ms: PositiveInt = 20
    mark_interval_ms: PositiveInt = 3000
    transaction_timeout_ms: Annotated[int, Field(ge=1000)] = 60_000
    flush_timeout_ms: PositiveInt = 30_000

    acks: Annotated[Literal["all", "-1", "0", "1"], AnyCase] = "all"
    compression: Annotated[Literal["none", "gzip", "snappy", "lz4", "zstd"], AnyCase] = "none"
    client_id: str = "oni_ripper"
    security_protocol: Annotated[
        Literal["plaintext", "ssl", "sasl_plaintext", "sasl_ssl"], AnyCase
    ] = "plaintext"
    sasl_mechanism: Annotated[str, AfterValidator(str.upper)] = ""
    sasl_username: str = ""
    sasl_password: Secret = NO_SECRET
    aws_region: str = ""
    properties: Annotated[dict[str, str], Field(repr=False, default_factory=dict)]

    @property
    def checkpoint_topic(self) -> str:
        return f"{self.topic}.checkpoints"

    @property
    def control_topic(self) -> str:
        return f"{self.topic}.control"

    @property
    def retention_ms(self) -> int:
        return max(-1, self.retention_hours * 3_600_000)

    @property
    def protocol(self) -> str:
        return self.properties.get("security.protocol", self.security_protocol).lower()

    @field_validator("properties")
    @classmethod
    def _check_properties(cls, properties: dict[str, str]) -> dict[str, str]:
        refused = []
        for name, value in properties.items():
            if name.endswith(_SECRET_PROPERTIES):
                hide(value)
            if reason := REFUSED_PROPERTIES.get(name.removeprefix("topic.")):
                refused.append(f"{name} cannot be set: {reason}")
            elif name.endswith(_PYTHON_OBJECTS):
                refused.append(f"{name} cannot be set from a file. Remove it")
        if refused:
            raise ValueError("; ".join(refused))
        return properties

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        if self.security_protocol.startswith("sasl") and not self.sasl_mechanism:
            raise ValueError("SASL needs sasl_mechanism: PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
        if (self.sasl_mechanism == MSK_IAM) != bool(self.aws_region):
            raise ValueError(f"sasl_mechanism: {MSK_IAM} and aws_region go together")
        return self
