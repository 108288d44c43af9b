"""What is worth knowing of a source beforehand, though it does not stop capture."""

from collections.abc import Iterator

from oni_producer.informix.database import SourceDatabase

KEYLESS_REMEDY = (
    "Name unique columns with `key` in source.tables, pause the writers, or set "
    "source.snapshot_lock_seconds to allow a share lock"
)


def buffered_log(database: SourceDatabase) -> str:
    return (
        f"The database {database.name} has a buffered log, which hides a commit until the buffer "
        f"is flushed. The producer flushes it every {database.config.source.check_interval:g} "
        "seconds (source.check_interval). To have changes at once, run as informix: "
        f"ontape -U {database.name}"
    )


def cautions(database: SourceDatabase) -> Iterator[str]:
    if database.modes.is_buffered:
        yield buffered_log(database)
    if keyless := ", ".join(table.full_name for table in database.tables if not table.key):
        seconds = database.config.source.snapshot_lock_seconds
        outcome = (
            f"it waits, and the others go on. {KEYLESS_REMEDY}"
            if seconds is None
            else f"it is locked for up to {seconds:g} seconds, and writers that do not wait fail"
        )
        yield f"Without a key: {keyless}. If one changes while a load reads it, {outcome}."
