"""Cuts Informix SQL into tokens and statements, and walks them for hand-written parsers."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum
from itertools import pairwise
from typing import NamedTuple, TypeVar

from more_itertools import split_after

from oni_shared.errors import OniError

_Item = TypeVar("_Item")


class SqlError(OniError):
    """SQL that cannot be read or rendered, with the line at fault."""

    def __init__(self, line: int, reason: str) -> None:
        super().__init__(f"line {line}: {reason}")
        self.line = line
        self.reason = reason


class TokenKind(Enum):
    """The value is the kind's pattern. The first that matches wins."""

    BLANK = r"[\s\ufeff]+"
    """Files that are joined bring their byte order marks along."""
    COMMENT = r"--[^\r\n]*|\{[^}]*\}|/\*.*?\*/"
    HEX = r"[xX]'[^']*+'"
    WORD = r"[^\W\d][\w$]*"
    NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
    STRING = r"'(?:[^']++|'')*+'"
    QUOTED = r'"(?:[^"]++|"")*+"'
    """A name under DELIMIDENT, and a string otherwise."""
    UNCLOSED = r"""['"{]|/\*"""
    SYMBOL = r"\|\||::|<>|!=|<=|>=|."
    END = r"\Z"
    """What a cursor finds past its last token."""


class Token(NamedTuple):
    kind: TokenKind
    text: str
    line: int
    offset: int

    @property
    def is_layout(self) -> bool:
        return self.kind is TokenKind.BLANK or self.kind is TokenKind.COMMENT

    @property
    def unquoted(self) -> str:
        """What a STRING or a QUOTED token holds."""
        quote = self.text[0]
        return self.text[1:-1].replace(quote * 2, quote)

    @property
    def name(self) -> str:
        """The name that the token spells. Informix folds an unquoted one to lower case."""
        return self.text.lower() if self.kind is TokenKind.WORD else self.unquoted

    def __str__(self) -> str:
        if self.kind is TokenKind.END:
            return "the end of the statement"
        return repr(self.text if len(self.text) <= 40 else self.text[:40] + "...")


_KINDS = {kind.name: kind for kind in TokenKind if kind is not TokenKind.END}
_TOKEN = re.compile("|".join(f"(?P<{n}>{kind.value})" for n, kind in _KINDS.items()), re.DOTALL)
NAME_KINDS = (TokenKind.WORD, TokenKind.QUOTED)


def tokenize(text: str) -> Iterator[Token]:
    """Every token, blanks and comments included: their texts add up to the input."""
    line = 1
    for match in _TOKEN.finditer(text):
        kind, found = _KINDS[match.lastgroup or ""], match[0]
        if kind is TokenKind.UNCLOSED:
            raise SqlError(line, f"the {found} that opens here is never closed")
        yield Token(kind, found, line, match.start())
        line += found.count("\n")


def split_statements(tokens: Iterable[Token]) -> Iterator[list[Token]]:
    """Each statement, with the layout before it and its semicolon. No token is left out.

    So the last list may hold only layout. The body of a routine is cut at its semicolons too.
    """
    return split_after(tokens, lambda token: token.text == ";")


def spell(tokens: Sequence[Token]) -> str:
    """On one line, with a blank wherever the text had layout."""
    rest = (" " * (a.offset + len(a.text) < b.offset) + b.text for a, b in pairwise(tokens))
    return "".join([token.text for token in tokens[:1]] + list(rest))


class Cursor:
    """Walks one statement, past its layout and up to its semicolon.

    Keywords and symbols are given in lower case, and match in any case.
    """

    def __init__(self, tokens: Iterable[Token]) -> None:
        self.tokens = [token for token in tokens if not token.is_layout]
        self.position = 0
        last = self.tokens[-1] if self.tokens else Token(TokenKind.END, "", 1, 0)
        if last.text == ";":
            self.tokens.pop()
        self._end = Token(TokenKind.END, "", last.line, last.offset + len(last.text))

    @property
    def done(self) -> bool:
        return self.position >= len(self.tokens)

    def peek(self, ahead: int = 0) -> Token:
        at = self.position + ahead
        return self.tokens[at] if 0 <= at < len(self.tokens) else self._end

    def take(self, *kinds: TokenKind, what: str = "more") -> Token:
        """The next token, which must exist and be of one of the kinds, if any are given."""
        token = self.peek()
        if token is self._end or (kinds and token.kind not in kinds):
            raise self.expected(what)
        self.position += 1
        return token

    def at(self, *texts: str) -> bool:
        """Whether these keywords and symbols come next, in this order."""
        return all(self.peek(ahead).text.lower() == text for ahead, text in enumerate(texts))

    def accept(self, *texts: str) -> bool:
        found = self.at(*texts)
        if found:
            self.position += len(texts)
        return found

    def expect(self, *texts: str) -> None:
        for text in texts:
            if not self.accept(text):
                raise self.expected(repr(text.upper()))

    def name(self) -> str:
        return self.take(*NAME_KINDS, what="a name").name

    def table_name(self) -> tuple[str | None, str]:
        """The owner, if given, and the name in `database@server:owner.name`."""
        if self.peek(1).text in (":", "@"):
            while self.take(what="':'").text != ":":
                pass
        if self.peek(1).text != ".":
            return None, self.name()
        owner = self.take(*NAME_KINDS, TokenKind.STRING, what="an owner").name
        self.position += 1
        return owner, self.name()

    def listed(self, read: Callable[[], _Item], separator: str = ",") -> list[_Item]:
        items = [read()]
        while self.accept(separator):
            items.append(read())
        return items

    def group(self) -> list[Token]:
        """Take a pair of parentheses. Returns what stands between them."""
        self.expect("(")
        start, depth = self.position, 1
        while depth:
            depth += {"(": 1, ")": -1}.get(self.take(what="')'").text, 0)
        return self.tokens[start : self.position - 1]

    def error(self, reason: str) -> SqlError:
        return SqlError(self.peek().line, reason)

    def expected(self, what: str) -> SqlError:
        return self.error(f"expected {what}, found {self.peek()}")
