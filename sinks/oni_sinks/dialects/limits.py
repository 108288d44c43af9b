"""Why a target would refuse a table, an index or a name. Each text says what to do."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from oni_shared.errors import OniError
from oni_shared.schema import Table
from oni_sinks.dialects import mysql_widths as widths
from oni_sinks.dialects.base import Dialect, TableName
from oni_sinks.dialects.mysql import Mysql

_MOST_COLUMNS = {"postgres": 1600, "mysql": 1017, "mariadb": 1017, "sqlite": 2000}
_MOST_COLUMNS |= {"mssql": 1024, "oracle": 1000, "db2": 1012, "ingres": 1024}
_INNODB_COLUMNS = ("db_row_id", "db_trx_id", "db_roll_ptr", "fts_doc_id")
_POSTGRES_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")
_LONGEST_FILE_NAME = 250
# In a file's name, most of these take three bytes, and all other signs five.
_SHORT_IN_FILE_NAMES = re.compile("[\xc0-\u05ff\u1e00-\u1fff]")
_RENAME_COLUMN = "Rename it with a transform in source.tables"
_NARROW = (
    "Give some of its columns narrower types in sink.types, such as VARCHAR(10) COLLATE latin1_bin "
    "for text, or leave some out in source.tables"
)


def ignores_case(dialect: Dialect) -> bool:
    """Of a table's name."""
    return dialect.ignores_name_case or dialect.name == "mssql"


def table_faults(
    dialect: Dialect, name: TableName, table: Table, types: Mapping[str, str]
) -> Iterator[str]:
    """`types` are the target's, by column."""
    if fault := table_name_fault(dialect, name):
        yield f"{fault}. Rename it in sink.tables.rename"
    is_blind = ignores_case(dialect) or isinstance(dialect, Mysql)
    fold = str.lower if is_blind else dialect.fold
    uses = Counter(map(fold, table.types))
    for column in table.types:
        if fault := _column_name_fault(dialect, column):
            yield f"{fault}. {_RENAME_COLUMN}"
        elif uses.pop(fold(column), 0) > 1:
            yield f"{dialect.name} takes {column!r} for another column's name. {_RENAME_COLUMN}"
    if len(types) > (most := _MOST_COLUMNS.get(dialect.name, len(types))):
        yield f"{dialect.name} takes only {most} columns. Leave some out in source.tables"
    for key in filter(None, dict.fromkeys((table.primary_key, table.key))):
        if fault := index_fault(dialect, [types[column] for column in key]):
            yield f"its key ({', '.join(key)}) {fault}"
    if isinstance(dialect, Mysql):
        in_page = widths.page_bytes(table, types, dialect.off_page, dialect.longest_kept)
        for size, most in (
            (widths.row_bytes(table, types), widths.LONGEST_ROW),
            (in_page, widths.LONGEST_IN_PAGE),
        ):
            if size > most:
                yield f"its row takes {size} bytes, and {dialect.name} allows {most}. {_NARROW}"


def index_fault(dialect: Dialect, types: Sequence[str]) -> str | None:
    is_innodb = isinstance(dialect, Mysql)
    for type_ in types:
        if dialect.storage(type_).is_large or (is_innodb and widths.is_large(type_)):
            return "holds a large object. Narrow it in sink.types"
    if is_innodb and widths.key_bytes(types) > widths.LONGEST_KEY:
        return (
            f"is too long for {dialect.name}, which indexes {widths.LONGEST_KEY // 4} characters. "
            "Give its text columns shorter types in sink.types"
        )
    return None


def table_name_fault(dialect: Dialect, name: TableName) -> str | None:
    """Or of a view or a sequence."""
    own = name.name
    if dialect.name == "sqlite" and own.lower().startswith("sqlite_"):
        return f"sqlite keeps the name {own!r} for itself"
    if isinstance(dialect, Mysql):
        sizes = (3 if _SHORT_IN_FILE_NAMES.match(c) else 5 for c in re.sub(r"(?a)\w", "", own))
        if len(own) + sum(size - 1 for size in sizes) > _LONGEST_FILE_NAME or "#mysql50#" in own:
            return f"{dialect.name} cannot name a file after {own!r}"
    return name_fault(dialect, own)


def name_fault(dialect: Dialect, name: str) -> str | None:
    try:
        dialect.quote(name)
    except OniError as error:
        return str(error).rpartition(". ")[0]
    if isinstance(dialect, Mysql) and (name[-1].isspace() or max(name) > "\uffff"):
        return f"{dialect.name} cannot hold the name {name!r}"
    return None


def _column_name_fault(dialect: Dialect, name: str) -> str | None:
    is_reserved = dialect.name == "postgres" and name in _POSTGRES_COLUMNS
    if is_reserved or (isinstance(dialect, Mysql) and name.lower() in _INNODB_COLUMNS):
        return f"{dialect.name} keeps the column name {name!r} for itself"
    return name_fault(dialect, dialect.fold(name))
