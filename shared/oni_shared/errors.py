"""The errors that end a command. Each message says where, why and what to do."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager


class OniError(Exception):
    """The stream must stop."""

    exit_code = 1


class ConfigError(OniError):
    """The command line or the configuration file is wrong."""

    exit_code = 2


class LoginError(ConfigError):
    """Another try could lock the account, so neither oni nor systemd makes one."""

    def __init__(self, section: str, reason: str) -> None:
        super().__init__(
            f"{section}: {' '.join(reason.split()).rstrip('.')}. Check {section}.user and "
            f"{section}.password, and that the account is neither locked nor expired."
        )


class DataError(OniError):
    """A value or a change cannot be carried exactly."""


class TableError(DataError):
    """One table's trouble. The others can go on without it."""

    def __init__(self, table: str, message: str, key: Mapping[str, object] | None = None) -> None:
        """`key` is that of the row at fault. It is empty for a row that has none to show."""
        super().__init__(message)
        self.table, self.key = table, key


class Faults:
    """Gathers errors, so that one run can name them all."""

    def __init__(self) -> None:
        self.found: list[OniError] = []

    @contextmanager
    def noting(self, but_not: type[OniError] | tuple[()] = ()) -> Iterator[None]:
        """An error ends only the block."""
        try:
            yield
        except but_not:
            raise
        except OniError as error:
            self.add(error)

    def add(self, error: OniError) -> None:
        if all(str(error) != str(known) for known in self.found):
            self.found.append(error)

    def raise_any(self) -> None:
        if len(self.found) > 1:
            are_settings = all(isinstance(error, ConfigError) for error in self.found)
            raise (ConfigError if are_settings else OniError)("\n".join(map(str, self.found)))
        if self.found:
            raise self.found[0]


@contextmanager
def gathering(faults: Faults | None = None) -> Iterator[Faults]:
    """Raises what was found at the end, unless the caller gathers more."""
    own = faults or Faults()
    yield own
    if faults is None:
        own.raise_any()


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
