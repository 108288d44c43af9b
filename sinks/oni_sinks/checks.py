"""The start-up checks. A problem that waiting may cure is returned; any other is raised."""

import logging
from contextlib import closing

from oni_shared.errors import OniError
from oni_sinks.drivers.base import Fault, Target, TargetError
from oni_sinks.reading.probe import Probe, topic_problem

log = logging.getLogger(__name__)


def stopping_error(target: Target, error: TargetError) -> OniError:
    return OniError(
        f"{target.name}: {error}. Put that right, on the server or in target.{target.name}, "
        "and start the sink again."
    )


def connection_problem(target: Target) -> str | None:
    try:
        target.connect()
    except TargetError as error:
        if error.fault is Fault.CONFIGURATION:
            raise stopping_error(target, error) from None
        return f"Cannot reach {target.name}: {error}. Start it, or check target.{target.name}."
    return None


def check_all(target: Target, group: str) -> None:
    """For `--check`, which may come before the producer's first run."""
    with closing(target), closing(Probe(target.config.kafka, group)) as probe:
        if problem := connection_problem(target) or topic_problem(probe, may_be_missing=True):
            raise OniError(problem)
    log.info("%s and Kafka are ready for group %s.", target.name, group)
