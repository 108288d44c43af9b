"""A table's definition as a position notes them, and how two such shapes are related."""

from collections.abc import Sequence

import orjson

from oni_producer.model.catalog import CatalogColumn, CatalogTable

Shape = Sequence[CatalogColumn]
Lineage = dict[str, str | None]
"""Each column's name before a change; None for one that was added."""


class AlteredError(Exception):
    """The catalog is no longer the one that was read."""


def shape_text(table: CatalogTable) -> str:
    return table.model_dump_json()


def read_shape(text: str, now: CatalogTable) -> CatalogTable:
    """Version 1 has only the columns, and is taken to have had the rest as it is `now`."""
    fields = orjson.loads(text)
    if isinstance(fields, dict):
        return CatalogTable.model_validate(fields)
    columns = tuple(CatalogColumn(name=n, type=t, nullable=null) for n, t, null in fields)
    return now.model_copy(update={"columns": columns})


def noted_table(text: str | None) -> CatalogTable | None:
    """None also for version 1."""
    return CatalogTable.model_validate_json(text) if text and text.startswith("{") else None


def differs(text: str, now: CatalogTable) -> bool:
    if text == shape_text(now):
        return False
    was = read_shape(text, now)
    return (was.id, was.columns, was.key, was.unique) != (now.id, now.columns, now.key, now.unique)


def by_name(old: Shape, new: Shape) -> Lineage:
    names = {column.name for column in old}
    return {column.name: column.name if column.name in names else None for column in new}


def reuses_a_name(old: Shape, lineage: Lineage) -> bool:
    """Whether a name has passed to another column. Informix never reorders the ones that stay."""
    names = [column.name for column in old]
    places = [names.index(was) for was in lineage.values() if was is not None]
    is_taken = any(name in names and name != was for name, was in lineage.items())
    return is_taken or places != sorted(places)
