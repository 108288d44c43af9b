"""A pytest plugin, under which the core runs from its source though it has been compiled."""

import sys
from importlib.machinery import SOURCE_SUFFIXES, FileFinder, SourceFileLoader
from pathlib import Path


def _only_source(folder):
    if not any(part.startswith("oni_") for part in Path(folder).parts):
        raise ImportError
    return FileFinder(folder, (SourceFileLoader, SOURCE_SUFFIXES))


sys.path_hooks.insert(0, _only_source)


def pytest_sessionstart():
    from oni_shared.core import IS_COMPILED

    assert not IS_COMPILED
