"""One run of `oni-sink TARGET replay`, from its arguments to its last line."""

import logging
from contextlib import closing
from pathlib import Path

from oni_shared.errors import OniError
from oni_shared.sql.ddl import Schema
from oni_sinks.drivers.base import Target, TargetError
from oni_sinks.replay.archive import Encodings
from oni_sinks.replay.folder import ReplayFolder
from oni_sinks.replay.replayer import Replayer

log = logging.getLogger(__name__)


def replay_folder(
    target: Target,
    group: str,
    path: Path,
    reading: Encodings,
    schema: Schema,
    takes_late: bool = False,
    accepts_gaps: bool = False,
) -> str:
    """Returns what was done, in words."""
    if target.config.sink.on_error != "stop":
        log.warning("sink.on_error does not apply to a replay, which stops at the first error.")
    with closing(ReplayFolder(path, reading)) as folder, closing(target):
        folder.scan()
        try:
            target.connect()
            replayer = Replayer(target, group, folder, schema, takes_late)
            replayer.run(accepts_gaps)
        except TargetError as error:
            raise OniError(
                f"{target.name}: {error}. Put that right and run the replay again: it resumes."
            ) from None
    return (
        f"Applied {replayer.changes} change(s) in {replayer.applied} transaction(s). "
        f"{replayer.known} were applied before, and {folder.incomplete} incomplete file(s) "
        "left out."
    )
