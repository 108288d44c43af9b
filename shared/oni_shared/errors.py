"""The errors that end a command. Each message says where, why and what to do."""

from collections.abc import Iterator
from contextlib import contextmanager


class OniError(Exception):
    """The stream must stop."""

    exit_code = 1


class ConfigError(OniError):
    """The command line or the configuration file is wrong."""

    exit_code = 2


class DataError(OniError):
    """A value or a change cannot be carried exactly."""


@contextmanager
def file_errors(what: str, remedy: str, kind: type[OniError] = ConfigError) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise kind(f"{what}: {error.strerror}. {remedy}") from None


def check_version(found: object, known: int, subject: str) -> None:
    """Every earlier one is read too. `subject` is such as "oni.state is a state file"."""
    if found not in range(1, known + 1):
        raise OniError(
            f"{subject} of version {found}, and this release reads version {known}. Upgrade oni."
        )
