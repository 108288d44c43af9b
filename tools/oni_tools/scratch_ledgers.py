"""Removes what a scratch group has left on a target."""

from collections.abc import Iterable

from oni_sinks.dead_letters import store as letters
from oni_sinks.dialects.base import TableName
from oni_sinks.drivers import catalog
from oni_sinks.drivers.base import Target
from oni_sinks.schema_changes import history
from oni_sinks.state import checkpoint, fillers, registry, table_states
from oni_sinks.state.ledger import Ledger

FIRST_LEDGERS = (checkpoint.TABLE, registry.TABLE, fillers.TABLE, table_states.TABLE)
"""Those that a first load makes."""
LEDGERS = (*FIRST_LEDGERS, letters.TABLE, letters.PIECES, history.TABLE)


class ScratchLedgers:
    def __init__(self, target: Target) -> None:
        """Notes which of the sink's own tables are there beforehand."""
        self._found = {ledger.name for ledger in _ledgers(target)}

    def remove(self, target: Target, group: str, tables: Iterable[TableName]) -> None:
        for table in tables:
            if catalog.exists(target, table):
                _drop(target, table)
        ledgers = _ledgers(target)
        for ledger in ledgers:
            with target.transaction():
                ledger.delete([{"group_id": group}])
        made = [ledger.name for ledger in ledgers if ledger.name not in self._found]
        # A row in any of them is that of a sink that has started since, and needs them all.
        if not any(target.query(target.dialect.any_row(table)) for table in made):
            for table in made:
                _drop(target, table)


def _ledgers(target: Target) -> list[Ledger]:
    return list(filter(Ledger.exists, (Ledger(target, table, None) for table in LEDGERS)))


def _drop(target: Target, name: TableName) -> None:
    target.rollback()
    purge = " PURGE" if target.dialect.name == "oracle" else ""
    target.execute(f"DROP TABLE {target.dialect.qualify(name)}{purge}")
    target.commit()
