"""A table's columns as a position notes them, and how two such shapes are related."""

from collections.abc import Sequence

import orjson

from oni_producer.model.catalog import CatalogColumn, CatalogTable

Shape = Sequence[CatalogColumn]
Lineage = dict[str, str | None]
"""Each column's name before a change; None for one that was added."""


class AlteredError(Exception):
    """The catalog is no longer the one that was read."""


def shape_text(table: CatalogTable) -> str:
    return orjson.dumps([(c.name, c.type, c.nullable) for c in table.columns]).decode()


def read_shape(text: str) -> Shape:
    return [CatalogColumn(name=n, type=t, nullable=null) for n, t, null in orjson.loads(text)]


def by_name(old: Shape, new: Shape) -> Lineage:
    names = {column.name for column in old}
    return {column.name: column.name if column.name in names else None for column in new}


def reuses_a_name(old: Shape, lineage: Lineage) -> bool:
    """Whether a name has passed to another column. Informix never reorders the ones that stay."""
    names = [column.name for column in old]
    places = [names.index(was) for was in lineage.values() if was is not None]
    is_taken = any(name in names and name != was for name, was in lineage.items())
    return is_taken or places != sorted(places)
