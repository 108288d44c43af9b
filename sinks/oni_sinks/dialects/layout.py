"""A target table's definition, as far as it bears on writing rows."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from oni_shared.schema import Key
from oni_sinks.dialects.base import TableName
from oni_sinks.dialects.storage import Storage


@dataclass(frozen=True, slots=True)
class TargetColumn:
    name: str
    spelling: str
    storage: Storage
    is_identity: bool
    is_computed: bool


class Action(StrEnum):
    """What the target does to a row whose parent goes, or changes its key."""

    CASCADE = "CASCADE"
    SET_NULL = "SET NULL"
    SET_DEFAULT = "SET DEFAULT"


class ForeignKey(NamedTuple):
    child: TableName
    columns: Key
    parent: TableName
    referenced: Key
    on_delete: Action | None
    on_update: Action | None

    def action(self, is_delete: bool) -> Action | None:
        return self.on_delete if is_delete else self.on_update

    @property
    def acts(self) -> bool:
        return bool(self.on_delete or self.on_update)


class ForeignKeys:
    """All that the sink's user can see."""

    def __init__(self, keys: Iterable[ForeignKey], ignores_case: bool) -> None:
        self._ignores_case = ignores_case
        self._by_child: dict[str, list[ForeignKey]] = defaultdict(list)
        self._by_parent: dict[str, list[ForeignKey]] = defaultdict(list)
        for key in keys:
            self._by_child[self.spelled(key.child)].append(key)
            self._by_parent[self.spelled(key.parent)].append(key)

    def spelled(self, name: TableName | str) -> str:
        """Alike for all names of one table."""
        return str(name).lower() if self._ignores_case else str(name)

    def of(self, child: TableName | str) -> tuple[ForeignKey, ...]:
        return tuple(self._by_child.get(self.spelled(child), ()))

    def to(self, parent: TableName | str) -> tuple[ForeignKey, ...]:
        return tuple(self._by_parent.get(self.spelled(parent), ()))


@dataclass(frozen=True)
class Layout:
    name: TableName
    columns: tuple[TargetColumn, ...]
    unique_keys: tuple[Key, ...] = ()
    references: tuple[ForeignKey, ...] = ()
    """This table's own foreign keys."""
    referrers: tuple[ForeignKey, ...] = ()
    """The foreign keys that refer to it."""
    has_triggers: bool = False
    deferrable_keys: tuple[Key, ...] = ()

    @property
    def has_foreign_keys(self) -> bool:
        return bool(self.references or self.referrers)

    @property
    def outline(self) -> set[object]:
        """Alike for two readings of one definition."""
        columns = ((column.name, column.spelling) for column in self.columns)
        return {*columns, *self.unique_keys, *self.references, *self.referrers}
