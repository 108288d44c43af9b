"""How a query on the source names a table, and compares a column with an image's value."""

from collections.abc import Callable, Sequence
from datetime import date
from struct import pack, unpack
from typing import Any

from oni_producer.model.catalog import CatalogTable
from oni_shared.core.image import AnyRow
from oni_shared.core.sqltext import identifier, literal
from oni_shared.schema import Key, Table
from oni_shared.types import ColumnType, Family, Kind


def quoted_owner(table: Table | CatalogTable) -> str:
    """An ANSI database would put a bare one in upper case."""
    return '"' + table.owner.replace('"', '""') + '"'


def table_name(table: Table | CatalogTable) -> str:
    return f"{quoted_owner(table)}.{identifier(table.name)}"


def comparison(table: Table, name: str, value: Any, bound: list[Any], operator: str = "=") -> str:
    """Compares a column with an image's value, adding to `bound`. NULL is only matched."""
    if value is None:
        return f"t.{identifier(name)} IS NULL"
    return f"t.{identifier(name)} {operator} {_operand(table.types[name], value, bound)}"


def matching_any(table: Table, names: Key, rows: Sequence[AnyRow], bound: list[Any]) -> str:
    """Holds for a row that has these columns as one of these has them."""
    values = [row[names[0]] for row in rows]
    if len(names) == 1 and None not in values:
        operands = (_operand(table.types[names[0]], value, bound) for value in values)
        return f"t.{identifier(names[0])} IN ({', '.join(operands)})"
    return " OR ".join(
        f"({' AND '.join(comparison(table, name, row[name], bound) for name in names)})"
        for row in rows
    )


def _operand(type_: ColumnType, value: Any, bound: list[Any]) -> str:
    # Bound as text, these would be read by the locale. They hold only the decoder's digits.
    if type_.family is Family.DATETIME:
        return f"DATETIME ({value}) {type_.qualifier.upper()}"
    if type_.family in (Family.INTERVAL, Family.DECIMAL, Family.BOOLEAN):
        return literal(value, type_)
    if type_.kind is Kind.SMALLFLOAT:
        # The server widens the column to compare it, and a SMALLFLOAT's 0.1 is not a FLOAT's.
        (value,) = unpack("f", pack("f", float(value)))
    convert = _BOUND.get(type_.family)
    bound.append(convert(value) if convert else value)
    return "?"


_BOUND: dict[Family, Callable[[Any], Any]] = {
    Family.INTEGER: int,
    Family.FLOAT: float,
    Family.DATE: date.fromisoformat,
}
