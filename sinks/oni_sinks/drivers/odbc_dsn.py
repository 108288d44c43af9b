"""Reads a DSN, and builds the connection string that overrides what would damage data."""

import ctypes
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import NamedTemporaryFile

from oni_shared.config.fields import TlsConfig
from oni_shared.config.target import OdbcConfig
from oni_sinks.drivers.base import Fault, TargetError

Attributes = dict[str, str]

_ENGINES = {
    "psqlodbc": "postgres",
    "maodbc": "mariadb",
    "myodbc": "mysql",
    "tdsodbc": "mssql",
    "msodbcsql": "mssql",
}
_PSQLODBC = {
    # No savepoint around each statement, and no rollback that the sink did not ask for.
    "Protocol": "7.4-0",
    "BoolsAsChar": "0",
    "TrueIsMinus1": "0",
    "LFConversion": "0",
    "ByteaAsLongVarBinary": "1",
    "TextAsLongVarchar": "1",
    "UnknownsAsLongVarchar": "1",
    "UseDeclareFetch": "0",
    "UseServerSidePrepare": "1",
    "KeepaliveTime": "20",
    "KeepaliveInterval": "5",
}
# OPTION=2 counts rows found, not rows changed. It also clears the bit that reconnects in
# silence, which would commit half a transaction.
_MAODBC = {"OPTION": "2", "AUTO_RECONNECT": "0", "CHARSET": "utf8mb4"}
_FREETDS = {"ClientCharset": "UTF-8", "APP": "oni-sink"}


def _refusal(message: str) -> TargetError:
    return TargetError(Fault.CONFIGURATION, message)


def _section(file: str, name: str) -> Attributes:
    """Asks the driver manager, which knows which files count and in what order."""
    lookup = ctypes.CDLL("libodbcinst.so.2").SQLGetPrivateProfileString

    def read(key: bytes | None) -> bytes:
        buffer = ctypes.create_string_buffer(8192)
        lookup(name.encode(), key, b"", buffer, len(buffer), file.encode())
        return buffer.value if key else buffer.raw

    keys = filter(None, read(None).partition(b"\0\0")[0].split(b"\0"))
    return {os.fsdecode(key).lower(): os.fsdecode(read(key)) for key in keys}


class Dsn:
    def __init__(self, login: OdbcConfig, tls: TlsConfig) -> None:
        self._login, self._tls = login, tls
        # Given a name that it cannot find, a driver would try its default server.
        self._own = _section("odbc.ini", login.dsn) if _is_plain(login.dsn) else {}
        if not (driver := self._own.get("driver")):
            raise _refusal(
                f"no DSN named {login.dsn!r} has a Driver (SQLSTATE IM002). Add it to a file "
                "that `odbcinst -j` names, or set ODBCINI; `odbcinst -q -s` lists the DSNs"
            )
        self._library = _section("odbcinst.ini", driver).get("driver", driver)
        self.usual_engine = next((e for part, e in _ENGINES.items() if part in self._library), "")
        """Whose error codes to expect before the server has given its name."""
        self._verifies = tls.mode in ("verify-ca", "verify-full")

    @contextmanager
    def connection_string(self) -> Iterator[str]:
        """Holds the password. Connect inside the block."""
        if "iiodbc" in self._library:
            # Ingres's driver takes a wide character for four bytes, and unixODBC for two.
            os.environ.setdefault("II_ODBC_WCHAR_SIZE", "2")
        if "tdsodbc" in self._library and self._verifies:
            with self._freetds_verifying() as server:
                yield self._joined(server)
        else:
            yield self._joined({"DSN": self._login.dsn})

    def _joined(self, server: Attributes) -> str:
        login = {"UID": self._login.user, "PWD": self._login.password.get_secret_value()}
        given = {**server, **self._overrides(), **{k: v for k, v in login.items() if v}}
        return "".join(f"{key}={self._quoted(key, value)};" for key, value in given.items())

    def _quoted(self, key: str, value: str) -> str:
        if "psqlodbc" in self._library:
            # It reads braces in these two alone, and decodes % and + in a bare password.
            braces, possible = key in ("PWD", "pqopt"), key != "UID" or _is_plain(value)
        elif "tdsodbc" in self._library and "}" in value:
            # FreeTDS 1.3 does not read a doubled brace, and later releases demand it.
            braces, possible = False, ";" not in value and not value.startswith("{")
        else:
            braces, possible = not _is_plain(value), True
        if not possible or "\0" in value:
            raise _refusal(f"{self._library} cannot take this {key}. Choose one without ; {{ or }}")
        return "{" + value.replace("}", "}}") + "}" if braces else value

    def _overrides(self) -> Attributes:
        if "psqlodbc" in self._library:
            return {**_PSQLODBC, **self._psqlodbc_tls()}
        if "maodbc" in self._library:
            return {**_MAODBC, **self._maodbc_tls()}
        if "tdsodbc" in self._library:
            self._lacks("cert", "key", "ciphers")
            encryption = "off" if self._tls.mode == "disable" else "require"
            return {**_FREETDS, **({"Encryption": encryption} if self._tls.mode else {})}
        self._lacks("ca", "cert", "key", "ciphers", "mode")
        return {"FOUND_ROWS": "1", "CHARSET": "utf8mb4"} if "myodbc" in self._library else {}

    def _lacks(self, *settings: str) -> None:
        for name in settings:
            if getattr(self._tls, name):
                raise _refusal(
                    f"oni cannot enforce tls.{name} through {self._library}. "
                    "Remove it, and set up TLS in the DSN"
                )

    def _given(self, **keywords: str) -> Attributes:
        values = {keyword: getattr(self._tls, name) for name, keyword in keywords.items()}
        return {keyword: str(value) for keyword, value in values.items() if value}

    def _psqlodbc_tls(self) -> Attributes:
        self._lacks("ciphers")
        files = self._given(ca="sslrootcert", cert="sslcert", key="sslkey")
        escaped = {key: re.sub(r"['\\]", r"\\\g<0>", path) for key, path in files.items()}
        options = "".join(f" {key}='{path}'" for key, path in escaped.items())
        own = self._own.get("pqopt", "").removeprefix("{").removesuffix("}")
        return {**self._given(mode="sslmode"), **({"pqopt": own + options} if files else {})}

    def _maodbc_tls(self) -> Attributes:
        keywords = {"ca": "SSLCA", "cert": "SSLCERT", "key": "SSLKEY", "ciphers": "SSLCIPHER"}
        if self._tls.mode == "disable":
            # Any one of these switches TLS on.
            unset = dict.fromkeys([*keywords.values(), "SSLCAPATH"], "")
            return {**unset, "FORCETLS": "0", "SSLVERIFY": "0"}
        modes = {"FORCETLS": "1", "SSLVERIFY": str(int(self._verifies))} if self._tls.mode else {}
        return {**self._given(**keywords), **modes}

    @contextmanager
    def _freetds_verifying(self) -> Iterator[Attributes]:
        """FreeTDS takes an authority only from a freetds.conf, so this writes one."""
        rest = dict(self._own)
        if not (server := rest.pop("server", "")):
            raise _refusal(
                f"tls.mode {self._tls.mode} needs Server in the DSN, in place of Servername"
            )
        host, _, instance = server.partition("\\")
        host, _, port = host.partition(",")
        settings = {
            "host": host,
            **({"instance": instance} if instance else {"port": port or "1433"}),
            "ca file": self._tls.ca or "system",
            "check certificate hostname": "yes" if self._tls.mode == "verify-full" else "no",
        }
        previous = os.environ.get("FREETDSCONF")
        with NamedTemporaryFile("w", prefix="oni-freetds-") as file:
            file.write("[oni]\n" + "".join(f"{key} = {value}\n" for key, value in settings.items()))
            file.flush()
            os.environ["FREETDSCONF"] = file.name
            try:
                yield {"DRIVER": rest.pop("driver"), "Servername": "oni", **rest}
            finally:
                del os.environ["FREETDSCONF"]
                if previous is not None:
                    os.environ["FREETDSCONF"] = previous


def _is_plain(value: str) -> bool:
    return value == value.strip() and not re.search(r"[;{}\0]", value)
