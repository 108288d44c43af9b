"""How each dialect spells an operation so that it gives what Informix does.

An operation that a dialect lacks here has no exact translation.
"""

from oni_sinks.dialects.base import Dialect
from oni_sinks.dialects.mssql import EXACT_COLLATION
from oni_sinks.dialects.mysql import PADDING_COLLATION
from oni_sinks.dialects.storage import MisfitError

_ANYWHERE = {
    # Text that compares by its characters, without its trailing blanks. Then also in code order.
    "padded": "{0}",
    "ordered": "{0}",
    # Padded text, with its trailing blanks again.
    "verbatim": "{0}",
    # An integer whose sums and products overflow no sooner than Informix's.
    "wide": "{0}",
    "like": "{0} LIKE {1} ESCAPE '!'",
    "concat": "({0} || {1})",
    "trim": "LTRIM(RTRIM({0}))",
    **{name: name.upper() + "({0})" for name in ("ltrim", "rtrim", "upper", "lower", "abs")},
}
_USUAL = {
    **_ANYWHERE,
    "mod": "MOD({0}, {1})",
    "round": "ROUND({0}, {1})",
    "trunc": "TRUNC({0}, {1})",
    "rpad": "RPAD({0}, {1}, ' ')",
    **{name: name.upper() + "({0})" for name in ("year", "month", "day")},
}
_EXTRACTS = {name: f"EXTRACT({name.upper()} FROM {{0}})" for name in ("year", "month", "day")}
_TEXTS = {
    "substr": "SUBSTR({0}, {1}, {2})",
    "characters": "CHAR_LENGTH({0})",
    "bytes": "OCTET_LENGTH({0})",
}
_BIGINT = "CAST({0} AS BIGINT)"
_MYSQL = {
    **_USUAL,
    **_TEXTS,
    **dict.fromkeys(("padded", "ordered"), f"({{0}} COLLATE {PADDING_COLLATION})"),
    "regex": "{0} REGEXP {1}",
    "whole text": "(?s)^{0}\\z",
    "concat": "CONCAT({0}, {1})",
    "trunc": "TRUNCATE({0}, {1})",
    "date": "DATE({0})",
    "add days": "({0} {1} INTERVAL {2} DAY)",
    "add seconds": "({0} {1} INTERVAL {2} SECOND)",
    "days between": "DATEDIFF({0}, {1})",
    "now": "NOW({0})",
    "cut to month": "CAST(DATE_FORMAT({0}, '%Y-%m-01') AS DATETIME)",
    "cut to day": "CAST(DATE({0}) AS DATETIME)",
    "cut to hour": "CAST(DATE_FORMAT({0}, '%Y-%m-%d %H:00:00') AS DATETIME)",
    "cut to minute": "CAST(DATE_FORMAT({0}, '%Y-%m-%d %H:%i:00') AS DATETIME)",
    "cut to second": "{0}",
    "time of day": "CAST({0} AS TIME({1}))",
    "user": "SUBSTRING_INDEX(USER(), '@', 1)",
}
_FORMS = {
    "postgres": {
        **_USUAL,
        **_TEXTS,
        **{name: f"CAST({form} AS INTEGER)" for name, form in _EXTRACTS.items()},
        "padded": "CAST({0} AS bpchar)",
        "ordered": '(CAST({0} AS bpchar) COLLATE "C")',
        "verbatim": "textin(bpcharout({0}))",
        "wide": _BIGINT,
        "regex": "{0} ~ {1}",
        "whole text": "^{0}$",
        "date": "CAST({0} AS DATE)",
        "add days": "({0} {1} CAST({2} AS INTEGER))",
        "add seconds": "({0} {1} {2} * INTERVAL '1 second')",
        "days between": "({0} - {1})",
        # CURRENT_TIMESTAMP stands still for a whole transaction.
        "now": "CAST(statement_timestamp() AS TIMESTAMP)",
        **{
            f"cut to {unit}": f"date_trunc('{unit}', {{0}})"
            for unit in ("month", "day", "hour", "minute", "second")
        },
        "time of day": "CAST({0} AS TIME({1}))",
        "user": "CAST(SESSION_USER AS text)",
    },
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "sqlite": {
        # Its LIKE ignores case.
        **{name: form for name, form in _ANYWHERE.items() if name != "like"},
        **dict.fromkeys(("padded", "ordered"), "({0} COLLATE RTRIM)"),
    },
    "db2": {
        **_USUAL,
        "wide": _BIGINT,
        "now": "CURRENT TIMESTAMP",
        "cut to second": "{0}",
        "user": "SESSION_USER",
    },
    "oracle": {
        **_USUAL,
        **_EXTRACTS,
        # Empty text is NULL.
        **dict.fromkeys(("padded", "ordered"), "COALESCE(RTRIM({0}), SUBSTR({0}, 1, 1))"),
        "now": "LOCALTIMESTAMP",
        "cut to second": "CAST({0} AS DATE)",
        "user": "USER",
    },
    "mssql": {
        **_ANYWHERE,
        **{name: _USUAL[name] for name in ("round", *_EXTRACTS)},
        **dict.fromkeys(("padded", "ordered"), f"({{0}} {EXACT_COLLATION})"),
        "wide": _BIGINT,
        "mod": "({0} % {1})",
        "concat": "({0} + {1})",
        "now": "SYSDATETIME()",
        "cut to second": "{0}",
        "user": "SUSER_SNAME()",
    },
    "ingres": {**_ANYWHERE, "wide": _BIGINT},
    "informix": {**_USUAL, "user": "USER"},
}


def form(dialect: Dialect, name: str, *operands: object) -> str:
    """Raises MisfitError if the dialect has none."""
    if (text := _FORMS.get(dialect.name, _ANYWHERE).get(name)) is None:
        raise MisfitError(f"has no exact form for {name!r}")
    return text.format(*operands)
