"""What a plan is made of."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, NamedTuple

from oni_shared.core.image import AnyRow
from oni_shared.schema import Key
from oni_sinks.planning.rules import TableRules

NetRow = tuple[Any, Any, int]
"""A row as the target has it and as it is to be, either of which may be None, and the place of the
last change that made it so."""


class Verb(Enum):
    INSERT = auto()
    UPDATE = auto()
    DELETE = auto()
    EMPTY = auto()


def verb_of(old: AnyRow | None, new: AnyRow | None) -> Verb:
    if old is None:
        return Verb.EMPTY if new is None else Verb.INSERT
    return Verb.DELETE if new is None else Verb.UPDATE


class Write(NamedTuple):
    verb: Verb
    table: TableRules
    rows: list[NetRow]
    is_ordered: bool = False
    """One row after another. Otherwise none bears on another, and none changes its key."""
    is_tangled: bool = False
    """A foreign key may refuse it whatever the order, and yet hold at the transaction's end."""
    is_guarded: bool = False
    """It must not cascade to a replicated table: the source kept those rows."""
    is_lenient: bool = False
    """The rows may be missing."""
    is_parked: bool = False
    displaces_by: Key = ()
    """For a delete: a unique key, by which the rows in the way of these are found."""


class Park(NamedTuple):
    """Breaks a cycle: the row takes some spare value of a unique key, until its own write."""

    table: TableRules
    row: NetRow
    key: Key
    is_wanted: Callable[[Key, AnyRow], bool]
    """Whether another row is to get such a row's value of a key."""


class Find(NamedTuple):
    """A question to the target. The plan goes on once `found` is filled."""

    table: TableRules
    columns: Key
    """Empty for all that each row has."""
    rows: list[AnyRow]
    is_exact: bool
    """Otherwise the target's collation compares."""
    found: dict[int, Any]
    """By place in `rows`: a token for the target's row that has those values."""


Step = Write | Park | Find
