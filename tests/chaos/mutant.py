"""`oni-sink` with a planted fault: it commits the rows, and only then writes the checkpoint."""

from oni_sinks.cli import main
from oni_sinks.state.checkpoint import Checkpoint

_save = Checkpoint.save


def _save_apart(checkpoint, *arguments, **options):
    target = checkpoint.ledger._target
    target.commit()
    target.begin()
    _save(checkpoint, *arguments, **options)


if __name__ == "__main__":
    Checkpoint.save = _save_apart
    main()
