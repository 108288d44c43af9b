import pytest

from oni_shared.types import parse_type
from oni_sinks.dialects.postgres import Postgres
from oni_sinks.dialects.storage import MisfitError
from oni_sinks.dialects.values import converter

REFUSED = object()


@pytest.mark.parametrize(
    ("source", "column", "value", "bound"),
    [
        ("decimal(5,2)", "numeric(5,1)", "1.50", "1.50"),
        ("decimal(5,2)", "numeric(5,1)", "1.55", REFUSED),
        ("decimal(5,2)", "numeric(3,2)", "-10.00", REFUSED),
        ("decimal(5,2)", "integer", "-7.00", -7),
        ("decimal(5,2)", "money", "0.01", "0.01"),
        ("decimal(16)", "numeric(16,0)", "62.7", REFUSED),
        ("decimal(16)", "numeric(6,-2)", "1200", "1200"),
        ("decimal(16)", "numeric(6,-2)", "1250", REFUSED),
        ("decimal(32,2)", "double precision", "12345678901234.56", REFUSED),
        ("decimal(32)", "real", "1" + "0" * 38, 1e38),
        ("decimal(32)", "real", "-1" + "0" * 39, REFUSED),
        ("decimal(32)", "real", "0." + "0" * 39 + "1", REFUSED),
        ("decimal(32)", "real", "0", 0.0),
        ("integer", "smallint", -32768, -32768),
        ("integer", "smallint", 32768, REFUSED),
        ("integer", "real", 16777217, REFUSED),
        ("bigint", "text", "9007199254740993", "9007199254740993"),
        ("float", "real", 0.5, 0.5),
        ("float", "real", 0.1, REFUSED),
        ("float", "real", 1e300, REFUSED),
        ("float", "numeric(9,2)", 0.125, REFUSED),
        ("float", "integer", "NaN", REFUSED),
        ("boolean", "smallint", True, 1),
        ("varchar(9)", "character varying(2)", "ab ", REFUSED),
        ("varchar(9)", "character(9)", "ab ", REFUSED),
        ("char(9)", "character(9)", "ab", "ab"),
        ("datetime year to month", "date", "2026-04", "2026-04-01"),
        ("datetime year to minute", "date", "2026-04-01 00:10", REFUSED),
        ("datetime hour to minute", "time without time zone", "07:05", "07:05:00"),
        ("datetime hour to fraction(3)", "time(1) without time zone", "07:05:00.120", REFUSED),
        ("interval day to second", "interval", "-0 00:26:00", "-0 days -00:26:00"),
        ("interval day to second", "interval day to minute", "1 00:00:01", REFUSED),
        ("interval year to month", "interval year", "1-06", REFUSED),
        ("interval year to month", "text", "-1-06", "-1-06"),
        ("integer", "date", 1, REFUSED),
    ],
)
def test_a_value_is_bound_exactly_or_refused(source, column, value, bound):
    def bind():
        convert = converter(Postgres(), parse_type(source), Postgres().storage(column))
        return convert(value) if convert else value

    if bound is REFUSED:
        with pytest.raises(MisfitError):
            bind()
    else:
        assert bind() == bound
