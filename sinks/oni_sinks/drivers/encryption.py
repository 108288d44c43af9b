"""Holds an open connection to `tls`: drivers fall back to plain text without a word."""

import ssl
from contextlib import suppress

from oni_shared.config.fields import TlsConfig
from oni_sinks.drivers.base import Fault, TargetError


def confirm_encryption(tls: TlsConfig, is_encrypted: bool, cipher: str | None) -> None:
    if not tls.is_wanted:
        return
    if not is_encrypted:
        raise TargetError(
            Fault.CONFIGURATION,
            "the connection is not encrypted, though the tls section asks for that. "
            "Turn TLS on in the server and reach it by TCP, or set tls.mode: disable",
        )
    if tls.ciphers and cipher not in _allowed(tls.ciphers):
        raise TargetError(
            Fault.CONFIGURATION,
            f"the server chose the cipher {cipher}, which is not in tls.ciphers. "
            "Add it there, or take it from the server's list",
        )


def _allowed(ciphers: str) -> set[str]:
    """OpenSSL's lists do not reach TLS 1.3, so its suites count only when they are named."""
    allowed = set(ciphers.replace(",", ":").replace(" ", ":").split(":"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with suppress(ssl.SSLError):
        context.set_ciphers(ciphers)
        allowed |= {c["name"] for c in context.get_ciphers() if c["protocol"] != "TLSv1.3"}
    return allowed
