"""Splits Informix SQL into tokens, and walks over them."""

import re
from functools import lru_cache
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<blank>\s+|--[^\n]*|/\*.*?\*/)
    |(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
    |(?P<word>[^\W\d][\w$]*)
    |(?P<string>'(?:[^']|'')*')
    |(?P<name>"(?:[^"]|"")*")
    |(?P<mark>\?)
    |(?P<symbol>::|\|\||<=|>=|<>|!=|[-+*/=<>(),.;:@{}\[\]])""",
    re.VERBOSE | re.DOTALL,
)
COLLECTIONS = ("set", "multiset", "list")


class SqlError(Exception):
    """An error that the client receives, with Informix's SQL and ISAM codes."""

    def __init__(self, code, near="", isam=0):
        super().__init__(code, near, isam)
        self.code, self.near, self.isam = code, near, isam


class BareOwner(str):
    """One written without quotes."""


class Token(NamedTuple):
    kind: str
    text: str
    start: int


@lru_cache(maxsize=512)
def _tokenize(sql, delimident):
    tokens, at, marks = [], 0, 0
    while at < len(sql):
        match = _TOKEN.match(sql, at)
        if not match:
            raise SqlError(-282 if sql[at] in "'\"" else -202)
        kind, text, at = match.lastgroup, match[0], match.end()
        if text == "{" and not (tokens and tokens[-1].text in COLLECTIONS):
            at = sql.find("}", at) + 1 or len(sql)
            continue
        if kind in ("string", "name"):
            text = text[1:-1].replace(text[0] * 2, text[0])
            kind = kind if delimident else "string"
        elif kind == "mark":
            text, marks = str(marks), marks + 1
        if kind != "blank":
            tokens.append(Token(kind, text.lower() if kind == "word" else text, match.start()))
    if tokens and tokens[-1][:2] == ("symbol", ";"):
        at = tokens.pop().start
    return (*tokens, Token("end", "", at))


class Tokens:
    def __init__(self, sql, delimident):
        self.sql, self.at = sql, 0
        self._tokens = _tokenize(sql, delimident)

    def peek(self, ahead=0):
        return self._tokens[min(self.at + ahead, len(self._tokens) - 1)]

    def next(self):
        token = self.peek()
        if token.kind == "end":
            raise SqlError(-201)
        self.at += 1
        return token

    def sees(self, *choices, ahead=0):
        token = self.peek(ahead)
        return token.text in choices and token.kind in ("word", "symbol")

    def take(self, *phrases):
        """Step over the first of these phrases that comes next, and return it."""
        for phrase in phrases:
            words = phrase.split()
            if all(self.sees(word, ahead=n) for n, word in enumerate(words)):
                self.at += len(words)
                return phrase
        return None

    def expect(self, *phrases):
        return self.take(*phrases) or self.fail()

    def fail(self):
        raise SqlError(-201)

    def finish(self):
        if self.peek().kind != "end":
            self.fail()

    def name(self):
        return self.next().text if self.peek().kind in ("word", "name") else self.fail()

    def integer(self):
        return int(self.next().text) if self.peek().text.isdigit() else self.fail()

    def listed(self, item):
        items = [item()]
        while self.take(","):
            items.append(item())
        return items

    def bracketed(self, item):
        self.expect("(")
        items = self.listed(item)
        self.expect(")")
        return items

    def skip(self):
        """Step over one token or one whole bracket, and return its text as written."""
        start, depth = self.peek().start, 0
        while True:
            depth += self.sees("(", "{") - self.sees(")", "}")
            self.next()
            if depth <= 0:
                return self.sql[start : self.peek().start].strip()

    def qualified(self):
        """[database[@server]:][owner.]name, as three parts."""
        database = owner = None
        if self.sees(":", "@", ahead=1):
            database = self.name()
            if self.take("@"):
                self.name()
            self.expect(":")
        if self.sees(".", ahead=1):
            token = self.next()
            owner = BareOwner(token.text) if token.kind == "word" else token.text
            self.next()
        return database, owner, self.name()
