"""What a connection to Informix raises."""

from oni_shared.errors import OniError


class InformixError(OniError):
    def __init__(self, message: str, code: int = 0, isam: int = 0) -> None:
        super().__init__(message)
        self.code = code
        """The SQL code; 0 if the server gave none."""
        self.isam = isam


class TransientError(InformixError):
    """A later try may succeed."""


class ConnectionLostError(TransientError):
    """The server cannot be reached, has dropped the connection, or has gone silent."""


class LockedError(TransientError):
    """Another session holds a lock on a row, a table or the catalog."""


class LoginRefusedError(InformixError):
    pass


class CodeSetError(InformixError):
    """Text cannot be written in the database's code set, or stored bytes cannot be read in it."""


class TooLargeError(Exception):
    """A value passes the size that its reader allows."""
