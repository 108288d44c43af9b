"""The base of every section, and the kinds of value that several sections take."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    model_validator,
)

from oni_shared.log import hide

Place = tuple[str | int, ...]
"""The keys and list positions that lead to a value."""


class Section(BaseModel):
    # Unknown keys are kept so that `unused_keys` can judge them.
    model_config = ConfigDict(extra="allow", frozen=True, hide_input_in_errors=True)


def parse_lsn(value: Any) -> Any:
    """Decimal, or hexadecimal as logs and archives print it."""
    if not isinstance(value, str):
        return value
    try:
        return int(value, 10 if value.isdecimal() else 16)
    except ValueError:
        raise ValueError("an LSN is a decimal number, or hexadecimal like 0x380002e018") from None


def _hidden(secret: SecretStr) -> SecretStr:
    hide(secret.get_secret_value())
    return secret


def _expanded(path: Path) -> Path:
    try:
        return path.expanduser()
    except RuntimeError:
        raise ValueError("no user has that home folder; write the path in full") from None


AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
OneOrMany = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)

Lsn = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(parse_lsn)]
Port = Annotated[int, Field(ge=1, le=65535)]
Secret = Annotated[SecretStr, AfterValidator(_hidden)]
Names = Annotated[tuple[str, ...], OneOrMany]
UserPath = Annotated[Path, AfterValidator(_expanded)]
OptionalPath = Annotated[UserPath | None, BeforeValidator(lambda value: value or None)]
NO_SECRET = SecretStr("")


class TlsConfig(Section):
    mode: Annotated[Literal["disable", "require", "verify-ca", "verify-full"] | None, AnyCase] = (
        None
    )
    ca: OptionalPath = None
    cert: OptionalPath = None
    key: OptionalPath = None
    ciphers: str = ""
    wallet: OptionalPath = None
    """Oracle's folder that holds ewallet.pem, or Db2's keystore file."""
    wallet_password: Secret = NO_SECRET

    @model_validator(mode="before")
    @classmethod
    def _strictest_by_default(cls, given: Any) -> Any:
        """Left to itself, a driver that is given a certificate still falls back to plain text."""
        if isinstance(given, dict) and any(map(given.get, ("ca", "cert", "ciphers", "wallet"))):
            return given | {"mode": given.get("mode") or "verify-full"}
        return given

    @property
    def is_wanted(self) -> bool:
        return self.mode not in (None, "disable")


class LoginConfig(Section):
    user: str = ""
    password: Secret = NO_SECRET
    tls: TlsConfig = TlsConfig()
