"""The stage that flags the changes which a load's rows hold, where a sink cannot converge."""

from collections.abc import Callable

from oni_producer.model.events import Change, Transaction
from oni_shared.record import IN_LOAD


def flagging_loaded(transaction: Transaction) -> Callable[[Change], Change] | None:
    load = transaction.before.load
    if not (transaction.load and transaction.is_logged and load):
        return None

    def flagged(change: Change) -> Change:
        name = change.table.full_name
        is_held = not change.table.key and (
            transaction.commit_lsn <= load.cuts.get(name, 0) or name in load.tables
        )
        return change._replace(detail={IN_LOAD: True}) if is_held else change

    return flagged
