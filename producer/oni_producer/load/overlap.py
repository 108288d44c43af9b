"""The stage that flags the changes which a load's rows hold, where a sink cannot converge."""

from oni_producer.model.events import Batch, Transaction
from oni_producer.model.roles import Step
from oni_shared.changes import Change
from oni_shared.record import IN_LOAD


def flagging_loaded(batch: Batch) -> Step | None:
    overlaps = any(isinstance(e, Transaction) and e.load and e.is_logged for e in batch)
    return _flagged if overlaps else None


def _flagged(transaction: Transaction, change: Change) -> Change:
    load, name = transaction.before.load, change.table.full_name
    if not (transaction.load and transaction.is_logged and load):
        return change
    is_held = name in load.stale
    if not change.table.key:
        is_held = transaction.commit_lsn <= load.cuts.get(name, 0) or name in load.tables
    return change._replace(detail={IN_LOAD: True}) if is_held else change
