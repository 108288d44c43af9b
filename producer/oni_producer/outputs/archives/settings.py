"""Which outputs a configuration asks for, and whether its archives can be written."""

import logging
import os
from pathlib import Path

from oni_producer.outputs.archives.disk import reporting_disk_errors
from oni_producer.outputs.archives.state import State, StateFiles
from oni_shared.archive_schemas import ArchiveSchemas
from oni_shared.config import Config
from oni_shared.errors import ConfigError
from oni_shared.targets import ARCHIVE_MODES

log = logging.getLogger(__name__)


def _modes(config: Config) -> tuple[str, ...]:
    target = config.target
    is_implied = "mode" not in target.model_fields_set and target.kafka is not None
    return ("kafka",) if is_implied else target.mode


def uses_kafka(config: Config) -> bool:
    return any(mode not in ARCHIVE_MODES for mode in _modes(config))


def archive_folders(config: Config) -> dict[str, Path]:
    """By mode. Empty when no archive is asked for."""
    target = config.target
    sections = {"file": target.file, "json": target.json_archive, "csv": target.csv}
    return {mode: sections[mode].directory.resolve() for mode in _modes(config) if mode in sections}


def check_settings(config: Config) -> None:
    """Changes nothing."""
    if config.source.snapshot != "never" and not uses_kafka(config):
        raise ConfigError(
            "Archives hold changes, and no load. Add kafka to target.mode, or set "
            "source.snapshot: never."
        )
    folders, state_file = archive_folders(config), config.logging.state_file
    if "csv" in folders and (
        not config.target.csv.delimiter.isascii() or config.target.csv.delimiter in '"\r\n\0'
    ):
        raise ConfigError(
            "target.csv.delimiter must be an ASCII character other than a double quote or a "
            'line break, such as "," or "|".'
        )
    for mode, folder in folders.items():
        _check_writable(folder, f"target.{mode}.directory")
    if state_file is None:
        return
    _check_writable(state_file.resolve().parent, "logging.state_file")
    if state_file.is_dir():
        raise ConfigError(f"logging.state_file: {state_file} is a folder. Name a file.")


def check_archives(config: Config, identity: str) -> State | None:
    """The checks of `-t`. Gives the checkpoint that a start would resume from."""
    if not (folders := archive_folders(config)):
        return None
    with reporting_disk_errors():
        check_settings(config)
        for mode, folder in folders.items():
            ArchiveSchemas.read(folder)
            log.info("The %s archives can be written to %s.", mode, folder)
        if config.logging.clean_restart:
            return None
        return StateFiles(config.logging.state_file, folders.values()).read(identity)


def _check_writable(folder: Path, key: str) -> None:
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise ConfigError(
            f"{key}: {existing} is not a folder that this user may write to. Name another, or "
            "change its permissions."
        )
