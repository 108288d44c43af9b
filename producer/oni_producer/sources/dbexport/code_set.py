"""An export's code set, who named it, and what to tell a user whose files disagree."""

import codecs
import os
from collections.abc import Iterable

from oni_shared.config.source import SourceConfig
from oni_shared.errors import DataError
from oni_shared.locales import codec_for
from oni_shared.text_files import is_plainly_utf8

# In these, a character's second byte can be that of a backslash or a delimiter.
_WITH_ASCII_TRAILS = ("big5", "cp950", "gbk", "gb18030", "shift_jis", "cp932", "cp949", "johab")


class CodeSet:
    def __init__(self, config: SourceConfig, server_encoding: str | None = None) -> None:
        # dbexport writes in the client's code set, which is the database's unless it is set.
        variables = (name for name in ("CLIENT_LOCALE", "DB_LOCALE") if os.environ.get(name))
        self._variable = "" if config.encoding else next(variables, "")
        self.named = config.encoding or (self._variable and codec_for(os.environ[self._variable]))
        # Text that merely looks like UTF-8 would not be what another code set's stream gives.
        self.codec = self.named or ("utf-8" if server_encoding in (None, "utf-8") else "ascii")
        self.remedy = "Set source.encoding to the export's code set, such as latin-1 for en_US.819"
        if server_encoding and config.encoding:
            self.remedy = (
                "Correct source.encoding. It covers the server too, so if the export's code set "
                "differs, export again with CLIENT_LOCALE equal to DB_LOCALE"
            )
        elif server_encoding:
            self.remedy = "Name the export's code set with CLIENT_LOCALE, such as en_US.819"
        self._is_beside_server = server_encoding is not None

    @property
    def has_ascii_trails(self) -> bool:
        return codecs.lookup(self.codec).name.startswith(_WITH_ASCII_TRAILS)

    def database_knows_it(self) -> bool | None:
        """Whether the database was in this code set, as far as DB_LOCALE says."""
        locale = os.environ.get("DB_LOCALE")
        return codec_for(locale).startswith(_WITH_ASCII_TRAILS) if locale else None

    def check(self, where: object, content: Iterable[bytes]) -> None:
        """The environment may be left over from other work. A setting is obeyed."""
        if self._variable and self.codec != "utf-8" and is_plainly_utf8(content):
            converted = (
                " If only the export is UTF-8, and not the server's text, set "
                "CLIENT_LOCALE=en_US.utf8 instead."
            )
            raise DataError(
                f"{where} is UTF-8 by all signs, but {self._variable} in the environment says "
                f"{self.codec}. Set source.encoding to the one that is right."
                + converted
                * self._is_beside_server
            )
