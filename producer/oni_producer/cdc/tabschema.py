"""Reads a TABSCHEMA record, and holds it against its own counts and against the catalog."""

import re
from dataclasses import replace
from struct import Struct

from oni_producer.model.catalog import CatalogTable
from oni_shared.core.framing import StreamError
from oni_shared.core.rows import value_reader
from oni_shared.core.sqltext import identifier
from oni_shared.informix.coltypes import SMART_OBJECTS
from oni_shared.schema import Column, Table
from oni_shared.types import LARGE_OBJECTS, ColumnType, Kind, parse_type

_COUNTS = Struct(">24xIII")


def read_tabschema(record: bytes, listed: CatalogTable, selected: Table) -> tuple[Column, ...]:
    """The columns that the table's rows hold, in the order in which they hold them."""
    try:
        columns = _columns(record[_COUNTS.size :].rstrip(b"\0").decode(), listed)
        _check_counts(columns, record)
        _check_names(columns, selected)
    except ValueError as error:
        cause = "its text is not UTF-8" if isinstance(error, UnicodeError) else error
        raise StreamError(f"the TABSCHEMA of {listed.full_name} does not fit: {cause}") from None
    return columns


def _columns(text: str, listed: CatalogTable) -> tuple[Column, ...]:
    # It is not known whether a name that needs quotes has them, or keeps its case without.
    spellings = str.lower, str, identifier
    known = {spell(column.name): column for spell in spellings for column in listed.columns}
    names = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    entry = re.compile(rf"\s*({names}|\S+) ((?:[^,(]|\([^)]*\))+)(?:,|$)")
    columns, start = [], 0
    while start < len(text):
        match = entry.match(text, start)
        if match is None:
            raise ValueError("its text is not a list of columns")
        name, spelling = match.groups()
        column = known.get(name) or known.get(name.lower())
        if column is None:
            raise ValueError(f"the catalog has no column {name!r}")
        type_ = parse_type(column.type)
        # Nor is it known how a BLOB or CLOB is spelled. The counts still check its width.
        stated = type_ if column.type in SMART_OBJECTS else parse_type(spelling)
        if stated != type_ and not _is_ansi_decimal(stated, type_):
            raise ValueError(f"column {name} is {stated} there, but {column.type} in the catalog")
        columns.append(Column(column.name, type_))
        start = match.end()
    return tuple(columns)


def _is_ansi_decimal(stated: ColumnType, listed: ColumnType) -> bool:
    """In an ANSI database DECIMAL(p) means DECIMAL(p,0). The counts still check its width."""
    return (
        stated.kind is Kind.DECIMAL and stated.scale is None and replace(stated, scale=0) == listed
    )


def _check_counts(columns: tuple[Column, ...], record: bytes) -> None:
    widths = [width for column in columns if (width := value_reader(column.type).width)]
    computed = sum(widths), len(widths), len(columns) - len(widths)
    stated = _COUNTS.unpack_from(record)
    if computed != stated:
        wording = "{} fixed bytes in {} fixed columns, and {} variable columns".format
        raise ValueError(f"it states {wording(*stated)}, but its types make {wording(*computed)}")


def _check_names(columns: tuple[Column, ...], selected: Table) -> None:
    names = {column.name for column in columns}
    if len(names) != len(columns):
        raise ValueError("it names a column twice")
    for name, type_ in selected.types.items():
        if name not in names and type_.kind not in LARGE_OBJECTS:
            raise ValueError(f"it lacks the catalog's column {name!r}")
