"""The command line of `oni doctor`."""

import signal
import sys
from pathlib import Path

import click

from oni_shared.command import config_option, reporting_errors, verbose_option


@click.command()
@click.option(
    "--round-trip",
    is_flag=True,
    help="Also try the server's ways, and send each type's extremes through scratch tables.",
)
@click.option(
    "--record",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="With --round-trip, save what the server sends for the scratch tables, to send us.",
)
@config_option
@verbose_option
def doctor(round_trip: bool, record: Path | None, config_path: Path, verbose: bool) -> None:
    """Check the configuration, the source, Kafka and each target.

    Gives a fix for each failure, and exits 1 if there was one. Only --round-trip writes anything:
    it works in tables, topics and groups named oni_doctor_..., and removes them afterwards.

    \b
    Examples:
      oni doctor -c cfg.yml
      oni doctor --round-trip --record recording
    """
    from oni_tools.doctor.run import run_doctor

    if record is not None and not round_trip:
        raise click.UsageError("--record saves the round trip's bytes. Add --round-trip.")
    # Unwind as for Ctrl-C, so that the child processes and scratch objects go too.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with reporting_errors(verbose):
        sys.exit(0 if run_doctor(config_path, round_trip, record, verbose) else 1)
