"""One of every statement that a dialect generates, for judges that are not its engine."""

from oni_shared.schema import Column, Table
from oni_shared.types import LARGE_OBJECTS, parse_type
from oni_sinks.dialects.base import PARAM, TableName

TYPES = {
    "id": "integer",
    "small": "smallint",
    "big": "bigint",
    "single": "smallfloat",
    "double": "float",
    "price": "money(16,2)",
    "widest": "decimal(32,10)",
    "floating": "decimal(32)",
    "flag": "boolean",
    "day": "date",
    "moment": "datetime year to fraction(5)",
    "clock": "datetime hour to second",
    "fine_clock": "datetime hour to fraction(3)",
    "birthday": "datetime month to day",
    "months": "interval year(9) to month",
    "days": "interval day(9) to fraction(5)",
    "code": "char(10)",
    "order": "varchar(255)",
    "story": "lvarchar(32000)",
    "notes": "text",
    "picture": "byte",
}
TABLE = Table(
    "informix",
    "every_type",
    tuple(Column(name, parse_type(spelling)) for name, spelling in TYPES.items()),
    primary_key=("id",),
)
_LITERAL_FIELDS = {
    "number": "1.5E0",
    "date": "2026-04-01",
    "time": "09:15:30",
    "dotted_time": "09.15.30",
    "hex": "00FF",
    "year": 2026,
    "month": 4,
    "day": 1,
}
_ALTERED = {
    "add": ("extra", "integer"),
    "retype": ("extra", "bigint"),
    "allow null": ("required", "integer"),
    "rename": ("extra", "bigint"),
    "drop": ("renamed", "bigint"),
}


def statements_of(dialect, schema="oni"):
    """By name, in an order that runs. A parameter is `?`. The catalog's names start "catalog"."""
    table = TableName(dialect.fold(schema), dialect.fold(TABLE.name))
    required = Column("required", parse_type("integer"), nullable=False)
    wider = Table(TABLE.owner, TABLE.name, (*TABLE.columns, required), TABLE.primary_key)
    statements = {
        **{f"session {n}": text for n, text in enumerate(getattr(dialect, "session", ()), 1)},
        "create": dialect.create_table(table, wider),
        **{f"begin {n}": text for n, text in enumerate(dialect.begin, 1)},
        "savepoint": dialect.savepoint.format("oni"),
        **_row_statements(dialect, table),
        **{
            f"literal {name}": dialect.any_row(table, f"{literal} IS NOT NULL")
            for name, literal in _literals(dialect).items()
        },
        "rollback to": dialect.rollback_to.format("oni"),
        "release": dialect.release.format("oni"),
        "truncate": dialect.truncate.format(dialect.qualify(table)),
        **dict(zip(("suspend", "restore"), dialect.suspend_foreign_keys or (), strict=False)),
        **_alterations(dialect, table),
        **{f"catalog {name}": query for name, query in vars(dialect.catalog).items()},
    }
    return {name: text.replace(PARAM, "?") for name, text in statements.items() if text}


def _row_statements(dialect, table):
    columns = [dialect.fold(name) for name in TYPES]
    key = (columns[0],)
    by_key = dialect.matching(key)
    conditions = (
        dialect.exactly_equals(dialect.fold(name), dialect.storage(spelling))
        for name, spelling in dialect.column_types(TABLE).items()
        if TABLE.types[name].kind not in LARGE_OBJECTS
    )
    one = dialect.one_of_equals(table, " AND ".join(filter(None, conditions)))
    return {
        "insert": dialect.insert(table, columns),
        "update": dialect.update(table, columns[1:], by_key),
        "any row": dialect.any_row(table, dialect.matching(key, nulls=columns[1:2])),
        "update one of equals": dialect.update(table, columns[1:], one),
        "delete one of equals": dialect.delete(table, one),
        "delete": dialect.delete(table, by_key),
    }


def _literals(dialect):
    return {
        **{name: form.format(**_LITERAL_FIELDS) for name, form in dialect.literals.items()},
        "string": dialect.string_literal("it's \\ é 日本"),
        "long number": dialect.number_literal("-1234567890123456789012.3456789012"),
        "month interval": dialect.interval_literal("-1-06", TABLE.types["months"]),
        "day interval": dialect.interval_literal("-300 02:19:23.50000", TABLE.types["days"]),
    }


def _alterations(dialect, table):
    statements = {}
    for name, (column, spelling) in _ALTERED.items():
        fields = {
            "table": dialect.qualify(table),
            "column": dialect.quote(dialect.fold(column)),
            "type": dialect.column_type(parse_type(spelling)),
            "new_name": dialect.quote(dialect.fold("renamed")),
            **dict.fromkeys(("collation", "null", "clauses"), ""),
        }
        lines = dialect.alterations.get(name, "").format(**fields).splitlines()
        for number, line in enumerate(lines, 1):
            statements[name if number == 1 else f"{name} {number}"] = line
    return statements
