"""`oni-producer -t`: the checks of a start, with nothing changed on any server."""

import logging
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from oni_producer.informix.cautions import cautions
from oni_producer.informix.database import SourceDatabase
from oni_producer.model.handover import check_continues, export_is_needed
from oni_producer.model.position import Position
from oni_producer.outputs.archives.settings import archive_folders, check_archives, uses_kafka
from oni_producer.outputs.kafka.checkpoint import Checkpoint, read_checkpoints
from oni_producer.outputs.kafka.topics import Topics, missing_topics
from oni_producer.pipeline import open_source
from oni_producer.sources.dbexport.source import ExportSource, check_settings
from oni_producer.sources.dbexport.tables import has_server
from oni_producer.sources.live import InformixSource
from oni_producer.stages.transforms import Transforms
from oni_shared.config import Config
from oni_shared.config.kafka import KafkaConfig
from oni_shared.errors import ConfigError, Faults, OniError, gathering
from oni_shared.kafka.clients import reaching
from oni_shared.targets import SINK_NAMES

log = logging.getLogger(__name__)


def check(config: Config, config_path: Path, mode: str) -> None:
    if mode != "auto":
        target = config.target.model_copy(update={"mode": (mode,)})
        config = config.model_copy(update={"target": target})
    if config.source.dbexport is not None:
        _check_export(config)
    elif config.source.replay is None:
        with gathering() as faults:
            database = examined(config, faults)
        log.info("%d table(s) of %s can be captured.", len(database.selected), database.name)
        for caution in cautions(database):
            log.warning("%s", caution)
        for position in _positions(config, database.identity):
            _check_position(database, position)
    else:
        with closing(open_source(config)) as source:
            _positions(config, source.identity)
    for name in config.target.mode:
        if name in SINK_NAMES:
            _check_sink(name, config_path)
    log.info("All checks passed. Nothing was changed.")


def examined(config: Config, faults: Faults) -> SourceDatabase:
    """Notes all that is wrong with a live source. A server that cannot be opened raises."""
    database = SourceDatabase(config, faults)
    Transforms(config.source.tables).check(database.tables, faults)
    return database


def _check_export(config: Config) -> None:
    check_settings(config, uses_kafka(config) or not archive_folders(config))
    server = InformixSource(SourceDatabase(config)) if has_server(config.source) else None
    with closing(ExportSource(config.source, server)) as source:
        Transforms(config.source.tables).check(source.tables)
        check_archives(config, source.identity)
        stored = _checkpoint(config.kafka, source.identity)
        source.check(stored.position if stored else None)
    if server is not None:
        database = SourceDatabase(config)
        start = Position(config.source.start_lsn, config.source.start_lsn - 1)
        is_streaming = stored is not None and stored.source == database.identity
        _check_position(database, stored.position if stored and is_streaming else start)


def _check_position(database: SourceDatabase, position: Position) -> None:
    with closing(database.connect()) as connection:
        database.check(connection, position)


def _positions(config: Config, identity: str) -> list[Position]:
    """Checks each output, and gives the positions that they have stored."""
    archived = check_archives(config, identity)
    published = _checkpoint(config.kafka, identity) if uses_kafka(config) else None
    if published and published.source != identity:
        raise export_is_needed()
    return [stored.position for stored in (archived, published) if stored]


def _checkpoint(kafka: KafkaConfig, identity: str) -> Checkpoint | None:
    with reaching(kafka):
        if not _topics_exist(kafka):
            return None
        Topics(kafka, may_create=False)
        stored, _ = read_checkpoints(kafka).state()
    if stored:
        check_continues(kafka.topic, stored.source, identity)
    return stored


def _topics_exist(kafka: KafkaConfig) -> bool:
    missing = missing_topics(kafka)
    if missing and not kafka.create_topics:
        raise OniError(
            f"Topic {missing[0]} does not exist. Create it, or set target.kafka.create_topics."
        )
    for name in missing:
        log.info("Topic %s will be created at the first start.", name)
    return not missing


def _check_sink(name: str, config_path: Path) -> None:
    """In a process of its own, since the producer may not import the sinks."""
    command = [sys.executable, "-m", "oni_sinks", name, "--check", "-c", str(config_path)]
    if code := subprocess.run(command, check=False).returncode:
        kind = ConfigError if code == ConfigError.exit_code else OniError
        raise kind(f"`oni-sink {name} --check` failed, for the reason above.")
