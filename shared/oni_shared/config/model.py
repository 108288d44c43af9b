"""The whole file, and its smaller sections."""

from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    model_validator,
)
from pydantic_core import InitErrorDetails

from oni_shared.config.fields import AnyCase, Names, OneOrMany, OptionalPath, Section
from oni_shared.config.kafka import KafkaConfig
from oni_shared.config.source import SourceConfig
from oni_shared.config.target import TargetConfig
from oni_shared.config.unused_keys import unused_keys
from oni_shared.errors import ConfigError
from oni_shared.targets import SINK_NAMES


def _target_name(name: str) -> str:
    if name.lower() not in SINK_NAMES:
        raise ValueError(f"is not a target. Choose from {', '.join(SINK_NAMES)}")
    return name.lower()


class SinkTablesConfig(Section):
    include: Names = ()
    exclude: Names = ()
    rename: dict[str, str] = Field(default_factory=dict)


class SinkSettings(Section):
    group: Annotated[str, Field(max_length=200)] = ""
    create_tables: bool = True
    wait_for_load: bool = False
    replace_existing: bool = False
    tables: SinkTablesConfig = SinkTablesConfig()
    schemas: dict[str, str] = Field(default_factory=dict)
    types: dict[str, str] = Field(default_factory=dict)
    apply: Annotated[Literal["batched", "statements"], AnyCase] = "batched"
    on_error: Annotated[
        Literal["stop", "suspend_table", "dead_letter", "skip_statement"], AnyCase
    ] = "stop"
    max_dead_letters: PositiveInt = 100_000
    on_conflict: Annotated[Literal["stop", "converge"], AnyCase] = "stop"
    schema_changes: Annotated[Literal["apply", "additive", "stop"], AnyCase] = "apply"
    nul: Annotated[Literal["error", "strip", "replace"], AnyCase] = "error"
    empty_string: Annotated[Literal["error", "null", "blank"], AnyCase] = "error"
    batch_records: PositiveInt = 45_000
    session_timeout_ms: Annotated[int, Field(ge=1000)] = 10_000
    idle_transaction_seconds: PositiveInt = 60
    stall_seconds: PositiveInt = 30
    ignore_messages: Annotated[
        tuple[Annotated[str, Field(pattern=r"^\d+:\d+$")], ...], OneOrMany
    ] = ()


class SinkConfig(SinkSettings):
    targets: dict[Annotated[str, AfterValidator(_target_name)], SinkSettings] = Field(
        default_factory=dict
    )
    """What differs for one target."""

    def of(self, target: str) -> Self:
        if (own := self.targets.get(target)) is None:
            return self
        tables = self.tables.model_copy(update=_given(own.tables))
        return self.model_copy(update=_given(own) | {"tables": tables})

    def group_of(self, target: str) -> str:
        return self.of(target).group or f"oni-sink-{target}"


def _given(section: Section) -> dict[str, object]:
    names = section.model_fields_set & type(section).model_fields.keys()
    return {name: getattr(section, name) for name in names}


class ThreadingConfig(Section):
    sessions_per_thread: PositiveInt = 10
    max_threads: PositiveInt = 4
    cdc_timeout: NonNegativeInt = 5
    max_recs_per_read: Annotated[int, Field(ge=1, le=256)] | None = None
    cleanup_orphans: bool = True


class LoggingConfig(Section):
    format: Annotated[Literal["text", "json"], AnyCase] = "text"
    verbose: bool = False
    debug_trace: bool = False
    debug_sql: bool = False
    debug_cdc: bool = False
    debug_detail: bool = False
    debug_hex: bool = False
    status_interval: NonNegativeInt = 0
    logfile: OptionalPath = None
    pidfile: OptionalPath = Path("/tmp/oni_ripper.pid")
    log_maxsize: NonNegativeInt = 0
    log_keep: NonNegativeInt = 5
    state_file: OptionalPath = None
    clean_restart: bool = False
    skip_decimal_check: bool = False


class AlertingConfig(Section):
    discard_command: str = ""
    discard_alert_min_sec: NonNegativeInt = 60


class BufferingConfig(Section):
    memory_max_bytes: NonNegativeInt = 0
    disk_overflow_path: OptionalPath = None
    disk_max_bytes: NonNegativeInt = 0
    target_check_seconds: Annotated[float, Field(gt=0)] = 30
    on_shutdown: Annotated[Literal["flush", "drain", "abandon"], AnyCase] = "flush"


def _address(text: str) -> str:
    try:
        return str(ip_address(text.strip("[]")))
    except ValueError:
        raise ValueError("should be an IP address, such as 127.0.0.1, 0.0.0.0 or '::'") from None


_PortOrOff = Annotated[int, Field(ge=0, le=65535)]


class PrometheusConfig(Section):
    port: _PortOrOff = 0
    bind: Annotated[str, AfterValidator(_address)] = "127.0.0.1"
    sink_ports: dict[Annotated[str, AfterValidator(_target_name)], _PortOrOff] = Field(
        default_factory=dict
    )


class MonitoringConfig(Section):
    prometheus: PrometheusConfig = PrometheusConfig()


class SecurityConfig(Section):
    decrypt_keystore: OptionalPath = None


class Config(Section):
    source: SourceConfig = SourceConfig()
    target: TargetConfig = TargetConfig()
    sink: SinkConfig = SinkConfig()
    threading: ThreadingConfig = ThreadingConfig()
    logging: LoggingConfig = LoggingConfig()
    alerting: AlertingConfig = AlertingConfig()
    buffering: BufferingConfig = BufferingConfig()
    monitoring: MonitoringConfig = MonitoringConfig()
    security: SecurityConfig = SecurityConfig()
    skip_charset_check: bool = False

    @model_validator(mode="after")
    def _refuse_unsafe_keys(self) -> Self:
        errors = [
            InitErrorDetails(type="value_error", loc=place, input=None, ctx={"error": problem})
            for place, problem, is_unsafe in unused_keys(self)
            if is_unsafe
        ]
        if errors:
            raise ValidationError.from_exception_data("Config", errors, hide_input=True)
        return self

    def for_target(self, name: str) -> Self:
        return self.model_copy(update={"sink": self.sink.of(name)})

    @property
    def kafka(self) -> KafkaConfig:
        if self.target.kafka is None:
            raise ConfigError(
                "Changes travel through Kafka, and the configuration names no broker. "
                "Add these lines:\n"
                "  target:\n"
                "    kafka:\n"
                '      brokers: "127.0.0.1:9092"\n'
                "      topic: oni_cdc"
            )
        return self.target.kafka
