"""The command lines of `oni status` and `oni tail`."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from oni_shared.command import config_option, reporting_errors, verbose_option
from oni_shared.errors import OniError
from oni_shared.targets import DIALECT_NAMES, target_sections

if TYPE_CHECKING:
    from oni_shared.config import Config

_REFRESH_SECONDS = 2


@click.command()
@click.option("--watch", is_flag=True, help="Refresh until Ctrl-C.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON.")
@config_option
@verbose_option
def status(watch: bool, as_json: bool, config_path: Path, verbose: bool) -> None:
    """Show the producer's position and each sink group's lag.

    Asks only Kafka, so it works while the source or a target is down.

    \b
    Examples:
      oni status -c cfg.yml
      oni status --watch
      oni status --json | jq '.groups[].lag_seconds'
    """
    from oni_shared.kafka.clients import reaching
    from oni_shared.record import json_text
    from oni_tools.terminal import printable
    from oni_tools.topic.screen import screen
    from oni_tools.topic.status import read_status

    with _reading_kafka(config_path, verbose) as config:
        while True:
            try:
                with reaching(config.kafka):
                    found = read_status(config)
                lines = [json_text(found)] if as_json else screen(found)
            except OniError as error:
                if not watch:
                    raise
                lines = [json_text({"version": 1, "error": str(error)}) if as_json else str(error)]
            if watch and not as_json:
                click.clear()
            click.echo("\n".join(map(printable, lines)))
            if not watch:
                return
            time.sleep(_REFRESH_SECONDS)


@click.command()
@click.option("--table", "tables", metavar="GLOB", multiple=True, help="Only these. Repeatable.")
@click.option(
    "--dialect",
    type=click.Choice(DIALECT_NAMES, case_sensitive=False),
    help="Write the SQL for this engine. Default: as published.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each change.")
@click.option("--from-beginning", is_flag=True, help="Start at the oldest change that Kafka keeps.")
@click.option("--until-caught-up", is_flag=True, help="Exit at the topic's end.")
@config_option
@verbose_option
def tail(
    tables: tuple[str, ...],
    dialect: str | None,
    as_json: bool,
    from_beginning: bool,
    until_caught_up: bool,
    config_path: Path,
    verbose: bool,
) -> None:
    """Print the topic's changes, in the source's order.

    Joins no group and commits nothing. Control characters are shown as \\uXXXX.

    \b
    Examples:
      oni tail --table 'order*'
      oni tail --dialect postgres
      oni tail --from-beginning --until-caught-up --json | head
    """
    if dialect and as_json:
        raise click.UsageError("--dialect is for SQL. Give it or --json.")
    from oni_tools.terminal import printable
    from oni_tools.topic.lines import SqlLines, json_lines
    from oni_tools.topic.tail import changes

    lines_of = json_lines if as_json else SqlLines(dialect)
    with (
        _reading_kafka(config_path, verbose) as config,
        closing(changes(config, from_beginning, until_caught_up, tables)) as segments,
    ):
        for entries in segments:
            if lines := [printable(line) for entry in entries for line in lines_of(entry)]:
                # As bytes, so that no locale refuses a character.
                click.echo("\n".join(lines).encode())


@contextmanager
def _reading_kafka(path: Path, verbose: bool) -> Iterator["Config"]:
    """Ctrl-C and a closed pipe are ordinary ends."""
    from oni_shared.config import load_config
    from oni_shared.kafka.clients import check_login, reaching

    with reporting_errors(verbose):
        config = load_config(path, (("source",), *target_sections()))
        try:
            with reaching(config.kafka):
                check_login(config.kafka)
                yield config
        except KeyboardInterrupt:
            pass
        except BrokenPipeError:
            # Python would otherwise complain as it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
