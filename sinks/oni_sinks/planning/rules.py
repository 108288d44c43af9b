"""What a plan must know of a source table and of its table on the target."""

import unicodedata
from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import Any, NamedTuple

from oni_shared.core.image import AnyRow
from oni_shared.errors import OniError
from oni_shared.schema import Key, Table
from oni_sinks.dialects.base import Dialect, TableName
from oni_sinks.dialects.layout import Action, ForeignKey, Layout, TargetColumn


class Link(NamedTuple):
    """A foreign key, with this table's side of it in the source's names."""

    key: ForeignKey
    columns: Key

    def value(self, row: AnyRow | None) -> tuple[Any, ...] | None:
        """Alike on both sides, whose types may differ. None if the row refers to nothing."""
        values = [row.get(name) for name in self.columns] if row else [None]
        return None if None in values else (self.key.parent, self.key.referenced, *map(str, values))


class TableRules:
    def __init__(
        self,
        dialect: Dialect,
        source: Table,
        layout: Layout,
        is_replicated: Callable[[TableName], bool] = lambda name: False,
    ) -> None:
        self.source = source
        self.layout = layout
        self.name = layout.name
        self.is_replicated = is_replicated
        self.columns = {name: self._find(dialect.fold(name), name) for name in source.types}
        self.key = source.key
        self.key_of: Callable[[AnyRow], Any] = itemgetter(*self.key) if self.key else lambda row: ()
        self.generated = {name for name, column in self.columns.items() if column.is_computed}
        """The target computes these, and takes no value for them."""
        self.width = sum(not column.is_computed for column in layout.columns) + len(self.generated)
        """An image of this many columns leaves nothing of the target's row unsaid."""
        self.late_columns = list(source.large_objects)
        """The producer reads these after the commit, by the row's key."""
        self.identities = {name for name, column in self.columns.items() if column.is_identity}
        self.folding = {name for name, column in self.columns.items() if column.storage.folds}
        self._nulls_are_distinct = dialect.nulls_are_distinct

        self._source_names = {column.name.lower(): name for name, column in self.columns.items()}
        unique = list(filter(None, map(self._in_source_names, layout.unique_keys)))
        self.key_is_enforced = any(set(key) <= set(self.key) for key in unique)
        self.other_keys = [key for key in unique if set(key) != set(self.key)]
        self.unique_keys = [*filter(None, [self.key]), *self.other_keys]
        self.references = self._links((key, key.columns) for key in layout.references)
        self.referrers = self._links((key, key.referenced) for key in layout.referrers)

    @property
    def is_anonymous(self) -> bool:
        """Nothing on the target could tell a row from a copy that took its place."""
        own_actions = (k.acts and not self.is_replicated(k.child) for k in self.layout.referrers)
        return len(self.columns) == self.width and not (
            self.layout.has_triggers or any(own_actions)
        )

    def is_source_key(self, key: Key) -> bool:
        return any(set(own) <= set(key) for own in self.source.keys)

    def is_referenced(self, key: Key) -> bool:
        return any(not set(link.columns).isdisjoint(key) for link in self.referrers)

    def claim(self, key: Key, row: AnyRow | None) -> tuple[Any, ...] | None:
        """The row's values in a unique key. None if they are unknown, or keep no row out."""
        if row is None or not all(name in row for name in key):
            return None
        values = tuple(row[name] for name in key)
        return None if None in values and self._nulls_are_distinct and key != self.key else values

    def loosely(self, key: Key, values: tuple[Any, ...]) -> tuple[Any, ...]:
        """Alike for values that the target's collation may take for equal."""
        if self.folding.isdisjoint(key):
            return values
        return tuple(_folded(value) if isinstance(value, str) else value for value in values)

    def released(self, old: AnyRow | None, new: AnyRow | None) -> list[ForeignKey]:
        """The foreign keys whose value the row may give up."""
        if old is None or new is None:
            return list(self.layout.referrers) if old else []
        return [
            link.key
            for link in self.referrers
            if any(n in new and (n not in old or old[n] != new[n]) for n in link.columns)
        ]

    def respells(self, old: AnyRow | None, new: AnyRow | None) -> bool:
        """Whether a value that cascades changes to one that the collation may take for equal."""
        for link in self.referrers if self.folding and old and new else ():
            was, now = link.value(old), link.value(new)
            if link.key.on_update is not Action.CASCADE or not (was and now) or was == now:
                continue
            if self.loosely(link.columns, was) == self.loosely(link.columns, now):
                return True
        return False

    def _find(self, folded: str, name: str) -> TargetColumn:
        columns = self.layout.columns
        found = [c for c in columns if c.name == folded] or [
            c for c in columns if c.name.lower() == name.lower()
        ]
        if len(found) != 1:
            raise OniError(
                f"{self.name} on the target has no column for {self.source.full_name}.{name} "
                f"({self.source.types[name]}). Add it and start the sink again."
            )
        return found[0]

    def _in_source_names(self, columns: Key) -> Key:
        """Empty if the source does not fill all of them."""
        names = tuple(self._source_names.get(column.lower(), "") for column in columns)
        return names if all(names) else ()

    def _links(self, sides: Iterable[tuple[ForeignKey, Key]]) -> list[Link]:
        return [Link(key, own) for key, side in sides if (own := self._in_source_names(side))]


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(c for c in letters if not unicodedata.combining(c)).rstrip()
