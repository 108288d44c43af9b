"""Applies `source.tables` to a catalog: which tables, which of their columns, and which key."""

import logging
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from itertools import filterfalse

from oni_producer.model.catalog import BEACON, SCRATCH, CatalogColumn, CatalogTable, Named
from oni_shared.config.source import TableConfig
from oni_shared.errors import ConfigError, Faults, gathering
from oni_shared.informix.coltypes import COMPOSITES, DOCUMENTS, SMART_OBJECTS
from oni_shared.schema import Column, Key, Table
from oni_shared.types import LARGE_OBJECTS, parse_type

log = logging.getLogger(__name__)

_ALIKE = 0.75

# What recover_unsupported_via_log delivers, and the type as which it travels.
_RECOVERABLE = dict.fromkeys(("text", *DOCUMENTS, *COMPOSITES), "text") | {"byte": "byte"}


def select_tables(
    catalog: Sequence[CatalogTable],
    entries: Sequence[TableConfig],
    live: bool = False,
    in_files: bool = False,
    faults: Faults | None = None,
) -> dict[int, Table]:
    """The selected tables by id. Every entry that matches a table applies to it, in any order.

    A replay has the same tables as the `live` run that recorded it, but no large object's value.
    Values `in_files` are not read by key, so large objects need neither a key nor a setting.
    """
    selected = {}
    with gathering(faults) as found:
        for table in check_entries(catalog, entries, found, live):
            with found.noting():
                selected[table.id] = _table(
                    table, entries_for(table, entries), live, in_files, found
                )
    return selected


def check_entries(
    catalog: Sequence[CatalogTable],
    entries: Sequence[TableConfig],
    faults: Faults,
    live: bool = True,
) -> list[CatalogTable]:
    """Notes what is wrong with the entries as such. Returns the tables that they select."""
    for entry in entries:
        _check_entry(entries, entry, catalog, faults)
    if not (wanted := [table for table in catalog if is_selected(table, entries, live)]):
        faults.add(
            ConfigError(
                f"source.tables selects none of the source's {len(catalog)} tables. "
                "Correct its patterns, or remove it to capture every table."
            )
        )
    return wanted


def select_table(
    listed: CatalogTable,
    entries: Sequence[TableConfig],
    in_files: bool = False,
    faults: Faults | None = None,
) -> Table:
    with gathering(faults) as found:
        return _table(listed, entries_for(listed, entries), True, in_files, found)


def entries_for(table: Named, entries: Sequence[TableConfig]) -> list[TableConfig]:
    return [entry for entry in entries if table_matches(entry.name, table)]


def is_selected(table: Named, entries: Sequence[TableConfig], live: bool = True) -> bool:
    verdicts = [(entry.name, table_matches(entry.name, table)) for entry in entries]
    is_own = table.name == BEACON or (
        live and table.name.startswith(SCRATCH) and not any(m and SCRATCH in p for p, m in verdicts)
    )
    return not is_own and _wanted(verdicts)


def passes_filters(column: str, entries: Sequence[TableConfig]) -> bool:
    """`entries` are those that match the column's table."""
    return all(_wanted((p, _matches(p, column)) for p in entry.columns) for entry in entries)


def find_column(names: Collection[str], name: str) -> str | None:
    """The column's own spelling. Case counts only between columns that differ in nothing else."""
    return name if name in names else next((n for n in names if n.lower() == name.lower()), None)


def _matches(pattern: str, name: str) -> bool:
    pattern, name = pattern.removeprefix("!").lower(), name.lower()
    return pattern == name or fnmatchcase(name, pattern)


def table_matches(pattern: str, table: Named) -> bool:
    # Without a dot, a pattern such as *info* must not match the owner.
    return _matches(pattern, table.name) or ("." in pattern and _matches(pattern, table.full_name))


def _wanted(verdicts: Iterable[tuple[str, bool]]) -> bool:
    """Given whether each pattern matches: an exclude wins, and excludes alone admit the rest."""
    includes = []
    for pattern, matched in verdicts:
        if not pattern.startswith("!"):
            includes.append(matched)
        elif matched:
            return False
    return any(includes) or not includes


def _check_entry(
    entries: Sequence[TableConfig],
    entry: TableConfig,
    catalog: Sequence[CatalogTable],
    faults: Faults,
) -> None:
    tables = [table for table in catalog if table_matches(entry.name, table)]
    if not tables:
        hides = entry.name.startswith("!") or entry.columns
        shown = [t for t in catalog if is_selected(t, entries)] if hides else []
        names = [t.full_name if "." in entry.name else t.name for t in shown]
        with faults.noting():
            _report_idle(entry.name, "table", names)
        return
    for pattern in entry.columns:
        names = [column.name for table in tables for column in table.columns]
        if not any(_matches(pattern, name) for name in names):
            kept = [name for name in names if passes_filters(name, [entry])]
            with faults.noting():
                _report_idle(pattern, f"column of {entry.name!r}", kept * pattern.startswith("!"))


def _report_idle(pattern: str, kind: str, shown: list[str]) -> None:
    """What it names may be yet to come. But a slip of the pen would leak one of `shown`."""
    problem = f"source.tables: {pattern!r} matches no {kind}"
    written = pattern.removeprefix("!").lower()
    if written.endswith("*"):
        written = written.rstrip("*")
        shown = [name[: len(written)] for name in shown]
    if meant := get_close_matches(written, [name.lower() for name in shown], 1, _ALIKE):
        raise ConfigError(f"{problem}. If {meant[0]!r} is meant, correct it. If not, remove it.")
    log.warning("%s.", problem)


def _table(
    listed: CatalogTable, entries: list[TableConfig], live: bool, in_files: bool, faults: Faults
) -> Table:
    """After a fault that is noted, the table serves only to find more."""
    if not listed.logged:
        faults.add(
            ConfigError(
                f"{listed.full_name} is a RAW table, whose changes are not logged. Run ALTER TABLE "
                f'{listed.name} TYPE (STANDARD), or add "!{listed.full_name}" to source.tables.'
            )
        )
    filtered = [column for column in listed.columns if passes_filters(column.name, entries)]
    # What a server's stream would skip is skipped in files too, or it would go stale.
    is_streamed, in_files = not in_files, in_files and not _skips(entries)
    columns: tuple[Column, ...] = ()
    for column in filtered:
        with faults.noting():
            columns += tuple(filter(None, [_column(listed, column, entries, in_files)]))
    with faults.noting():
        columns = _reachable(listed, columns, entries) if is_streamed else columns
    names = {column.name for column in columns if in_files or not _is_fetched(column)}
    if not names:
        raise ConfigError(
            f"source.tables leaves {listed.full_name} with no column that CDC delivers. "
            f'Correct its `columns`, or exclude the table with "!{listed.name}".'
        )

    def whole(key: Key) -> Key:
        if names.issuperset(key):
            return key
        log.warning(
            "%s: the key (%s) loses a column to source.tables, and will not be used to find rows.",
            listed.full_name,
            ", ".join(key),
        )
        return ()

    table = Table(
        listed.owner,
        listed.name,
        columns,
        primary_key=whole(listed.key or ()),
        unique=tuple(filter(None, map(whole, listed.unique))),
        configured_key=whole(_configured_key(listed, entries)),
    )
    return table if in_files else _settle_fetched(table, entries, live)


def _column(
    table: CatalogTable, column: CatalogColumn, entries: list[TableConfig], in_files: bool
) -> Column | None:
    """None for a column that cannot be captured and may be skipped."""
    recovers = any(entry.recover_unsupported_via_log for entry in entries)
    recovers |= in_files and column.type_name in ("text", "byte", *COMPOSITES)
    is_recoverable = column.type_name in _RECOVERABLE
    # A value that is read by key is absent if its row has gone, so a target must allow NULL.
    if column.type_name in SMART_OBJECTS or (recovers and is_recoverable):
        return Column(column.name, parse_type(_RECOVERABLE.get(column.type_name, column.type)))
    if not is_recoverable:
        with suppress(ValueError):
            return Column(column.name, parse_type(column.type), column.nullable)
    where = f"Table {table.full_name}, column {column.name}"
    if _skips(entries):
        log.warning("%s: skipped, because its type, %s, cannot be captured.", where, column.type)
        return None
    recover = " To read it from the table instead, set recover_unsupported_via_log."
    raise ConfigError(
        f"{where}: its type, {column.type}, cannot be captured. Leave it out with "
        f'`columns: ["!{column.name}"]` in the table\'s entry of source.tables, or set '
        f"skip_unsupported_columns there.{recover if is_recoverable else ''}"
    )


def _skips(entries: list[TableConfig]) -> bool:
    return any(entry.skip_unsupported_columns for entry in entries)


def _is_fetched(column: Column) -> bool:
    return column.type.kind in LARGE_OBJECTS


def _reachable(
    listed: CatalogTable, columns: tuple[Column, ...], entries: list[TableConfig]
) -> tuple[Column, ...]:
    """What CDC would not deliver must not arrive as NULL."""
    lost = [c.name for c in columns if c.name in listed.after_collection and not _is_fetched(c)]
    cause = f"Table {listed.full_name}: CDC delivers no column after a SET, MULTISET or LIST"
    if lost and not _skips(entries):
        excludes = ", ".join(f'"!{name}"' for name in lost)
        raise ConfigError(
            f"{cause}. Move the collection to the end of the table. To go without those columns, "
            f"add {excludes} to its `columns` in source.tables, or set skip_unsupported_columns."
        )
    if lost:
        log.warning("%s, so these are skipped: %s.", cause, ", ".join(lost))
    return tuple(column for column in columns if column.name not in lost)


def _settle_fetched(table: Table, entries: list[TableConfig], live: bool) -> Table:
    """Columns that are read by key need a key, and a server to read from."""
    fetched = [column.name for column in table.columns if _is_fetched(column)]
    if not fetched:
        return table
    where = f"Table {table.full_name}, column{'s' * (len(fetched) > 1)} {', '.join(fetched)}"
    recovers = any(entry.recover_unsupported_via_log for entry in entries)
    if not table.key:
        if _skips(entries) and not recovers:
            log.warning("%s: skipped, because the table has no key to read them by.", where)
            return replace(table, columns=tuple(filterfalse(_is_fetched, table.columns)))
        excludes = ", ".join(f'"!{name}"' for name in fetched)
        raise ConfigError(
            f"{where}: large objects and recover_unsupported_via_log read a value by its row's "
            "key, and the table has no key. Name unique columns with `key` in the table's entry "
            f"of source.tables, or set `columns: [{excludes}]` there."
        )
    if not live:
        log.warning("%s: a capture folder lacks the values, so targets keep what they have.", where)
    else:
        log.info(
            "%s: read from the table by key, so a value is the one at read time, which can be "
            "later than its change.%s",
            where,
            " The raw log is not read, and security.decrypt_keystore is not needed." * recovers,
        )
    return table


def _configured_key(table: CatalogTable, entries: list[TableConfig]) -> Key:
    keys = {tuple(_key_column(table, name) for name in entry.key) for entry in entries if entry.key}
    if len(keys) > 1:
        raise ConfigError(f"source.tables gives {table.full_name} two different keys. Keep one.")
    return tuple(dict.fromkeys(keys.pop())) if keys else ()


def _key_column(table: CatalogTable, name: str) -> str:
    names = [column.name for column in table.columns]
    if (found := find_column(names, name)) is None:
        raise ConfigError(
            f"source.tables: {table.full_name} has no column {name!r} for its key. "
            f"Choose from {', '.join(names)}."
        )
    return found
