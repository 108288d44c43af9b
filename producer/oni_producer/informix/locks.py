"""How the source is read: committed rows, with no lock taken, and a short wait for others'."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

from oni_shared.informix.connection import Connection
from oni_shared.informix.errors import LockedError
from oni_shared.informix.login import Login
from oni_shared.informix.opening import connect

LOCK_SECONDS = 1
_RETRY_SECONDS = 0.05
_Result = TypeVar("_Result")


def connect_reader(
    login: Login, read_timeout: float, lock_seconds: int = LOCK_SECONDS, autocommit: bool = True
) -> Connection:
    connection = connect(login, read_timeout=read_timeout + lock_seconds, autocommit=autocommit)
    with ExitStack() as on_failure:
        on_failure.callback(connection.close)
        if connection.modes.is_logged:
            # The server's setting could give a value from before a commit that the log holds.
            connection.execute("SET ENVIRONMENT USELASTCOMMITTED 'NONE'")
        if lock_seconds:
            connection.execute(f"SET LOCK MODE TO WAIT {lock_seconds}")
        on_failure.pop_all()
    return connection


def outwaiting_locks(seconds: float, action: Callable[[], _Result]) -> _Result:
    deadline = time.monotonic() + seconds
    while True:
        try:
            return action()
        except LockedError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(_RETRY_SECONDS)
