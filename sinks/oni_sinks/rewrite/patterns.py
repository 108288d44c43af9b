"""LIKE and MATCHES."""

import re

from oni_sinks.rewrite.terms import InexactError, Term, Terms, condition

_ANY, _ONE = object(), object()
_SET = re.compile(r"\[(\^?)((?:[^\W_](?:-[^\W_])?|[ _.,:;#@/+])+)\]")
_WILDCARDS = {"like": {"%": _ANY, "_": _ONE}, "matches": {"*": _ANY, "?": _ONE}}
_SPECIAL = re.compile(r"[][\\^$.|?*+(){}]")


def matching(terms: Terms, subject: Term, operator: str, pattern: str, escape: str) -> Term:
    """The subject's trailing blanks do not count."""
    parts, dialect = _parts(operator, pattern, escape), terms.dialect
    last = next((part for part in reversed(parts) if part is not _ANY), None)
    is_open_set = isinstance(last, re.Match) and (last[1] or " " in last[2])
    if last in (_ONE, " ") or is_open_set:
        raise InexactError(f"the end of the pattern {pattern!r} could match a value's padding")
    text = terms.form("padded", terms.form("rtrim", terms.text(subject).sql))
    if any(isinstance(part, re.Match) for part in parts):
        regex = terms.form("whole text", "".join(map(_in_regex, parts)))
        return condition(terms.form("regex", text, dialect.string_literal(regex)))
    special = "!%_[" if dialect.name == "mssql" else "!%_"
    like = ({_ANY: "%", _ONE: "_"}.get(p) or "!" * (str(p) in special) + str(p) for p in parts)
    return condition(terms.form("like", text, dialect.string_literal("".join(like))))


def _parts(operator: str, pattern: str, escape: str) -> list[object]:
    """Characters, wildcards, and the matches of sets."""
    parts: list[object] = []
    at = 0
    while at < len(pattern):
        if pattern[at] == escape and at + 1 < len(pattern):
            parts.append(pattern[at + 1])
            at += 2
        elif pattern[at] == "[" and operator == "matches":
            if (found := _SET.match(pattern, at)) is None:
                raise InexactError(f"the set in {pattern!r} holds more than letters and digits")
            parts.append(found)
            at = found.end()
        else:
            parts.append(_WILDCARDS[operator].get(pattern[at], pattern[at]))
            at += 1
    return parts


def _in_regex(part: object) -> str:
    if isinstance(part, re.Match):
        return str(part[0])
    return {_ANY: ".*", _ONE: "."}.get(part) or _SPECIAL.sub(r"\\\g<0>", str(part))
