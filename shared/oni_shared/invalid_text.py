"""`source.invalid_text: replace`, as an error handler for Python's codecs that counts."""

import codecs
import logging

from oni_shared.log import Throttle

log = logging.getLogger(__name__)

STRICT, REPLACE = "strict", "oni_replace"


class _Replacer:
    def __init__(self) -> None:
        self.count = 0
        self._warning = Throttle()

    def __call__(self, error: UnicodeError) -> tuple[str | bytes, int]:
        self.count += 1
        if self._warning.lets_pass():
            log.warning(
                "Invalid text became U+FFFD (source.invalid_text), %d times so far.", self.count
            )
        return codecs.replace_errors(error)


replacer = _Replacer()
codecs.register_error(REPLACE, replacer)
