"""Where changes come from."""

import logging
from pathlib import Path

from oni_producer.cdc.incomplete import Salvage
from oni_producer.model.source import Source
from oni_producer.outputs.archives.settings import uses_kafka
from oni_producer.sources.capture import CaptureSource
from oni_producer.sources.dbexport.tables import has_server
from oni_producer.stages.transforms import TransformedSource, Transforms
from oni_producer.watching.supervisor import Supervisor
from oni_shared.config import Config
from oni_shared.errors import ConfigError

log = logging.getLogger(__name__)


def open_source(
    config: Config,
    record_to: Path | None = None,
    supervisor: Supervisor | None = None,
    salvage: Salvage | None = None,
) -> Source:
    """Transforms come last, so that no change gets past them."""
    transforms = Transforms(config.source.tables)
    opener = _untransformed if config.source.dbexport is None else _with_export
    source = opener(config, record_to, supervisor, salvage)
    if not transforms:
        return source
    try:
        return TransformedSource(source, transforms)
    except ConfigError:
        source.close()
        raise


def _with_export(
    config: Config, record_to: Path | None, supervisor: Supervisor | None, salvage: Salvage | None
) -> Source:
    # Imported late, because it imports this package.
    from oni_producer.sources.dbexport.source import ExportSource, check_settings

    check_settings(config, has_archives=salvage is not None)
    if has_server(config.source):
        return ExportSource(config.source, _untransformed(config, record_to, supervisor, salvage))
    if record_to is not None:
        raise ConfigError("--record needs a live server. Remove it, or set source.server.")
    return ExportSource(config.source)


def _untransformed(
    config: Config, record_to: Path | None, supervisor: Supervisor | None, salvage: Salvage | None
) -> Source:
    if config.source.replay is None:
        # Imported late, because it imports this package.
        from oni_producer.load.source import LoadingSource
        from oni_producer.sources.live import InformixSource

        stream = InformixSource(config, record_to, supervisor, salvage)
        # Archives pass over a load's rows, so with them alone there is no one to load for.
        if salvage is not None and not uses_kafka(config):
            return stream
        stream.is_loadable = True
        hides_key = Transforms(config.source.tables).changes_key
        return LoadingSource(
            stream, config.source, stream.rows(), hides_key=hides_key, salvage=salvage
        )
    if record_to is not None:
        raise ConfigError("--record needs a live server. Remove it, or remove source.replay.")
    if config.source.snapshot == "only":
        raise ConfigError("source.snapshot: only needs a live server. Remove source.replay.")
    if config.source.snapshot == "initial":
        log.warning("source.snapshot has no effect: a capture folder holds only changes.")
    return CaptureSource(config.source.replay, config.source, supervisor, salvage)
