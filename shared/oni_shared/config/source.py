"""The `source` section."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, model_validator

from oni_shared import invalid_text
from oni_shared.config.fields import (
    AnyCase,
    LoginConfig,
    Lsn,
    Names,
    OneOrMany,
    OptionalPath,
    Port,
    Secret,
    Section,
)

# Each op's required and optional settings. Any op may also `rename`.
_TRANSFORM_SETTINGS = {
    "redact": ((), ("value", "when")),
    "hash": ((), ("key", "when")),
    "mask": (("match", "pattern"), ("value", "when")),
    "cast": (("to",), ("when",)),
    "rename": (("rename",), ()),
}


class TransformConfig(Section):
    column: str
    op: Annotated[Literal["redact", "hash", "mask", "rename", "cast"], AnyCase]
    value: str | None = None
    match: str | None = None
    pattern: str | None = None
    rename: str | None = None
    to: str | None = None
    when: str | None = None
    key: Secret | None = None

    @model_validator(mode="after")
    def _settings_suit_the_op(self) -> Self:
        required, optional = _TRANSFORM_SETTINGS[self.op]
        for name in ("value", "match", "pattern", "rename", "to", "when", "key"):
            setting = getattr(self, name)
            if setting is None:
                if name in required:
                    raise ValueError(f"{self.op} needs `{name}`. Add it")
            elif name not in (*required, *optional, "rename"):
                raise ValueError(f"{self.op} takes no `{name}`. Remove it")
            elif not setting:
                raise ValueError(f"`{name}` is empty. Fill it in, or remove it")
        return self


class TableConfig(Section):
    name: str
    columns: Names = ()
    key: Names = ()
    skip_unsupported_columns: bool = False
    recover_unsupported_via_log: bool = False
    transform: tuple[TransformConfig, ...] = ()


def _known_encoding(name: str) -> str:
    try:
        b" ".decode(name or "ascii", "replace")
    except LookupError:
        raise ValueError("Python has no such text codec; try one like cp1252 or utf-8") from None
    return name


_NameAlone = BeforeValidator(lambda value: {"name": value} if isinstance(value, str) else value)


class SourceConfig(LoginConfig):
    database: str = ""
    server: str = ""
    host: str = ""
    port: Port | None = None
    replay: OptionalPath = None
    dbexport: OptionalPath = None
    dbdate: str = ""
    dbmoney: str = ""
    dbdelimiter: str = ""
    encoding: Annotated[str, AfterValidator(_known_encoding)] = ""
    invalid_text: Annotated[Literal["error", "replace"], AnyCase] = "error"
    start_lsn: Lsn = 0
    snapshot: Annotated[Literal["initial", "never", "only"], AnyCase] = "never"
    snapshot_chunk_rows: Annotated[int, Field(ge=1, le=100_000)] = 5000
    snapshot_rows_per_second: Annotated[int, Field(ge=0)] = 0
    snapshot_lock_seconds: PositiveFloat | None = None
    read_timeout: PositiveFloat = 30
    check_interval: PositiveFloat = 10
    tables: Annotated[tuple[Annotated[TableConfig, _NameAlone], ...], OneOrMany] = ()
    schema_archive_dir: OptionalPath = None
    control_dir: OptionalPath = None
    reload_after_alter: bool = True
    spill_dir: OptionalPath = None
    spill_after_bytes: int = 32 * 2**20
    max_row_bytes: Annotated[int, Field(ge=1, le=128 * 2**20)] = 32 * 2**20

    @property
    def text_errors(self) -> str:
        """The name of the codecs' error handler."""
        return invalid_text.REPLACE if self.invalid_text == "replace" else invalid_text.STRICT
