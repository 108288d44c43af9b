"""Where a column or a key that is carried will not behave just as it did."""

from collections.abc import Iterator

from oni_shared.schema import Column
from oni_shared.types import SERIALS, Family, Kind
from oni_sinks.dialects.base import Dialect
from oni_sinks.dialects.values import risks
from oni_tools.ddl.placement import Placed

NO_KEY = (
    "It has no key: a change finds its row by every column, and a load or a verify reads it whole. "
    "Name unique columns with `key` in source.tables, if it has any."
)
ONE_NULL = "Informix lets one row hold NULL in a unique key, and the target lets any number."
_PADDED = "CHAR arrives without its padding, and trailing blanks count when it is compared."
_PADDED_KEY = "CHAR arrives without its padding."
_SERIAL = "An insert of 0 stores 0, and not the next number. Leave the column out of the INSERT."
_SERIAL_BEHIND = "An insert of a higher number does not move the counter."
_FLOATING = "DECIMAL(p) no longer rounds to p digits."
_EMPTY = "Empty text is NULL there. Set sink.empty_string."
_NATIONAL = "It sorts by the target's collation, and not by the source's locale."
_AS_TEXT = "The target has no such type, and keeps its text."
_IGNORE_BLANKS = ("db2", "mssql")


def column_differences(dialect: Dialect, placed: Placed, column: Column) -> Iterator[str]:
    """Raises MisfitError if its type on the target holds none of its values."""
    type_, spelling = column.type, placed.types[column.name]
    storage = dialect.storage(spelling)
    if type_.kind in (Kind.CHAR, Kind.NCHAR) and dialect.name != "informix":
        is_padded = column.name in placed.padded or dialect.name in _IGNORE_BLANKS
        yield _PADDED_KEY if is_padded else _PADDED
    elif type_.family is Family.TEXT and not (dialect.holds_empty_text or storage.is_large):
        yield _EMPTY
    if type_.kind in (Kind.NCHAR, Kind.NVARCHAR):
        yield _NATIONAL
    if type_.kind in SERIALS:
        if dialect.name not in ("mysql", "mariadb"):
            yield from (_SERIAL, _SERIAL_BEHIND)
    elif storage.family is Family.TEXT and type_.family is not Family.TEXT:
        yield _AS_TEXT
    elif type_.family is Family.DECIMAL and type_.scale is None and dialect.name != "informix":
        yield _FLOATING
    for effect in risks(type_, storage):
        yield f"The sink stops at a value that {spelling} cannot hold: it {effect}."
