"""The columns that a check or a query can name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from oni_sinks.rewrite.terms import InexactError, Term


class Relation(NamedTuple):
    """A table or a view on the target."""

    sql: str
    columns: Mapping[str, Term | str]
    """By their names in the source. Text says why one cannot be used."""

    def column(self, name: str) -> Term:
        if isinstance(found := self.columns[name], str):
            raise InexactError(f"the column {name} {found}")
        return found


@dataclass
class Scope:
    """Of one SELECT."""

    relations: dict[str, Relation] = field(default_factory=dict)
    """By alias. A check's table has the empty one."""
    is_grouped: bool = False
    """A column now stands for a group of rows."""

    def holder(self, alias: str | None, name: str) -> str | None:
        found = [
            own
            for own, relation in self.relations.items()
            if name in relation.columns and (alias in (None, own) or not own)
        ]
        if len(found) > 1:
            raise InexactError(f"several tables have a column {name}")
        return found[0] if found else None
