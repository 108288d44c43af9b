"""Reads the topic: from partitions to changes in the source's order."""

from oni_shared.changes import Change
from oni_shared.errors import ConfigError, DataError, OniError
from oni_shared.hosting import Checkpoint, CommittedTransaction
from oni_shared.record import Op
from oni_sinks.reading.reader import Reader

__all__ = [
    "Change",
    "Checkpoint",
    "CommittedTransaction",
    "ConfigError",
    "DataError",
    "OniError",
    "Op",
    "Reader",
]
