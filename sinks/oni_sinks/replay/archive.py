"""One archive file: what it says of its transaction, and how its bytes become text."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, TextIO

from oni_shared.errors import DataError
from oni_shared.sql.tokens import SqlError
from oni_shared.text_files import as_text, has_bad_bytes

LONGEST_STATEMENT = 300_000_000
"""In characters: the largest row that a producer takes, in hex."""
CUT_SHORT = "the file ends early. Copy it again"

_LSN = re.compile("(?:0x)?[0-9a-f]{1,16}", re.IGNORECASE)


class ArchiveError(DataError):
    def __init__(self, path: Path, line: int, reason: str) -> None:
        super().__init__(f"{path}, line {line}: {reason}. No part of its transaction was applied.")


class Statement(NamedTuple):
    sql: str
    line: int
    lsn: int = 0
    owner: str | None = None
    is_crlf: bool = False
    """Its line breaks may have been changed by a copy."""


@dataclass(frozen=True)
class Encodings:
    """What the files themselves do not say."""

    encoding: str | None = None
    """As the user gave it."""
    crlf: Literal["keep", "lf"] | None = None
    json_is_unicode: bool = False
    recorded: str | None = None
    """The source database's, as the hidden folder has it."""

    @property
    def of_source(self) -> str:
        return self.recorded or self.encoding or "ascii"

    def open(self, path: Path, encoding: str | None = None) -> TextIO:
        return as_text(path.open("rb"), encoding or self.encoding or self.of_source)

    def check_decoded(self, text: str, line: int) -> None:
        if has_bad_bytes(text):
            raise self.encoding_error(line)

    def encoding_error(self, line: int) -> SqlError:
        if self.encoding or self.recorded:
            by = "--encoding" if self.encoding else "the .oni folder"
            found = f"is not {self.encoding or self.recorded}, as {by} says"
        else:
            found = "goes beyond ASCII, and the file does not name its encoding"
        return SqlError(
            line, f"the text {found}. Give the file's, as in --encoding latin-1 or --encoding utf-8"
        )

    def value_in_crlf_file(self, value: str, line: int) -> str:
        """A copy that turns LF into CRLF reaches into the values too."""
        if "\r\n" not in value or self.crlf == "keep":
            return value
        if self.crlf == "lf":
            return value.replace("\r\n", "\n")
        raise SqlError(
            line,
            "the file's lines end in CRLF, and so does a line inside a value, which a copy may "
            "have changed. Use the original file, or give --crlf lf if the source had LF there, "
            "or --crlf keep",
        )


def read_lsn(text: object, line: int) -> int:
    if text is None or text == "":
        return 0
    if not (isinstance(text, str) and _LSN.fullmatch(text.strip())):
        raise SqlError(line, f"{str(text)[:40]!r} is not an LSN. Use the original file")
    return int(text, 16)
