"""How a query on the source names a table, and compares a column with an image's value."""

from collections.abc import Callable
from datetime import date
from struct import pack, unpack
from typing import Any

from oni_producer.model.catalog import CatalogTable
from oni_shared.core.sqltext import identifier, literal
from oni_shared.schema import Table
from oni_shared.types import Family, Kind


def quoted_owner(table: Table | CatalogTable) -> str:
    """An ANSI database would put a bare one in upper case."""
    return '"' + table.owner.replace('"', '""') + '"'


def table_name(table: Table | CatalogTable) -> str:
    return f"{quoted_owner(table)}.{identifier(table.name)}"


def comparison(table: Table, name: str, value: Any, bound: list[Any], operator: str = "=") -> str:
    """Compares a column with an image's value, adding to `bound`. NULL is only matched."""
    column, type_ = f"t.{identifier(name)}", table.types[name]
    if value is None:
        return f"{column} IS NULL"
    # Bound as text, these would be read by the locale. They hold only the decoder's digits.
    if type_.family is Family.DATETIME:
        return f"{column} {operator} DATETIME ({value}) {type_.qualifier.upper()}"
    if type_.family in (Family.INTERVAL, Family.DECIMAL, Family.BOOLEAN):
        return f"{column} {operator} {literal(value, type_)}"
    if type_.kind is Kind.SMALLFLOAT:
        # The server widens the column to compare it, and a SMALLFLOAT's 0.1 is not a FLOAT's.
        (value,) = unpack("f", pack("f", float(value)))
    convert = _BOUND.get(type_.family)
    bound.append(convert(value) if convert else value)
    return f"{column} {operator} ?"


_BOUND: dict[Family, Callable[[Any], Any]] = {
    Family.INTEGER: int,
    Family.FLOAT: float,
    Family.DATE: date.fromisoformat,
}
