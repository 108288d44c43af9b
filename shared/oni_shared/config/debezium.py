"""The `target.debezium` section."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from oni_shared.config.fields import AnyCase, LoginConfig, Section

_JUST_URL = BeforeValidator(lambda value: {"url": value} if isinstance(value, str) else value)


class RegistryConfig(LoginConfig):
    url: str

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        if not url.startswith(("http://", "https://")) or "@" in url:
            raise ValueError(
                "should be like https://registry:8081. A login goes in user and password"
            )
        return url

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        is_verified = self.tls.mode in (None, "verify-full") and not self.tls.ciphers
        if not is_verified or self.tls.wallet or (self.tls.mode and self.url.startswith("http:")):
            raise ValueError("tls takes only ca, cert and key, and needs an https url")
        return self


class DebeziumConfig(Section):
    prefix: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,200}$")]
    format: Annotated[Literal["json", "plain_json", "avro"], AnyCase] = "json"
    schema_registry: Annotated[RegistryConfig | None, _JUST_URL] = None
    values: Annotated[Literal["connect", "text"], AnyCase] = "connect"
    on_truncate: Annotated[Literal["deletes", "event", "stop"], AnyCase] = "deletes"
    transaction_metadata: bool = True
    transaction_timeout_ms: Annotated[int, Field(ge=1000)] = 900_000

    @model_validator(mode="after")
    def _check_registry(self) -> Self:
        if (self.format == "avro") != (self.schema_registry is not None):
            raise ValueError(
                "`format: avro` and schema_registry go together. Give both, or neither"
            )
        return self
