"""Chooses the source that the configuration names."""

import logging
from pathlib import Path

from oni_producer.informix.database import SourceDatabase
from oni_producer.load.live_rows import LiveRows
from oni_producer.load.source import LoadingSource
from oni_producer.model.control import Control
from oni_producer.model.roles import Salvage, Source
from oni_producer.sources.capture import CaptureSource
from oni_producer.sources.dbexport.source import ExportSource, check_settings
from oni_producer.sources.dbexport.tables import has_server
from oni_producer.sources.live import InformixSource
from oni_producer.stages.transforms import Transforms
from oni_producer.watching.supervisor import Supervisor
from oni_shared.config import Config
from oni_shared.errors import ConfigError

log = logging.getLogger(__name__)


def open_raw_source(
    config: Config, record_to: Path | None, supervisor: Supervisor, salvage: Salvage
) -> tuple[Source, SourceDatabase | None]:
    """With its server, if it has one."""
    settings = config.source
    # Archives pass over a load's rows, so with them alone there is no one to load for.
    is_loadable = salvage is not Salvage.AND_GO_ON
    if settings.dbexport is not None:
        check_settings(config, is_loadable)
        if not has_server(settings):
            if record_to is not None:
                raise ConfigError("--record needs a live server. Remove it, or set source.server.")
            return ExportSource(settings), None
    if settings.replay is not None:
        if record_to is not None:
            raise ConfigError("--record needs a live server. Remove it, or remove source.replay.")
        if settings.snapshot == "only":
            raise ConfigError("source.snapshot: only needs a live server. Remove source.replay.")
        if settings.snapshot == "initial":
            log.warning("source.snapshot has no effect: a capture folder holds only changes.")
        return CaptureSource(settings.replay, settings, supervisor, salvage), None
    transforms = Transforms(settings.tables)
    database = SourceDatabase(config, vet=transforms.of)
    control = Control(settings.control_dir, supervisor.commands)
    source: Source = InformixSource(database, record_to, supervisor, salvage, is_loadable, control)
    if is_loadable:
        source = LoadingSource(
            source,
            settings,
            LiveRows(database),
            hides_key=transforms.changes_key,
            stats=supervisor.stats,
            control=control,
        )
    return source if settings.dbexport is None else ExportSource(settings, source), database
