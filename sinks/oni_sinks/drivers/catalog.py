"""Reads a target table's definition, and creates a table that is missing."""

from collections import defaultdict
from contextlib import nullcontext
from dataclasses import replace

from oni_shared.core.cells import Values
from oni_shared.errors import OniError
from oni_shared.schema import Key, Table
from oni_sinks.dialects.base import PARAM, TableName
from oni_sinks.dialects.layout import Action, ForeignKey, ForeignKeys, Layout, TargetColumn
from oni_sinks.drivers.base import Fault, Target, TargetError

_ACTIONS = {action.value: action for action in Action}


def default_schema(target: Target) -> str:
    schema = target.query(target.dialect.catalog.default_schema)[0][0]
    if schema is None:
        raise TargetError(Fault.CONFIGURATION, "this user has no default schema to hold tables")
    return str(schema).rstrip()


def _ask(target: Target, query: str, name: TableName) -> list[Values]:
    return target.query(query.replace("?", PARAM), name)


def _columns(target: Target, name: TableName) -> list[Values]:
    queries = target.dialect.catalog
    if queries.unsafe_storage and (kinds := _ask(target, queries.unsafe_storage, name)):
        raise TargetError(
            Fault.CONFIGURATION,
            f"{name} is {str(kinds[0][0]).rstrip()}, so a crash could lose or repeat its changes "
            f"while the checkpoint stays. {target.dialect.safe_storage}",
        )
    return _ask(target, queries.columns, name)


def exists(target: Target, name: TableName) -> bool:
    return bool(_columns(target, name))


def foreign_keys(target: Target) -> ForeignKeys:
    pairs = defaultdict(list)
    for *constraint, referenced, column in target.query(target.dialect.catalog.foreign_keys):
        pairs[*constraint].append((referenced, column))
    keys = []
    for (_, *names, on_delete, on_update), found in pairs.items():
        referenced, columns = zip(*sorted(found), strict=True)
        child, parent = TableName(*names[:2]), TableName(*names[2:])
        actions = (_ACTIONS.get(str(rule).rstrip()) for rule in (on_delete, on_update))
        keys.append(ForeignKey(child, columns, parent, referenced, *actions))
    return ForeignKeys(keys, target.dialect.ignores_name_case)


def describe(target: Target, name: TableName, keys: ForeignKeys | None = None) -> Layout | None:
    """Without `keys`, the layout shows no foreign keys."""
    dialect, queries = target.dialect, target.dialect.catalog
    columns = tuple(
        TargetColumn(column, type_, dialect.storage(type_), bool(identity), bool(computed))
        for column, listed, identity, computed in _columns(target, name)
        for type_ in [dialect.listed_type(listed)]
    )
    if not columns:
        return None
    layout = Layout(
        name,
        columns,
        unique_keys=_keys(target, queries.unique_keys, name),
        references=keys.of(name) if keys else (),
        referrers=keys.to(name) if keys else (),
        has_triggers=bool(_ask(target, queries.triggers, name)),
    )
    query = queries.deferrable_keys if layout.has_foreign_keys else ""
    return replace(layout, deferrable_keys=_keys(target, query, name)) if query else layout


def named_keys(target: Target, name: TableName, query: str = "") -> dict[str, list[str]]:
    """The columns of each unique index."""
    indexes = defaultdict(list)
    for index, column in _ask(target, query or target.dialect.catalog.unique_keys, name):
        indexes[str(index)].append(column)
    return indexes


def _keys(target: Target, query: str, name: TableName) -> tuple[Key, ...]:
    indexes = named_keys(target, name, query)
    return tuple(dict.fromkeys(tuple(sorted(key)) for key in indexes.values()))


def create(target: Target, name: TableName, statement: str) -> None:
    """Leaves the open transaction open. Losing a race to another sink is a transient fault."""
    try:
        with nullcontext(target) if target.dialect.transactional_ddl else target.aside() as ddl:
            ddl.execute(statement)
    except TargetError as error:
        if error.fault in (Fault.OFFLINE, Fault.TRANSIENT):
            raise
        target.rollback()
        if exists(target, name):
            raise TargetError(Fault.TRANSIENT, f"another process created {name}") from None
        raise TargetError(Fault.CONFIGURATION, f"cannot create {name}: {error}") from None


def as_demanded(target: Target, create_table: str, table: Table) -> str:
    """The statement, with a hidden primary key if the server takes no table without one."""
    query = "" if table.primary_key else target.dialect.demands_key
    is_demanded = query and int(target.query(query)[0][0])
    return target.dialect.with_own_key(create_table) if is_demanded else create_table


def check_policies(target: Target, name: TableName) -> None:
    """A load could not empty the table of rows that it does not see."""
    query = target.dialect.catalog.hiding_policy
    for (remedy,) in _ask(target, query, name) if query else ():
        raise OniError(f"Row-level security may hide rows of {name} from the sink. Run: {remedy}.")
