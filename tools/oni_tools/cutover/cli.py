"""The command line of `oni cutover`."""

import json
import sys
import time
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import click

from oni_shared.command import (
    collect_garbage_rarely,
    config_option,
    reporting_errors,
    verbose_option,
)
from oni_shared.errors import ConfigError, OniError
from oni_shared.targets import TARGET_NAMES, target_sections
from oni_tools.terminal import printable
from oni_tools.verify.cli import wait_option


@click.command()
@click.argument("target", metavar="TARGET", type=click.Choice(TARGET_NAMES, case_sensitive=False))
@click.option("--execute", is_flag=True, help="Do it. Without this, only say what would be done.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@click.option(
    "--quiet-for",
    type=click.FloatRange(0),
    default=5,
    metavar="SECONDS",
    help="How long nothing may write to the source. Default: 5.",
)
@wait_option
@config_option
@verbose_option
def cutover(
    target: str,
    execute: bool,
    as_json: bool,
    quiet_for: float,
    wait: int,
    config_path: Path,
    verbose: bool,
) -> None:
    """Finish a target, once the source's writers have stopped.

    It waits until all is applied, verifies what has changed, and sets the counters. Exits 1 if
    something is in the way, and can then be run again.

    \b
    Examples:
      oni cutover postgres
      oni cutover postgres --execute
    """
    from oni_shared.config import load_config
    from oni_tools.cutover.report import Report
    from oni_tools.cutover.run import Cutover
    from oni_tools.verify.comparison import Options
    from oni_tools.verify.run import verification
    from oni_tools.verify.sources import open_source

    def show(text: str) -> None:
        if not as_json:
            click.echo("\n".join(map(printable, text.split("\n"))))

    began, report = time.monotonic(), Report(target, is_preview=not execute)
    with reporting_errors(verbose):
        collect_garbage_rarely()
        config = load_config(config_path, target_sections(but=target))
        if config.target.kafka is None:
            raise ConfigError(
                "A cut-over must see what is on its way to the sink. Add target.kafka."
            )
        with (
            closing(open_source(config, prefers_export=False, patience=wait)) as source,
            verification(config, target, source, Options(wait=wait, since_last=True)) as verifying,
        ):
            steps = Cutover(config, verifying, report, quiet_for, show)
            try:
                steps.execute() if execute else steps.preview()
            except OniError as error:
                report.obstacles += str(error).splitlines()
    report.seconds = round(time.monotonic() - began, 1)
    show("\n".join(report.closing_lines()))
    if as_json:
        click.echo(json.dumps(asdict(report), indent=2))
    sys.exit(1 if report.obstacles else 0)
