"""Plays seeds, and shrinks the first case that fails."""

import logging
import traceback
from contextlib import closing, contextmanager
from pathlib import Path
from pprint import pformat
from tempfile import TemporaryDirectory

from tests.model.cases import draw
from tests.model.play import play
from tests.support.targets import Sqlite

_PLAINEST = {
    "folds": False, "triggers": "", "foreign_keys": "", "has_pins": False, "has_notes": False,
    "has_doc": False, "code": "plain", "apply": "batched", "processes": 1, "are_grouped": False,
    "producer_batch": 5000, "sink_batch": 10_000, "cascades": False, "child_key_has_parent": False,
}  # fmt: skip
_MEMORY = Path("/dev/shm")


class ModelError(AssertionError):
    def __init__(self, seed, case, error):
        self.case = case
        cause = "".join(traceback.format_exception(error, limit=-4, chain=False))
        super().__init__(f"Seed {seed} fails. Shrunk:\n{pformat(case, width=120)}\n{cause}")


def judge(seeds, target=None, mode=None):
    """Without a target, each case has a new SQLite file. Raises ModelError."""
    for seed in seeds:
        case = draw(seed, mode)
        if error := _failure(case, target):
            raise ModelError(seed, *_shrunk(case, error, target))


def _failure(case, target):
    with _quiet(), TemporaryDirectory(dir=_MEMORY if _MEMORY.is_dir() else None) as folder:
        try:
            if target is not None:
                play(case, target, Path(folder))
            else:
                with closing(Sqlite(Path(folder), "model")) as scratch:
                    play(case, scratch, Path(folder))
        except Exception as error:
            return error
    return None


@contextmanager
def _quiet():
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def _shrunk(case, error, target):
    while True:
        for smaller in _smaller(case):
            if type(found := _failure(smaller, target)) is type(error):
                case, error = smaller, found
                break
        else:
            return case, error


def _smaller(case):
    shape, events = case["shape"], case["events"]
    for n in reversed(range(len(events))):
        yield case | {"events": events[:n] + events[n + 1 :]}
    for name, plain in _PLAINEST.items():
        if shape[name] != plain:
            yield case | {"shape": shape | {name: plain}}
    for n, (name, *arguments) in enumerate(events):
        for m in range(len(arguments[0])) if name == "commit" else ():
            fewer = (name, arguments[0][:m] + arguments[0][m + 1 :], arguments[1])
            yield case | {"events": [*events[:n], fewer, *events[n + 1 :]]}
