"""Feeds the archives and Kafka from one source. Each keeps its own checkpoint."""

from dataclasses import replace

from oni_producer.model.events import Batch, Completeness, Event, Flush, Progress
from oni_producer.model.position import Position
from oni_producer.model.roles import Output, OutputInterruptedError
from oni_producer.outputs.archives.output import ArchiveOutput


class FanOut:
    def __init__(self, archives: ArchiveOutput, kafka: Output) -> None:
        self._archives = archives
        self._kafka = kafka
        self._published = Position(0, 0)

    def open(self) -> Position:
        self._published = published = self._kafka.open()
        archived = self._archives.open(published)
        oldest = archived if archived.commit_lsn < published.commit_lsn else published
        return replace(
            oldest,
            restart_lsn=min(archived.restart_lsn, published.restart_lsn),
            load=published.load,
            is_in_transaction=published.is_in_transaction,
        )

    def write(self, batch: Batch) -> None:
        for event in batch:
            self._archives.write([event])
            if due := self._for_kafka(event):
                self._kafka.write([due])

    def flush(self) -> None:
        self._archives.flush()
        self._kafka.flush()

    def summary(self) -> str:
        return f"{self._kafka.summary()} {self._archives.summary()}"

    def close(self) -> None:
        self._archives.close()
        self._kafka.close()

    def _for_kafka(self, event: Event) -> Event | None:
        """None for what it has already, or does not take."""
        published = self._published
        if isinstance(event, Flush):
            return event
        if isinstance(event, Progress):
            is_behind = event.position.commit_lsn < published.commit_lsn
            source_time = None if is_behind else event.source_time
            return Progress(event.position.not_behind(published), source_time)
        if not event.is_logged:
            # No LSN would tell Kafka that it has this one, if the archives made it come again.
            self._archives.flush()
            if published.is_in_transaction:
                raise OutputInterruptedError("The archives are catching up with Kafka")
        elif event.status is not Completeness.COMPLETE or event.commit_lsn <= published.commit_lsn:
            return None
        elif published.is_in_transaction:
            self._published = published = replace(published, is_in_transaction=False)
        before, after = event.before.not_behind(published), event.after.not_behind(published)
        return replace(event, before=before, after=after)
