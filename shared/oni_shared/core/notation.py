# cython: wraparound=False, overflowcheck=False
"""Spells values in a server's own notation, straight from the JSON of an image."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from math import isfinite
from typing import Any

from orjson import dumps

from oni_shared.core import image
from oni_shared.core.buffer import Buffer

_ENDS_A_VALUE = bytes([byte in b",}" for byte in range(256)])


class Notation:
    def __init__(
        self,
        null: bytes,
        quote: bytes,
        escapes: Mapping[bytes, bytes],
        binary: Callable[[bytes], bytes] | None = None,
        exponent: bytes = b"",
    ) -> None:
        """`escapes` has what stands for a byte of text. `exponent` ends a float that has none."""
        self._null, self._quote, self._binary, self._exponent = null, quote, binary, exponent
        self._escapes = tuple(escapes.get(bytes([byte]), bytes([byte])) for byte in range(128))
        self._needs_care = bytes(bytes([byte]) in (b"\\", b'"', *escapes) for byte in range(256))

    def add_json(self, out: Buffer, text: bytes, start: int) -> int:
        """One value, which `Image.scan` has passed or orjson has written. Returns its end."""
        if text[start] == ord("n"):
            out.add(self._null)
            return start + 4
        if text[start] == ord('"'):
            return self._add_text(out, text, start + 1)
        end = out.add_until(text, start, len(text), _ENDS_A_VALUE)
        if self._exponent and text[start:end].strip(b"-0123456789") == b".":
            out.add(self._exponent)
        return end

    def add_value(self, out: Buffer, value: Any) -> None:
        """One that is ready to bind. A sort that JSON lacks goes as its text."""
        if isinstance(value, Decimal) and value.is_finite():
            out.add(format(value, "f").encode())
        elif isinstance(value, int) and not isinstance(value, bool):
            out.add(b"%d" % value)
        elif isinstance(value, bytes) and self._binary is not None:
            out.add(self._binary(value))
        else:
            is_json = value is None or isinstance(value, (str, bool))
            is_json = is_json or (isinstance(value, float) and isfinite(value))
            self.add_json(out, dumps(value if is_json else str(value)), 0)

    def _add_text(self, out: Buffer, text: bytes, at: int) -> int:
        if self._quote:
            out.put(self._quote[0])
        while True:
            at = out.add_until(text, at, len(text), self._needs_care)
            if text[at] == ord('"'):
                break
            if text[at] == ord("\\"):
                out.add(self._escapes[image.unescaped(text, at)])
                at += 6 if text[at + 1] == ord("u") else 2
            else:
                out.add(self._escapes[text[at]])
                at += 1
        if self._quote:
            out.put(self._quote[0])
        return at + 1
