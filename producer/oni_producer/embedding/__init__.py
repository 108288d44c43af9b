"""Hands committed transactions to a Python program. docs/reading.md is the manual."""

from oni_producer.embedding.stream import Stream
from oni_producer.model.roles import OutputInterruptedError
from oni_shared.changes import Change
from oni_shared.errors import ConfigError, DataError, OniError
from oni_shared.hosting import Checkpoint, CommittedTransaction
from oni_shared.record import Op

__all__ = [
    "Change",
    "Checkpoint",
    "CommittedTransaction",
    "ConfigError",
    "DataError",
    "OniError",
    "Op",
    "OutputInterruptedError",
    "Stream",
]
