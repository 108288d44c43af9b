"""Finds a server, or the members of a group, in the sqlhosts file."""

import os
import socket
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from oni_shared.errors import ConfigError, file_errors
from oni_shared.text_files import as_text

_TCP = ("soctcp", "tlitcp", "socssl")


class Endpoint(NamedTuple):
    server: str
    host: str
    port: int
    is_tls: bool | None = None
    """None when only the configuration can say."""


class _Line(NamedTuple):
    where: str
    name: str
    nettype: str
    host: str
    service: str
    options: list[str]


def look_up(name: str, section: str) -> list[Endpoint]:
    instead = f"Or set {section}.host and {section}.port."
    path = _path(name, instead)
    lines = _read(path, instead)
    named = next((line for line in lines if line.name == name), None)
    if named is None:
        known = ", ".join(dict.fromkeys(line.name for line in lines)) or "no server"
        raise ConfigError(f"{path} has no entry for {name!r}; it names {known}. {instead}")
    if named.nettype != "group":
        return [_endpoint(named, instead)]
    members = [line for line in lines if f"g={name}" in line.options]
    if not members:
        raise ConfigError(f"{named.where}: group {name} has no members. Give them g={name}.")
    return [_endpoint(line, instead) for line in [m for m in members if _is_tcp(m)] or members]


def _path(name: str, instead: str) -> Path:
    if named := os.environ.get("INFORMIXSQLHOSTS"):
        return Path(named)
    if home := os.environ.get("INFORMIXDIR"):
        return Path(home, "etc", "sqlhosts")
    raise ConfigError(
        f"To find the server {name!r}, set INFORMIXSQLHOSTS or INFORMIXDIR. {instead}"
    )


def _read(path: Path, instead: str) -> list[_Line]:
    with file_errors(f"Cannot read {path}", instead):
        # Only comments hold anything but ASCII.
        text = as_text(BytesIO(path.read_bytes())).read()
    lines = []
    for number, line in enumerate(text.splitlines(), 1):
        if fields := line.partition("#")[0].split():
            name, nettype, host, service = (*fields, "", "", "")[:4]
            options = ",".join(fields[4:]).split(",")
            lines.append(_Line(f"{path}:{number}", name, nettype.lower(), host, service, options))
    return lines


def _is_tcp(line: _Line) -> bool:
    return line.nettype.startswith(("on", "ol")) and line.nettype.endswith(_TCP)


def _endpoint(line: _Line, instead: str) -> Endpoint:
    if not (_is_tcp(line) and line.service):
        raise ConfigError(
            f"{line.where}: oni needs an entry of the form `name onsoctcp host port` (or "
            f"onsocssl), and {line.name} is not one. Name an alias that is. {instead}"
        )
    try:
        port = int(line.service) if line.service.isdecimal() else socket.getservbyname(line.service)
    except OSError:
        raise ConfigError(
            f"{line.where}: this machine knows no service {line.service!r}. "
            "Add it to /etc/services, or write the port's number."
        ) from None
    if not 0 < port < 2**16:
        raise ConfigError(f"{line.where}: {port} is not a port. Correct it.")
    # An asterisk tells the server to listen on every address of its machine.
    host = line.host.removeprefix("*")
    host = "localhost" if host in ("", "0.0.0.0") else host
    return Endpoint(line.name, host, port, line.nettype.endswith("ssl"))
