"""The one way to open a text file: a byte order mark outranks the encoding that was named."""

import codecs
import re
from collections.abc import Iterable, Iterator
from io import BytesIO, TextIOWrapper
from typing import IO

import webencodings

from oni_shared.errors import OniError

NAME_THE_ENCODING = "Name its encoding, as in --encoding latin-1"

# No decoder gives this character, so a reader finds bad bytes on their line, not in a buffer.
_BAD = "\udcff"
_MARK_BAD = "oni_mark_bad"
_LONGEST_MARK = 3
_BLOCK_BYTES = 2**18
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


def not_text(file: TextIOWrapper, named: str, remedy: str) -> str:
    """What to say of bad bytes. No setting helps where a mark has outranked it."""
    if file.encoding != codecs.lookup(named).name:
        return f"this is not the {file.encoding} text that its byte order mark says. Save it again"
    return f"this is not {named} text. {remedy}"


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
        raise fault(f"{name}, line {line}: {not_text(file, encoding, remedy)}.")
    return text


def blocks_of(file: IO[bytes]) -> Iterator[bytes]:
    while block := file.read(_BLOCK_BYTES):
        yield block


def is_plainly_utf8(blocks: Iterable[bytes]) -> bool:
    """Text in another code set is almost never valid UTF-8, once it goes beyond ASCII.

    False for a file that starts with a mark, which no setting can make anyone misread.
    """
    is_ascii = True
    try:
        for number, text in enumerate(codecs.iterdecode(blocks, "utf-8")):
            if not number and text.startswith("\ufeff"):
                return False
            is_ascii &= text.isascii()
    except UnicodeError:
        return False
    return not is_ascii
