"""The `oni-producer` command."""

import logging
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from oni_producer.daemon.signals import Signals
from oni_shared.command import (
    CONTEXT_SETTINGS,
    collect_garbage_rarely,
    config_option,
    lsn_argument,
    reporting_errors,
    verbose_option,
    version_option,
)
from oni_shared.errors import ConfigError
from oni_shared.targets import ARCHIVE_MODES, SINK_NAMES

if TYPE_CHECKING:
    from oni_shared.config import Config

log = logging.getLogger(__name__)


@click.command(context_settings=CONTEXT_SETTINGS)
@config_option
@click.option(
    "-l",
    "--lsn",
    type=lsn_argument,
    metavar="LSN",
    help="Capture from this log position (decimal, or 0x...), whatever the checkpoint says.",
)
@click.option(
    "-R",
    "--clean-restart",
    is_flag=True,
    help="Capture from source.start_lsn, whatever the checkpoint says.",
)
@click.option(
    "-t",
    "--test",
    "test_mode",
    metavar="MODE",
    help="Run the start-up checks for this target.mode (or `auto`), change nothing, and exit.",
)
@click.option(
    "--record",
    type=click.Path(path_type=Path, file_okay=False),
    metavar="DIR",
    help="Also save what the server sends, as a folder for source.replay.",
)
@click.option(
    "--full-row-logging",
    type=click.Choice(["on", "off"], case_sensitive=False),
    help="Set full row logging for the selected tables, and exit. ALTER TABLE needs it off.",
)
@click.option(
    "--move-tables",
    is_flag=True,
    help="Move published tables to follow kafka.table_groups and added partitions, and exit.",
)
@click.option("--standby", is_flag=True, help="Capture only while no other producer does.")
@click.option("-d", "--daemon", is_flag=True, help="Detach from the terminal once capturing.")
@click.option(
    "-w",
    "--workers",
    type=click.IntRange(min=1),
    metavar="N",
    help="Override threading.max_threads.",
)
@click.option(
    "-i",
    "--status-interval",
    type=click.IntRange(min=0),
    metavar="SECONDS",
    help="Log [STATUS] and [LSN] this often; 0 for never.",
)
@verbose_option
@click.option("-T", "--debug-trace", is_flag=True, help="Log each call to the outputs.")
@click.option("-S", "--debug-sql", is_flag=True, help="Log each change as SQL.")
@click.option("-C", "--debug-cdc", is_flag=True, help="Log each CDC call and record.")
@click.option("-D", "--debug-detail", is_flag=True, help="Log each column's value.")
@click.option("-X", "--debug-hex", is_flag=True, help="Log raw bytes, which no transform hides.")
@version_option
def main(
    config_path: Path,
    lsn: int | None,
    clean_restart: bool,
    test_mode: str | None,
    record: Path | None,
    full_row_logging: str | None,
    move_tables: bool,
    standby: bool,
    daemon: bool,
    workers: int | None,
    status_interval: int | None,
    verbose: bool,
    **channels: bool,
) -> None:
    """Publish the committed changes of an Informix database to Kafka.

    \b
    Examples:
      oni-producer -c cfg.yml -t auto
      oni-producer -c cfg.yml
      oni-producer -c cfg.yml -d -i 60
    """
    if sum(option is not None for option in (test_mode, record, full_row_logging)) > 1:
        raise click.UsageError("Give only one of -t, --record and --full-row-logging.")
    captures = test_mode is None and full_row_logging is None
    if move_tables and (not captures or record or lsn is not None or clean_restart):
        raise click.UsageError("--move-tables goes with no option but -c and -v.")
    if standby and record:
        raise click.UsageError("Give only one of --standby and --record.")
    if (daemon or standby) and (move_tables or not captures):
        flag = "-d" if daemon else "--standby"
        raise click.UsageError(
            f"{flag} goes with none of -t, --full-row-logging and --move-tables."
        )
    signals = Signals() if captures and not move_tables else None
    switches = channels | {"verbose": verbose or test_mode is not None}
    flags: dict[str, object] = {f"logging.{key}": True for key, on in switches.items() if on}
    numbers = {"threading.max_threads": workers, "logging.status_interval": status_interval}
    flags |= {key: number for key, number in numbers.items() if number is not None}

    # Imported late, so that --help is quick.
    from oni_producer.daemon.service import service
    from oni_producer.daemon.settings import Settings
    from oni_producer.daemon.standby import check_standby, standing_by
    from oni_producer.pipeline import produce

    modes = ("auto", "kafka", *SINK_NAMES, *ARCHIVE_MODES)
    if test_mode is not None and test_mode.lower() not in modes:
        raise click.BadParameter(f"choose from {', '.join(modes)}", param_hint="-t")
    with reporting_errors(verbose):
        settings = Settings(config_path, flags)
        settings.apply_to_logging()
        config = settings.config
        if test_mode is not None:
            from oni_producer.preflight import check

            check(config, config_path, test_mode.lower())
        elif full_row_logging is not None:
            _set_full_row_logging(config, full_row_logging)
        elif move_tables:
            from oni_producer.outputs.kafka import moving

            moving.move_tables(config.kafka)
        else:
            assert signals is not None
            if lsn is None and (clean_restart or config.logging.clean_restart):
                lsn = config.source.start_lsn
            if standby:
                check_standby(config, moves=lsn is not None)
            with service(settings, signals, detach=daemon) as supervisor:
                collect_garbage_rarely()
                capture = partial(
                    produce,
                    config,
                    signals.stop,
                    move_to=lsn,
                    record_to=record,
                    supervisor=supervisor,
                )
                if standby:
                    standing_by(config.kafka, signals.stop, supervisor, capture)
                else:
                    capture()


def _set_full_row_logging(config: "Config", state: str) -> None:
    from oni_producer.informix.database import SourceDatabase

    if config.source.replay is not None:
        raise ConfigError("--full-row-logging needs a live server. Remove source.replay.")
    database = SourceDatabase(config)
    database.set_full_row_logging(state == "on")
    log.info("Full row logging is %s for %d table(s).", state, len(database.selected))
    if state == "off":
        log.warning("Let nothing write to them until --full-row-logging on: updates would be lost.")
