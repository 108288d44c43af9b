"""The command line of `oni verify`."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from oni_shared.command import (
    collect_garbage_rarely,
    config_option,
    reporting_errors,
    verbose_option,
)
from oni_shared.targets import TARGET_NAMES, target_sections

wait_option = click.option(
    "--wait",
    type=click.IntRange(0),
    default=60,
    metavar="SECONDS",
    help="For the producer or the sink to catch up. Default: 60.",
)


@click.command()
@click.argument("target", metavar="TARGET", type=click.Choice(TARGET_NAMES, case_sensitive=False))
@click.option("--table", "tables", metavar="GLOB", multiple=True, help="Only these. Repeatable.")
@click.option("--repair", is_flag=True, help="Make the differing rows equal to the source's.")
@click.option("--since-last", is_flag=True, help="Only the rows changed since it last agreed.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option("--dbexport", is_flag=True, help="Compare with source.dbexport, not the server.")
@click.option(
    "--limit",
    type=click.IntRange(0),
    default=20,
    metavar="ROWS",
    help="Differences to print for each table. Default: 20.",
)
@wait_option
@config_option
@verbose_option
def verify(
    target: str, as_json: bool, dbexport: bool, config_path: Path, verbose: bool, **chosen: Any
) -> None:
    """Compare a target's rows with the source's.

    TARGET is as for oni-sink, which may be running. Exits 1 unless every table agrees.

    \b
    Examples:
      oni verify postgres
      oni verify postgres --table orders --repair
    """
    from oni_shared.config import load_config
    from oni_tools.verify import report, run, sources
    from oni_tools.verify.comparison import Options

    options, reports = Options(**chosen), []
    with reporting_errors(verbose):
        collect_garbage_rarely()
        config = load_config(config_path, target_sections(but=target))
        with closing(sources.open_source(config, dbexport, options.wait)) as source:
            for each in run.verify(config, target, source, options):
                reports.append(each)
                if not as_json:
                    click.echo("\n".join(each.lines()))
    click.echo(report.as_json(reports) if as_json else report.summary(reports))
    sys.exit(0 if all(each.agrees for each in reports) else 1)
