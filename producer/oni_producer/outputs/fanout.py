"""Feeds the archives and Kafka from one source. Each keeps its own checkpoint."""

from dataclasses import replace

from oni_producer.model.events import Completeness, Progress, Transaction
from oni_producer.model.position import Position
from oni_producer.model.source import OutputInterruptedError
from oni_producer.outputs.archives.output import ArchiveOutput
from oni_producer.outputs.base import Output


class FanOut:
    def __init__(self, archives: ArchiveOutput, kafka: Output) -> None:
        self._archives = archives
        self._kafka = kafka
        self._published = Position(0, 0)
        self._is_in_transaction = False

    def open(self) -> Position:
        self._published = published = self._kafka.open()
        self._is_in_transaction = published.is_in_transaction
        archived = self._archives.open(published)
        oldest = archived if archived.commit_lsn < published.commit_lsn else published
        return replace(
            oldest,
            restart_lsn=min(archived.restart_lsn, published.restart_lsn),
            load=published.load,
            is_in_transaction=published.is_in_transaction,
        )

    def write(self, event: Transaction | Progress) -> None:
        self._archives.write(event)
        published = self._published
        if isinstance(event, Progress):
            is_behind = event.position.commit_lsn < published.commit_lsn
            source_time = None if is_behind else event.source_time
            position = event.position.not_behind(published)
            self._kafka.write(Progress(position, source_time, event.idle))
        elif not event.is_logged:
            # No LSN would tell Kafka that it has this one, if the archives made it come again.
            self._archives.flush()
            if self._is_in_transaction:
                raise OutputInterruptedError("The archives are catching up with Kafka")
            self._publish(event)
        elif event.status is Completeness.COMPLETE and event.commit_lsn > published.commit_lsn:
            self._is_in_transaction = False
            self._publish(event)

    def flush(self) -> None:
        self._archives.flush()
        self._kafka.flush()

    def summary(self) -> str:
        return f"{self._kafka.summary()} {self._archives.summary()}"

    def close(self) -> None:
        self._archives.close()
        self._kafka.close()

    def _publish(self, transaction: Transaction) -> None:
        before = transaction.before.not_behind(self._published)
        after = transaction.after.not_behind(self._published)
        self._kafka.write(replace(transaction, before=before, after=after))
