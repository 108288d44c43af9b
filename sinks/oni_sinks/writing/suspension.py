"""Suspends the target's foreign keys in this session, for one step at a time."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property

from oni_sinks.dialects.base import TableName
from oni_sinks.dialects.layout import Layout
from oni_sinks.drivers.base import Fault, Target, TargetError
from oni_sinks.writing.lifting import can_lift, lifted

log = logging.getLogger(__name__)


class Suspension:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._dialect = target.dialect
        self._silenced: set[TableName] = set()
        self._is_possible: dict[TableName, bool] = {}

    def is_possible(self, layout: Layout) -> bool:
        """Ask within a transaction."""
        if layout.name not in self._is_possible:
            self._is_possible[layout.name] = self._is_granted or can_lift(self._target, layout.name)
        return self._is_possible[layout.name]

    @cached_property
    def _is_granted(self) -> bool:
        target, dialect = self._target, self._dialect
        if dialect.suspend_foreign_keys is None or not dialect.suspend_needs:
            return dialect.suspend_foreign_keys is not None
        target.execute(dialect.savepoint.format("oni_trial"))
        try:
            target.execute(dialect.suspend_foreign_keys[0])
        except TargetError as error:
            if error.fault is not Fault.CONFIGURATION:
                raise
            is_possible = False
        else:
            is_possible = True
        target.execute(dialect.rollback_to.format("oni_trial"))
        target.execute(dialect.release.format("oni_trial"))
        return is_possible

    def is_harmless(self, layout: Layout) -> bool:
        """Where it is free it is always used: the user may not see every foreign key."""
        if not self._dialect.suspension_silences_triggers:
            return self._is_granted
        silences = layout.has_triggers or layout.deferrable_keys
        return layout.has_foreign_keys and not silences and self._is_granted

    @property
    def lack(self) -> str:
        """Why it is not possible, and what to do."""
        if self._dialect.suspend_foreign_keys is None:
            return f"{self._dialect.name} cannot do that for one session"
        return f"that takes {self._dialect.suspend_needs}"

    def of(self, layout: Layout) -> AbstractContextManager[None]:
        return self._in_session(layout) if self._is_granted else lifted(self._target, layout.name)

    @contextmanager
    def _in_session(self, layout: Layout) -> Iterator[None]:
        assert self._dialect.suspend_foreign_keys is not None
        suspend, restore = self._dialect.suspend_foreign_keys
        silences = layout.has_triggers and self._dialect.suspension_silences_triggers
        if silences and layout.name not in self._silenced:
            self._silenced.add(layout.name)
            log.warning(
                "Some rows of %s need its foreign keys suspended, which silences its triggers for "
                "those rows unless they are ENABLE ALWAYS.",
                layout.name,
            )
        self._target.execute(suspend)
        try:
            yield
        except TargetError:
            # Where this fails too, the rollback restores them.
            with suppress(TargetError):
                self._target.execute(restore)
            raise
        self._target.execute(restore)
