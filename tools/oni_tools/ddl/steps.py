"""One thing that a loaded target still lacks, and how it gets it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from oni_sinks.rewrite.terms import InexactError
from oni_tools.ddl.phases import Phase


class Action(NamedTuple):
    """It can be run twice, where the engine allows."""

    statements: Sequence[str] = ()
    lacking: str = ""
    """A condition that holds on the target until they have run."""


class Step(NamedTuple):
    phase: Phase
    kind: str
    name: str
    action: Action = Action()
    omission: str = ""
    """Why it is left to the DBA."""
    difference: str = ""
    needed_by: Phase | None = None
    """A later phase that would fail without it."""
    original: str = ""
    """As the source has it."""

    @property
    def remark(self) -> str:
        return f"{self.name}: no {self.kind}: {self.omission}."

    def belongs_to(self, phase: Phase | None) -> bool:
        return phase in (None, self.phase, self.needed_by)

    def taken(self, make: Callable[[], Action]) -> "Step":
        try:
            return self._replace(action=make())
        except InexactError as error:
            return self._replace(omission=str(error))
