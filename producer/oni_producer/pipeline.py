"""The path of a change: a source, a list of stages, then the outputs."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from threading import Event as Flag

from oni_producer.load.overlap import flagging_loaded
from oni_producer.model.events import Batch, Event, Transaction, reached_by
from oni_producer.model.gathering import batched, gathered
from oni_producer.model.position import CatalogNotes, Position
from oni_producer.model.roles import (
    Output,
    OutputInterruptedError,
    Salvage,
    Source,
    SourceOver,
    Stage,
    Step,
)
from oni_producer.outputs.archives.output import ArchiveOutput
from oni_producer.outputs.archives.settings import archive_folders, uses_kafka
from oni_producer.outputs.buffer.output import BufferedOutput, kafka_output
from oni_producer.outputs.fanout import FanOut
from oni_producer.outputs.kafka.commands import TopicCommands
from oni_producer.sources.opening import open_raw_source
from oni_producer.stages.large_objects import LargeObjects
from oni_producer.stages.transforms import Transforms
from oni_producer.watching.channels import TRACE, showing
from oni_producer.watching.stats import Stats
from oni_producer.watching.supervisor import Supervisor
from oni_shared.config import Config
from oni_shared.control_notes import Stop
from oni_shared.errors import DataError, OniError, TableError
from oni_shared.informix.errors import LockedError, TransientError
from oni_shared.kafka.control import ControlTopic
from oni_shared.log import Throttle
from oni_shared.schema import Table
from oni_shared.spill import Spill

log = logging.getLogger(__name__)

# Also the time that a newer producer, which has just fenced this one, gets to make itself known.
_RETRY_SECONDS = 1.0


class StagedSource(SourceOver):
    """A source as the outputs see it: after the stages."""

    def __init__(self, source: Source, config: Config, large_objects: LargeObjects | None) -> None:
        super().__init__(source)
        self._large_objects = large_objects
        self._transforms = Transforms(config.source.tables)
        if large_objects is None:
            self._transforms.check(source.tables)
        self._spill = Spill(config.source.spill_dir)
        self._stages: list[Stage] = [
            flagging_loaded,
            *([large_objects.stage] if large_objects else []),
            # After all that adds a value, and before all that shows one.
            self._transforms.stage,
            showing,
        ]

    @property
    def tables(self) -> Sequence[Table]:
        return tuple(self._transforms.of(table).table for table in self.inner.tables)

    def first_position(self, start_lsn: int) -> Position:
        self._check_live_transforms(None)
        return self.inner.first_position(start_lsn)

    def read(self, position: Position) -> Generator[Batch, None, None]:
        """After one table's trouble, it reads on from the last event that it gave."""
        self._check_live_transforms(position.notes)
        while True:
            try:
                with closing(self.inner.read(position)) as batches:
                    for staged in chain.from_iterable(map(self._staged, batches)):
                        position = reached_by(staged) or position
                        yield staged
                return
            except TableError as error:
                is_exported = position.load is not None and position.load.from_export
                if position.is_in_transaction or is_exported or not self.inner.suspend(error):
                    raise

    def unfinished(self) -> dict[int, Callable[[], Batch]]:
        def staged(read: Callable[[], Batch]) -> Batch:
            return list(chain.from_iterable(self._staged(read())))

        return {txid: partial(staged, read) for txid, read in self.inner.unfinished().items()}

    def close(self) -> None:
        if self._large_objects:
            self._large_objects.close()
        self.inner.close()

    def _check_live_transforms(self, notes: CatalogNotes | None) -> None:
        """An entry whose table has since been dropped or renamed is no misspelling."""
        if self._large_objects:
            database = self._large_objects.database
            names = notes.former_names - {t.full_name for t in database.tables} if notes else ()
            gone = [Table(owner, name, ()) for owner, _, name in (n.partition(".") for n in names)]
            self._transforms.check(database.tables, excused=[*database.unfit, *gone])

    def _staged(self, batch: Batch) -> Iterable[Batch]:
        """Steps may swell it into several."""
        steps = [step for stage in self._stages if (step := stage(batch))]
        return batched(self._through(steps, event) for event in batch) if steps else [batch]

    def _through(self, steps: list[Step], event: Event) -> Event:
        if not isinstance(event, Transaction):
            return event
        changes = iter(event.changes)
        for step in steps:
            changes = map(partial(step, event), changes)
        return replace(event, changes=gathered(changes, self._spill))


def open_source(
    config: Config,
    record_to: Path | None = None,
    supervisor: Supervisor | None = None,
    salvage: Salvage = Salvage.NOTHING,
) -> StagedSource:
    source, database = open_raw_source(config, record_to, supervisor or Supervisor(), salvage)
    with ExitStack() as on_failure:
        on_failure.callback(source.close)
        staged = StagedSource(source, config, LargeObjects(database) if database else None)
        on_failure.pop_all()
    return staged


def produce(
    config: Config,
    stop: Flag,
    move_to: int | None = None,
    record_to: Path | None = None,
    supervisor: Supervisor | None = None,
) -> None:
    """Run until the source ends or `stop` is set. `move_to` overrides the checkpoint's LSN."""
    kafka = config.kafka if uses_kafka(config) else None
    salvage = Salvage.NOTHING
    if archive_folders(config):
        salvage = Salvage.AND_STOP if kafka else Salvage.AND_GO_ON
    supervisor = supervisor or Supervisor()
    opening = partial(open_source, config, record_to, supervisor, salvage)
    with (
        supervisor.running(),
        _commanded(config, supervisor) if kafka else nullcontext(),
        closing(_once_unlocked(opening, stop, supervisor)) as source,
        ExitStack() as outputs,
    ):
        outputs.callback(TRACE.log, "close()")
        archives = None
        if salvage is not Salvage.NOTHING:
            archives = outputs.enter_context(closing(ArchiveOutput(config, source, move_to)))
        output: Output | None = archives
        if kafka is not None:
            output = kafka_output(config, source, stop, move_to)
            outputs.callback(output.close)
            if isinstance(output, BufferedOutput):
                supervisor.buffer_status = output.status
            output = output if archives is None else FanOut(archives, output)
        assert output is not None
        run(source, output, stop, supervisor.stats)
        log.info("%s", output.summary())


@contextmanager
def _commanded(config: Config, supervisor: Supervisor) -> Iterator[None]:
    with closing(ControlTopic(config.kafka).start()) as topic:
        supervisor.commands = TopicCommands(topic)
        supervisor.sink_stops = partial(topic.under, Stop, Stop.PREFIX)
        yield


def _once_unlocked(
    opening: Callable[[], StagedSource], stop: Flag, supervisor: Supervisor
) -> StagedSource:
    """A long job, such as an index build, keeps its rows of the catalog locked."""
    while True:
        try:
            return opening()
        except LockedError as error:
            if stop.is_set():
                raise
            log.warning("%s. Capture will start when the catalog can be read.", error)
            supervisor.source_lost()


def run(source: Source, output: Output, stop: Flag, stats: Stats | None = None) -> None:
    """Starts over from the output's checkpoint whenever a retry can help."""
    stats, warning = stats or Stats(), Throttle()
    while not stop.is_set():
        try:
            return _carry(source, output, stop, stats)
        except (OutputInterruptedError, TransientError) as error:
            stats.failed("source" if isinstance(error, TransientError) else "output")
            if warning.lets_pass():
                log.warning("%s. Capture will resume from the checkpoint.", error)
        stop.wait(_RETRY_SECONDS)
    return None


def _carry(source: Source, output: Output, stop: Flag, stats: Stats) -> None:
    TRACE.log("open()")
    position = output.open()
    stats.recovered("output")
    stats.set_position(position, None)
    with closing(source.read(position)) as batches:
        try:
            for batch in batches:
                with stats.counting(batch):
                    output.write(batch)
                if stop.is_set():
                    break
            for txid, read in source.unfinished().items():
                try:
                    output.write(read())
                except DataError as error:
                    # It may yet roll back.
                    log.warning("Open transaction %d gets no archive. %s", txid, error)
        except (OniError, OSError):
            # The transactions before the bad one are sound.
            output.flush()
            raise
    TRACE.log("flush()")
    output.flush()
