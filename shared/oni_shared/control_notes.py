"""What the control topic holds. Each class has the beginning of its keys."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar

from oni_shared.record import EVERY_GROUP
from oni_shared.table_state import TableState


class Verb(StrEnum):
    RELEASE = "release"
    ACQUIRE = "acquire"
    LOAD = "snapshot"


@dataclass(frozen=True)
class Command:
    """For the producer, under an id. It answers under the same key."""

    PREFIX: ClassVar = "command:"
    verb: Verb
    table: str
    group: str = EVERY_GROUP
    expires: float | None = None
    """Unix seconds, after which its sender no longer waits, and it must not begin."""
    is_answered: bool = False
    refusal: str = ""


@dataclass(frozen=True)
class Reload:
    """Under a group's name, or `*`: a load was asked for when the topic stood at this mark."""

    PREFIX: ClassVar = "reload:"
    stream: str
    mark: int


@dataclass(frozen=True)
class Resume:
    """For a group's sinks, under an id."""

    PREFIX: ClassVar = "resume:"
    group: str
    tables: tuple[str, ...]


@dataclass(frozen=True)
class TableReport:
    state: TableState = TableState.STREAMING
    cause: str = ""
    rows_loaded: int | None = None
    dead_letters: int = 0
    loaded_mark: int = 0
    """Where its last load began."""
    failed_mark: int = 0
    """Where it was refused."""
    resume_id: str = ""
    """The last attempt to resume it that has ended."""


@dataclass(frozen=True)
class GroupReport:
    """Under a group's name: its tables by their source names, as its target has them."""

    PREFIX: ClassVar = "group:"
    tables: dict[str, TableReport] = field(default_factory=dict)
    lacks_changes_to: int = 0
    """A table that was not loaded after this mark waits for a load."""


@dataclass(frozen=True)
class Stop:
    """Under a group's name: why one of its sinks last stopped with an error."""

    PREFIX: ClassVar = "stop:"
    time: int
    kind: str
    """A word or two, with nothing of the data."""
    reason: str
    is_over: bool = False
    """A sink has got further since."""
