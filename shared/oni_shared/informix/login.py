"""Where to connect, and as whom."""

import os
import ssl
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from oni_shared.config.fields import TlsConfig
from oni_shared.config.source import SourceConfig
from oni_shared.config.target import InformixConfig
from oni_shared.errors import ConfigError
from oni_shared.informix.sqlhosts import Endpoint, look_up
from oni_shared.tls import tls_context

_DEFAULT_PORT = 9088


class Modes(NamedTuple):
    """How a database logs."""

    is_logged: bool = True
    is_buffered: bool = False
    is_ansi: bool = False


@dataclass
class Login:
    section: str
    """Of the configuration, for messages."""
    database: str
    server: str
    """A server's name, or a group's."""
    endpoints: list[Endpoint]
    user: str
    password: str = field(repr=False)
    tls: TlsConfig = field(default_factory=TlsConfig)
    encoding: str = ""
    """Overrides the locale's code set."""
    text_errors: str = "strict"
    locale: str = ""
    modes: Modes = field(default_factory=Modes)
    """These two are the database's. The first connection finds them."""

    @classmethod
    def of_source(cls, source: SourceConfig) -> Self:
        login = cls._of("source", source, source.tls)
        return replace(login, encoding=source.encoding, text_errors=source.text_errors)

    @classmethod
    def of_target(cls, target: InformixConfig, tls: TlsConfig) -> Self:
        return cls._of("target.informix", target, tls)

    @classmethod
    def _of(cls, section: str, config: SourceConfig | InformixConfig, tls: TlsConfig) -> Self:
        database, _, server = config.database.partition("@")
        server = server or config.server or os.environ.get("INFORMIXSERVER", "")
        if not database:
            raise ConfigError(f"{section}.database is missing. Name the Informix database.")
        if not (server or config.host):
            raise ConfigError(
                f"{section}.server is missing. Set it, or INFORMIXSERVER, to the server's name."
            )
        password = config.password.get_secret_value()
        if not (config.user and password):
            raise ConfigError(
                "oni logs in to Informix by password, not by the operating system's trust. "
                f'Set {section}.user and {section}.password (such as "${{INFORMIX_PASSWORD}}").'
            )
        if config.host:
            endpoints = [Endpoint(server or "informix", config.host, config.port or _DEFAULT_PORT)]
        else:
            endpoints = look_up(server, section)
        for endpoint in endpoints:
            _check_protocol(section, endpoint, tls)
        return cls(section, database, server, endpoints, config.user, password, tls)

    def is_source(self, source: SourceConfig) -> bool:
        """As far as the configuration shows: another name for the same host goes unnoticed."""
        database, _, server = source.database.partition("@")
        if database.lower() != self.database.lower():
            return False
        if source.host:
            address = (source.host.lower(), source.port or _DEFAULT_PORT)
            return any((each.host.lower(), each.port) == address for each in self.endpoints)
        server = server or source.server or os.environ.get("INFORMIXSERVER", "")
        return server in (self.server, *(each.server for each in self.endpoints))

    def tls_for(self, endpoint: Endpoint) -> ssl.SSLContext | None:
        if self.tls.mode == "disable" or not (self.tls.mode or endpoint.is_tls):
            return None
        return tls_context(self.tls, f"{self.section}.tls")


def _check_protocol(section: str, endpoint: Endpoint, tls: TlsConfig) -> None:
    if tls.mode and endpoint.is_tls == (tls.mode == "disable"):
        protocol = "onsocssl" if endpoint.is_tls else "not onsocssl"
        raise ConfigError(
            f"{section}.tls asks for {tls.mode}, but sqlhosts says that {endpoint.server} is "
            f"{protocol}. Name the server's other alias, or change the mode."
        )
