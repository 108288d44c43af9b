"""What a table is doing. The producer owns this, and `ddl` records carry it."""

from enum import StrEnum


class TableState(StrEnum):
    STREAMING = "streaming"
    LOADING = "loading"
    RELEASED = "released"
    SUSPENDED = "suspended"
    DROPPED = "dropped"
