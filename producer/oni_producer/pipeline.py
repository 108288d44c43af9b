"""Carries a source's transactions to an output, and starts over from its checkpoint if need be."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from threading import Event

from oni_producer.cdc.incomplete import Salvage
from oni_producer.daemon.observed import ObservedOutput
from oni_producer.model.events import Completeness, Progress, Transaction
from oni_producer.model.source import OutputInterruptedError, Source
from oni_producer.outputs.archives.output import ArchiveOutput
from oni_producer.outputs.archives.settings import archive_folders, uses_kafka
from oni_producer.outputs.base import Output
from oni_producer.outputs.buffer.output import BufferedOutput, kafka_output
from oni_producer.outputs.fanout import FanOut
from oni_producer.sources import open_source
from oni_producer.watching.supervisor import Supervisor
from oni_shared.config import Config
from oni_shared.errors import OniError
from oni_shared.informix.errors import ConnectionLostError
from oni_shared.log import Throttle

log = logging.getLogger(__name__)

# Also the time that a newer producer, which has just fenced this one, gets to make itself known.
_RETRY_SECONDS = 1.0
_WARNING_SECONDS = 30.0


def produce(
    config: Config,
    stop: Event,
    move_to: int | None = None,
    record_to: Path | None = None,
    supervisor: Supervisor | None = None,
) -> None:
    """Run until the source ends or `stop` is set. `move_to` overrides the checkpoint's LSN."""
    kafka = config.kafka if uses_kafka(config) else None
    salvage = Salvage(passes_gaps=kafka is None) if archive_folders(config) else None
    supervisor = supervisor or Supervisor()
    with (
        supervisor.running(),
        closing(open_source(config, record_to, supervisor, salvage)) as source,
        ExitStack() as outputs,
    ):
        archives = None
        if salvage is not None:
            archives = outputs.enter_context(closing(ArchiveOutput(config, source, move_to)))
        output: Output | None = archives
        if kafka is not None:
            output = kafka_output(config, source, stop, move_to)
            outputs.callback(output.close)
            supervisor.buffer = output if isinstance(output, BufferedOutput) else None
            output = output if archives is None else FanOut(archives, output)
        assert output is not None
        run(source, ObservedOutput(output, supervisor.stats), stop, salvage)
        log.info("%s", output.summary())


def run(source: Source, output: Output, stop: Event, salvage: Salvage | None = None) -> None:
    """`salvage` is the source's own, if the output takes incomplete transactions."""
    warning = Throttle(_WARNING_SECONDS)
    while not stop.is_set():
        try:
            return _carry(source, output, stop, salvage)
        # A source loses a connection here when it is asked for a value that CDC does not carry.
        except (OutputInterruptedError, ConnectionLostError) as error:
            if warning.lets_pass():
                log.warning("%s. Capture will resume from the checkpoint.", error)
        stop.wait(_RETRY_SECONDS)
    return None


def _carry(source: Source, output: Output, stop: Event, salvage: Salvage | None) -> None:
    with closing(source.read(output.open())) as events:
        try:
            for event in events:
                output.write(event)
                if stop.is_set():
                    break
            if salvage is not None:
                _write_unfinished(events, output, salvage)
        except (OniError, OSError):
            # The transactions before the bad one are sound.
            output.flush()
            raise
    output.flush()


def _write_unfinished(
    events: Iterator[Transaction | Progress], output: Output, salvage: Salvage
) -> None:
    salvage.is_stopping = True
    for event in events:
        if not isinstance(event, Transaction) or event.status is Completeness.COMPLETE:
            return
        output.write(event)
