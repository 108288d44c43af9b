"""Hands committed transactions to a Python program. docs/embedding.md is the manual."""

from oni_producer.embedding.checkpoints import Checkpoint
from oni_producer.embedding.stream import CommittedTransaction, Stream
from oni_producer.model.events import Change
from oni_producer.model.roles import OutputInterruptedError
from oni_shared.errors import ConfigError, DataError, OniError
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
