"""Turns a capture into an archive folder, in this process."""

import json
import re
from threading import Event

from oni_producer.pipeline import produce
from oni_shared.config import Config

MODES = {"file": "sql", "json": "json", "csv": "csv"}


def archive_settings(
    capture, folder, modes=tuple(MODES), source=None, csv=None, has_state_file=True
):
    """All formats go to `folder`, and the state file beside it."""
    target = {"mode": list(modes), **{mode: {"directory": str(folder)} for mode in MODES}}
    target["csv"] |= csv or {}
    return {
        "source": {"replay": str(capture.save()), **(source or {})},
        "target": target,
        "logging": {"state_file": f"{folder}.state"} if has_state_file else {},
    }


def write_archives(capture, folder, modes=tuple(MODES), move_to=None, **sections):
    """Archives what is new in the capture, and returns the folder."""
    produce(Config(**archive_settings(capture, folder, modes, **sections)), Event(), move_to)
    return folder


def archived(folder):
    """Each JSON archive's status and the first number of each statement, in order of name."""
    documents = (json.loads(path.read_bytes()) for path in sorted(folder.glob("*.json")))
    return [
        (each["status"], [int(re.search(r"\d+", record["sql"])[0]) for record in each["records"]])
        for each in (document["transaction"] for document in documents)
    ]


def complete(*ids):
    """What `archived` gives for transactions of one row each."""
    return [("complete", [id_]) for id_ in ids]
