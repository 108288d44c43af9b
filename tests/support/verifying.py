"""Runs `oni verify` in this process, on rows given by hand and a target that a capture filled."""

from contextlib import closing

from oni_producer.model.events import Transaction
from oni_producer.sources.capture import CaptureSource
from oni_shared.config import Config
from oni_tools.verify.comparison import Options
from oni_tools.verify.run import verify
from tests.support.records import events_in


class CapturedRows:
    """Stands where an export would: the rows that a capture has inserted."""

    is_export = True

    def __init__(self, config):
        self._rows = {}
        with closing(CaptureSource(config.source.replay, config.source)) as source:
            self.tables = source.tables
            for event in events_in(source.read(source.first_position(0))):
                for change in event.changes if isinstance(event, Transaction) else ():
                    self._rows.setdefault(change.table.name, []).append(change.after)

    def fingerprint(self, name):
        return 0

    def scan(self, table):
        return iter(self._rows.get(table.name, ()))


def reports(config, name, source, **options):
    found = verify(config, name, source, Options(**options))
    return {report.table.partition(".")[2]: report for report in found}


def verified(direct, brokers=None, **options):
    """Without brokers there is no topic to consult, and no repair."""
    direct.capture.save()
    targets = {direct.target.name: direct.target.settings}
    if brokers:
        targets["kafka"] = {"brokers": brokers, "topic": "t"}
    if brokers and "oni_checkpoint" in direct.target.table_names():
        # The rows stand for an export's, which no stream has followed.
        direct.target.query("DELETE FROM oni_checkpoint")
    config = Config(source=direct.source, sink=direct.sink | {"group": "group"}, target=targets)
    return reports(config, direct.target.name, CapturedRows(config), **options)


def counts(report):
    return {state: count for state, count in report.counts.items() if count}
