"""A topic that an export began alone goes on with its database's server."""

from dataclasses import replace

from oni_producer.model.position import Position
from oni_shared.errors import ConfigError, OniError

START_AFRESH = (
    "name a new topic in target.kafka.topic, and load the targets again with "
    "source.snapshot: initial"
)


def check_continues(topic: str, stored: str, identity: str) -> None:
    """Stops unless a source of this identity may go on from a checkpoint of the stored one."""
    kind, _, name = stored.partition(":")
    if stored != identity and not (kind == "dbexport" and identity.startswith(f"informix:{name}:")):
        raise OniError(
            f"Topic {topic} carries the changes of {stored}, but the source is {identity}. "
            f"Correct the source section, or {START_AFRESH}."
        )


def handed_over(stored: Position, first: Position) -> Position:
    """The server's first position, with the load as far as it has come."""
    if not (first.load and first.load.from_export):
        raise export_is_needed()
    return replace(first, load=stored.load)


def export_is_needed() -> ConfigError:
    return ConfigError(
        "The topic was loaded from an export. Keep source.dbexport for the first start with a "
        "server, and set source.start_lsn to the log position noted at the export."
    )
