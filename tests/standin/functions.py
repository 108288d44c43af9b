"""Informix's built-in functions, and the keywords that stand for a value."""

import time
from datetime import date, datetime

from tests.standin.datatypes import (
    BIGINT,
    BYTE,
    DATE,
    FLOAT,
    INTEGER,
    MOMENT,
    NUMBER,
    STRING,
    parse_qualifier,
    spelled,
)
from tests.standin.tokens import SqlError
from tests.support.cdc_values import TEMPORALS, UNITS

VERSION = "IBM Informix Dynamic Server Version 14.10.FC0 (stand-in)"
_NAME = spelled("varchar(128,0)")
_TEMPLATES = {
    **{name: (f"{name}({{all}})", STRING) for name in ("trim", "ltrim", "rtrim", "replace")},
    **{name: (f"{name}({{all}})", STRING) for name in ("lower", "upper", "substr")},
    "chr": ("char({0})", STRING),
    "hex": ("printf('0x%08X', {0})", STRING),
    "bitand": ("{0} & {1}", BIGINT),
    "bitor": ("{0} | {1}", BIGINT),
    "bitval": ("{0} & {1} <> 0", INTEGER),
    "mod": ("{0} % {1}", INTEGER),
    "char_length": ("length({0})", INTEGER),
    "octet_length": ("bytes_in({0}, '{encoding}')", INTEGER),
    "length": ("bytes_in(iif(typeof({0}) = 'text', rtrim({0}), {0}), '{encoding}')", INTEGER),
    "dbms_lob_getlength": ("object_size({0})", INTEGER),
    "lotofile": ("lotofile({0}, {1}, {sid})", STRING),
}


def keyword(compiler):
    tokens, session = compiler.tokens, compiler.session
    if tokens.take("null"):
        return compiler.constant(None, None)
    if tokens.take("user", "current_user"):
        return compiler.constant(session.user, _NAME)
    if tokens.take("dbservername", "sitename"):
        return compiler.constant(session.engine.name, _NAME)
    if tokens.take("today"):
        return compiler.constant(date.today().isoformat(), DATE)
    if tokens.take("current", "sysdate"):
        now = compiler.constant(f"{datetime.now():%Y-%m-%d %H:%M:%S.%f}"[:-1], MOMENT)
        if tokens.sees(*UNITS):
            return compiler.cast(now, parse_qualifier(tokens, "datetime"))
        return compiler.cast(now, spelled("datetime year to fraction(3)"))
    return None


def call(compiler, name):
    tokens = compiler.tokens
    if name in TEMPORALS:
        text = compiler.constant(tokens.skip()[1:-1], STRING)
        return compiler.cast(text, parse_qualifier(tokens, name))
    if name in ("cast", "extend", "count", "sum", "avg", "min", "max"):
        tokens.expect("(")
        result = _with_own_syntax(compiler, name)
        tokens.expect(")")
        return result
    arguments = tokens.bracketed(compiler.expression)
    if name in _TEMPLATES:
        template, type_ = _TEMPLATES[name]
        parts, session = [argument.sql for argument in arguments], compiler.session
        sql = template.format(
            *parts, all=",".join(parts), encoding=session.encoding, sid=session.id
        )
        return compiler.computed(sql, type_)
    return _with_own_type(compiler, name, arguments)


def _with_own_syntax(compiler, name):
    tokens = compiler.tokens
    distinct = "distinct " if tokens.take("distinct", "unique") else ""
    item = compiler.constant(1, INTEGER) if tokens.take("*") else compiler.expression()
    if name == "cast":
        tokens.expect("as")
        return compiler.cast_as_written(item)
    if name == "extend":
        tokens.expect(",")
        return compiler.cast(item, parse_qualifier(tokens, "datetime"))
    if name in ("min", "max"):
        return compiler.computed(f"{name}({item.collated})", item.type)
    count = compiler.computed(f"count({distinct}{item.collated})", BIGINT)
    if name == "count":
        return compiler.cast(count, spelled("decimal(15,0)"))
    if item.family == "float":
        return compiler.computed(f"{name}({distinct}{item.sql})", FLOAT)
    total = compiler.cast(compiler.computed(f"exact_sum({distinct}{item.sql})", STRING), NUMBER)
    return total if name == "sum" else compiler.arithmetic(total, "/", count)


def _with_own_type(compiler, name, arguments):
    first, session = arguments[0], compiler.session
    if name in ("nvl", "coalesce", "nullif"):
        items = compiler.alike(arguments, exactly=True)
        sql = f"{name.replace('nvl', 'coalesce')}({','.join(item.sql for item in items)})"
        return compiler.computed(sql, items[0].type)
    if name == "abs":
        sql = f"ltrim({first.sql}, '-')" if first.family == "decimal" else f"abs({first.sql})"
        return compiler.computed(sql, first.type)
    if name == "date":
        return compiler.cast(first, DATE)
    if name == "mdy":
        month, day, year = (argument.sql for argument in arguments)
        text = compiler.computed(f"{year} || '-' || {month} || '-' || {day}", STRING)
        return compiler.cast(text, DATE)
    if name in ("filetoblob", "filetoclob"):
        return compiler.constant(compiler.client_file(first.value), BYTE)
    if name == "dbinfo":
        facts = {
            "sessionid": (session.id, INTEGER),
            "utc_current": (int(time.time()), INTEGER),
            "dbname": (session.database and session.database.name, _NAME),
            "dbhostname": ("localhost", _NAME),
            "dbspace": ("rootdbs", _NAME),
            "version": (VERSION, _NAME),
            "sqlca.sqlerrd1": (session.last_serial, INTEGER),
        }
        if str(first.value).lower() not in facts:
            raise SqlError(-728)
        return compiler.constant(*facts[first.value.lower()])
    raise SqlError(-674, name)
