"""Reads a target table's definition, and creates a table that is missing."""

from collections import defaultdict
from dataclasses import dataclass

from oni_shared.schema import Key
from oni_sinks.dialects.base import PARAM, TableName
from oni_sinks.dialects.storage import Storage
from oni_sinks.drivers.base import Fault, Target, TargetError, Values


@dataclass(frozen=True, slots=True)
class TargetColumn:
    name: str
    spelling: str
    storage: Storage
    is_identity: bool
    is_computed: bool


@dataclass(frozen=True)
class Layout:
    name: TableName
    columns: tuple[TargetColumn, ...]
    unique_keys: tuple[Key, ...]
    parents: frozenset[TableName]
    has_children: bool
    has_triggers: bool

    @property
    def has_foreign_keys(self) -> bool:
        return self.has_children or bool(self.parents)


def default_schema(target: Target) -> str:
    schema = target.query(target.dialect.catalog.default_schema)[0][0]
    if schema is None:
        raise TargetError(Fault.CONFIGURATION, "this user has no default schema to hold tables")
    return str(schema).rstrip()


def _ask(target: Target, query: str, name: TableName) -> list[Values]:
    return target.query(query.replace("?", PARAM), name)


def _columns(target: Target, name: TableName) -> list[Values]:
    query = target.dialect.catalog.cannot_roll_back
    if query and (engines := _ask(target, query, name)):
        raise TargetError(
            Fault.CONFIGURATION,
            f"{name} is stored in {engines[0][0]}, which cannot roll back, so a crash could "
            "repeat or lose changes. Move it to an engine with transactions, such as InnoDB",
        )
    return _ask(target, target.dialect.catalog.columns, name)


def exists(target: Target, name: TableName) -> bool:
    return bool(_columns(target, name))


def describe(target: Target, name: TableName) -> Layout | None:
    dialect, queries = target.dialect, target.dialect.catalog
    columns = tuple(
        TargetColumn(column, type_, dialect.storage(type_), bool(identity), bool(computed))
        for column, listed, identity, computed in _columns(target, name)
        for type_ in [dialect.listed_type(listed)]
    )
    if not columns:
        return None
    indexes = defaultdict(list)
    for index, column in _ask(target, queries.unique_keys, name):
        indexes[index].append(column)
    return Layout(
        name,
        columns,
        unique_keys=tuple(dict.fromkeys(tuple(sorted(key)) for key in indexes.values())),
        parents=frozenset(TableName(*row) for row in _ask(target, queries.parents, name)),
        has_children=bool(_ask(target, queries.children, name)),
        has_triggers=bool(_ask(target, queries.triggers, name)),
    )


def create(target: Target, name: TableName, statement: str) -> None:
    """Leaves the open transaction open. Losing a race to another sink is a transient fault."""
    try:
        if target.dialect.transactional_ddl:
            target.execute(statement)
        else:
            with target.aside() as other:
                other.execute(statement)
    except TargetError as error:
        if error.fault in (Fault.OFFLINE, Fault.TRANSIENT):
            raise
        target.rollback()
        if exists(target, name):
            raise TargetError(Fault.TRANSIENT, f"another process created {name}") from None
        raise TargetError(Fault.CONFIGURATION, f"cannot create {name}: {error}") from None
