"""`oni-producer`, with each finished batch dropped where it would go to the Kafka client."""

import sys
from unittest.mock import patch

from oni_producer.cli import main
from oni_producer.outputs.kafka.writer import Writer

COMMAND = [sys.executable, __file__]


def progress(changes):
    return f"Dropped {changes} changes."


def _commit(_writer, checkpoint):
    print(progress(checkpoint.changes), flush=True)


if __name__ == "__main__":
    with patch.object(Writer, "send", lambda *_: None), patch.object(Writer, "commit", _commit):
        main()
