"""The one way to open a text file: a byte order mark outranks the encoding that was named."""

import codecs
import re
from collections.abc import Iterable
from io import BytesIO, TextIOWrapper
from typing import IO

import webencodings

from oni_shared.errors import OniError

# No decoder gives this character, so a reader finds bad bytes on their line, not in a buffer.
_BAD = "\udcff"
_MARK_BAD = "oni_mark_bad"
_LONGEST_MARK = 3
_LINE_END = re.compile(r"\r\n?|\n")

codecs.register_error(_MARK_BAD, lambda error: (_BAD, error.end))


def as_text(file: IO[bytes], encoding: str = "utf-8", newline: str = "") -> TextIOWrapper:
    """Line ends stay as they are. Hold what is read to `has_bad_bytes`."""
    named = webencodings.Encoding(encoding, codecs.lookup(encoding))
    _, found = webencodings.decode(file.read(_LONGEST_MARK), named)
    codec = found.codec_info.name
    file.seek(0 if found is named else len("\ufeff".encode(codec)))
    return TextIOWrapper(file, codec, _MARK_BAD, newline)


def has_bad_bytes(text: str) -> bool:
    return _BAD in text


def decoded(
    content: bytes, name: object, encoding: str, remedy: str, fault: type[OniError] = OniError
) -> str:
    """A whole file's text. Bad bytes raise `fault`, with the name, the line and the remedy."""
    file = as_text(BytesIO(content), encoding)
    try:
        text = file.read()
    except UnicodeError:
        # UTF-16 was named, and the file has no mark.
        text = _BAD
    if has_bad_bytes(text):
        line = len(_LINE_END.split(text[: text.index(_BAD)]))
        if file.encoding != codecs.lookup(encoding).name:
            encoding, remedy = file.encoding, "Its byte order mark says that it is. Save it again"
        raise fault(f"{name}, line {line}: this is not {encoding} text. {remedy}.")
    return text


def is_plainly_utf8(blocks: Iterable[bytes]) -> bool:
    """Text in another code set is almost never valid UTF-8, once it goes beyond ASCII."""
    is_ascii = True
    try:
        for text in codecs.iterdecode(blocks, "utf-8"):
            is_ascii &= text.isascii()
    except UnicodeError:
        return False
    return not is_ascii
