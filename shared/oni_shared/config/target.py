"""The `target` section: the producer's outputs and the sinks' databases."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, create_model

from oni_shared.config.debezium import DebeziumConfig
from oni_shared.config.fields import (
    AnyCase,
    LoginConfig,
    OneOrMany,
    Port,
    Section,
    TlsConfig,
    UserPath,
)
from oni_shared.config.kafka import KafkaConfig
from oni_shared.targets import ADDED_TARGETS, ARCHIVE_MODES, SINK_NAMES, DialectName

if TYPE_CHECKING:
    Mode = str
else:
    Mode = Literal["kafka", *ARCHIVE_MODES, *SINK_NAMES]


class ArchiveConfig(Section):
    directory: UserPath = Path()


class CsvConfig(ArchiveConfig):
    delimiter: Annotated[str, Field(min_length=1, max_length=1)] = ","
    include_header: bool = True


class ServerConfig(LoginConfig):
    host: str = ""
    port: Port | None = None
    database: str


class InformixConfig(ServerConfig):
    server: str = ""
    connection: str = "targetconn"


class OdbcConfig(LoginConfig):
    dsn: str


class SqliteConfig(Section):
    path: UserPath


class TargetConfig(Section):
    mode: Annotated[tuple[Annotated[Mode, AnyCase], ...], Field(min_length=1), OneOrMany] = (
        "file",
    )
    sql_dialect: Annotated[DialectName | None, AnyCase] = None
    tls: TlsConfig = TlsConfig()
    file: ArchiveConfig = ArchiveConfig()
    json_archive: Annotated[ArchiveConfig, Field(alias="json")] = ArchiveConfig()
    csv: CsvConfig = CsvConfig()
    kafka: KafkaConfig | None = None
    postgres: ServerConfig | None = None
    mysql: ServerConfig | None = None
    mariadb: ServerConfig | None = None
    db2: ServerConfig | None = None
    oracle: ServerConfig | None = None
    informix: InformixConfig | None = None
    odbc: OdbcConfig | None = None
    sqlite: SqliteConfig | None = None
    debezium: DebeziumConfig | None = None

    def tls_of(self, name: str) -> TlsConfig:
        """A target's own section, else the one that all share."""
        own: TlsConfig = getattr(self, name).tls
        return own if own.model_fields_set else self.tls


if ADDED_TARGETS:
    _added: Any = dict.fromkeys(ADDED_TARGETS, (ServerConfig | None, None))
    TargetConfig = create_model("TargetConfig", __base__=TargetConfig, **_added)  # type: ignore
