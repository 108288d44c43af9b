"""Informix's built-in functions, as far as a target can give the same result."""

from collections.abc import Sequence
from dataclasses import replace

from more_itertools import chunked

from oni_shared.sql.literals import Form
from oni_shared.types import MOMENTS, NUMBERS, ColumnType, Family, Kind, Unit
from oni_sinks.rewrite.terms import DATE, TEXT, WHOLE, InexactError, Term, Terms, condition

AGGREGATES = ("count", "sum", "min", "max")


def call(terms: Terms, name: str, arguments: Sequence[Term]) -> Term:
    match name, arguments:
        case "nvl" | "coalesce", [_, _, *_]:
            values = terms.alike(arguments)
            return values[0]._replace(sql=f"COALESCE({', '.join(value.sql for value in values)})")
        case "nullif", [one, _]:
            return chosen(terms, [(equals(terms, *arguments), None)], one)
        case "decode", [subject, _, _, *_]:
            pairs = list(chunked(arguments[1:], 2))
            otherwise = pairs.pop()[0] if len(pairs[-1]) == 1 else None
            return chosen(terms, [(_decodes(terms, subject, a), b) for a, b in pairs], otherwise)
        case "upper" | "lower", [one]:
            text = terms.text(one)
            return Term(terms.form(name, text.sql), text.type)
        case "trim" | "rtrim", [one]:
            return Term(terms.form(name, terms.of_family(one, Family.TEXT).sql), TEXT)
        case "length", [one]:
            trimmed = terms.form("rtrim", terms.of_family(one, Family.TEXT).sql)
            if terms.encoding == "utf-8":
                return Term(terms.form("bytes", trimmed), WHOLE)
            terms.require_single_bytes("LENGTH goes")
            return Term(terms.form("characters", trimmed), WHOLE)
        case "substr", [one, start, count]:
            return part_of(terms, one, _whole_number(start), _whole_number(count))
        case "abs", [one]:
            number = terms.of_family(one, *NUMBERS)
            return Term(terms.form(name, number.sql), number.type)
        case "mod", [_, _]:
            operands = (terms.of_family(each, Family.INTEGER).sql for each in arguments)
            return Term(terms.form(name, *operands), WHOLE)
        case "round" | "trunc", [one, *rest] if len(rest) < 2:
            scale = _whole_number(rest[0]) if rest else 0
            number = terms.of_family(one, Family.INTEGER, Family.DECIMAL)
            type_ = ColumnType(Kind.DECIMAL, precision=32, scale=min(scale, 32))
            return Term(terms.form(name, number.sql, scale), type_)
        case "date", [one] if one.literal and one.literal.form is Form.STRING:
            return terms.value(one, DATE)
        case "date" | "year" | "month" | "day", [one] if one.type and one.type.first is Unit.YEAR:
            moment = terms.of_family(one, *MOMENTS)
            return Term(terms.form(name, moment.sql), DATE if name == "date" else WHOLE)
    raise InexactError(f"{name.upper()}() has no exact translation")


def aggregate(terms: Terms, name: str, argument: Term, is_distinct: bool) -> Term:
    value = terms.of_family(argument, *NUMBERS) if name == "sum" else terms.value(argument)
    orders = name in ("min", "max")
    sql = f"{name.upper()}({'DISTINCT ' * is_distinct}{terms.comparable(value, orders)})"
    return Term(sql, WHOLE if name == "count" else value.type, None, orders)


def equals(terms: Terms, one: Term, other: Term) -> Term:
    return condition(" = ".join(terms.compared([one, other])))


def chosen(terms: Terms, arms: Sequence[tuple[Term, Term | None]], otherwise: Term | None) -> Term:
    """A CASE. None is NULL."""
    *results, last = terms.alike([r or Term("NULL") for r in (*(r for _, r in arms), otherwise)])
    whens = (f"WHEN {t.sql} THEN {r.sql}" for (t, _), r in zip(arms, results, strict=True))
    return last._replace(sql=f"CASE {' '.join(whens)} ELSE {last.sql} END")


def part_of(terms: Terms, whole: Term, start: int, count: int) -> Term:
    terms.require_single_bytes("a part of a text is taken")
    text = terms.text(whole)
    assert text.type is not None
    if start < 1 or count < 1 or start + count - 1 > text.type.length:
        raise InexactError("the part lies outside its text")
    return Term(terms.form("substr", text.sql, start, count), replace(text.type, length=count))


def _decodes(terms: Terms, subject: Term, value: Term) -> Term:
    """DECODE takes two NULLs for equal."""
    if value.literal is None:
        raise InexactError("DECODE() compares with what may be NULL")
    if value.literal.form is Form.NULL:
        return condition(f"{terms.value(subject).sql} IS NULL")
    return equals(terms, subject, value)


def _whole_number(term: Term) -> int:
    digits = term.literal.value if term.literal and term.literal.form is Form.NUMBER else ""
    if not (digits := digits.removesuffix(".")).isdecimal():
        raise InexactError("a place or a length is not a plain number")
    return int(digits)
