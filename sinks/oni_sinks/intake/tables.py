"""Finds or creates each source table's replica."""

import logging
from collections.abc import Callable, Iterable
from time import monotonic

import orjson

from oni_shared.errors import OniError
from oni_shared.schema import Table
from oni_sinks.dialects.base import TableName
from oni_sinks.dialects.layout import ForeignKeys
from oni_sinks.drivers import catalog
from oni_sinks.drivers.base import Fault, Target, TargetError
from oni_sinks.intake.fit import Fit
from oni_sinks.naming import Naming
from oni_sinks.planning.rules import TableRules
from oni_sinks.reading.merge import Entry
from oni_sinks.state.fillers import Fillers
from oni_sinks.state.registry import Registry
from oni_sinks.state.table_states import TableStates
from oni_sinks.writing.refusals import EntryError
from oni_sinks.writing.replica import Replica
from oni_sinks.writing.statements import SpellingReplica

log = logging.getLogger(__name__)

# A DBA's change to a target table is noticed within this time.
_LAYOUT_SECONDS = 300
_NEW_TABLES_AT_ONCE = 50


class Tables:
    """Lives no longer than a connection's run of commits: a rollback undoes what it remembers."""

    def __init__(self, target: Target, group: str) -> None:
        """Call within a transaction, which may create the sink's own tables."""
        self.group = group
        self.registry = Registry(target, group)
        self.fillers = Fillers(target, group)
        self.states = TableStates(target, group)
        self.registry.ledger.ensure()
        self.fillers.ledger.ensure()
        self.naming = Naming(target.config.sink, target.dialect, self.registry.ledger.name.schema)
        self.rebound = 0
        """How often a table has had its replica replaced."""
        self._fit = Fit(target, self.naming)
        self._target = target
        self._bound: dict[tuple[str, str], tuple[str, Replica, int]] = {}
        self._foreign_keys: ForeignKeys | None = None
        self._created = 0
        self._described = monotonic()

    @property
    def foreign_keys(self) -> ForeignKeys:
        self._foreign_keys = self._foreign_keys or catalog.foreign_keys(self._target)
        return self._foreign_keys

    def replica(self, entry: Entry) -> Replica:
        name, schema = (entry.owner, entry.table), entry.schema
        known = self._bound.get(name)
        if known is not None and schema in (None, known[0]) and known[2] == entry.partition:
            return known[1]
        try:
            source = Table.from_json(*name, orjson.loads(schema or ""))
        except (ValueError, KeyError, TypeError):
            raise OniError(
                f"Cannot read the columns of {'.'.join(name)} from {entry}. "
                "If a later release of oni wrote it, upgrade this one."
            ) from None
        replica = self._bind(source, entry)
        self.rebound += known is not None
        self._bound[name] = (schema or "", replica, entry.partition)
        return replica

    def meet(self, entries: Iterable[Entry], release_locks: Callable[[], None]) -> list[Entry]:
        """Binds the tables that are new to this process. Returns the first record of each."""
        firsts = []
        for entry in entries:
            if (entry.owner, entry.table) not in self._bound:
                firsts.append(entry)
                self.replica(entry)
                if self._created >= _NEW_TABLES_AT_ONCE:
                    self._created = 0
                    release_locks()
        return firsts

    def forget(self, owner: str, table: str) -> None:
        """The target's table has been altered."""
        self._bound.pop((owner, table), None)
        self.forget_foreign_keys()

    def forget_foreign_keys(self) -> None:
        self._foreign_keys = None

    def has_met(self, entry: Entry) -> bool:
        """Whether this table is known to be on this partition, or is of no interest."""
        name = entry.owner, entry.table
        known = self._bound.get(name)
        return known[2] == entry.partition if known else not self.naming.is_wanted(*name)

    def is_registered(self, owner: str, table: str) -> bool:
        return self.registry.row(self.naming.target_name(owner, table)) is not None

    def has_any(self) -> bool:
        return self.registry.ledger.count() > 0

    def report_unmatched(self) -> None:
        """Warns of settings that name none of the group's tables. Call within a transaction."""
        names = (row["source_table"].partition(".") for row in self.registry.ledger.select())
        self._fit.report_unmatched([(owner, table) for owner, _, table in names])

    def save(self) -> None:
        """Call just before a commit, once every change is written."""
        self.registry.save()
        self.states.save()
        if monotonic() - self._described > _LAYOUT_SECONDS:
            self._described = monotonic()
            self._bound.clear()
            self.forget_foreign_keys()

    def confirm(self, tables: Iterable[TableRules]) -> None:
        """A refusal may only show that the DBA has added a key since the table was described."""
        foreign_keys = catalog.foreign_keys(self._target)
        for table in tables:
            now = catalog.describe(self._target, table.name, foreign_keys)
            if now is not None and now.outline != table.layout.outline:
                raise TargetError(Fault.TRANSIENT, f"{table.name} has been altered")

    def _create(self, name: TableName, source: Table, entry: Entry) -> None:
        """The server is the judge of its limits, which may have been raised."""
        try:
            statement = catalog.as_demanded(self._target, self.naming.create_table(source), source)
            catalog.create(self._target, name, statement)
        except OniError as error:
            is_passing = isinstance(error, TargetError) and error.fault is not Fault.CONFIGURATION
            if is_passing or not (faults := self.naming.faults(source)):
                raise
            raise EntryError(entry, f"Cannot create {name}. {' '.join(faults)}") from None

    def _bind(self, source: Table, entry: Entry) -> Replica:
        target, database = self._target, entry.header.database
        name = self.naming.target_name(source.owner, source.name)
        self.fillers.check(name, database)
        self.registry.register(name, source.full_name, entry)
        layout = catalog.describe(target, name, self.foreign_keys)
        is_new = layout is None
        if is_new and target.config.sink.create_tables:
            self._create(name, source, entry)
            log.info("Creating %s for %s.", name, source.full_name)
            self._created += 1
            layout = catalog.describe(target, name, self.foreign_keys)
        if layout is None:
            raise EntryError(
                entry,
                f"The target has no table {name} for {source.full_name}. "
                "Create it, or set sink.create_tables: true.",
            )
        self.fillers.claim(name, database, is_new)
        kind = SpellingReplica if target.config.sink.apply == "statements" else Replica
        try:
            if not is_new:
                catalog.check_policies(target, name)
            usable = self._fit.usable(source, layout)
            replica = kind(target.dialect, source, usable, self.fillers.has)
        except TargetError:
            raise
        except OniError as error:
            raise EntryError(entry, str(error)) from None
        self._fit.report(replica)
        return replica
