"""The command line of `oni assess`."""

import json
import logging
from dataclasses import asdict
from typing import Any

import click

from oni_shared.command import ansi_option, config_option, reporting_errors
from oni_sinks.dialects import dialect_named
from oni_tools.ddl.cli import dialect_option, encoding_option, files_argument, read_source
from oni_tools.terminal import printable


@click.command()
@dialect_option
@click.option("--json", "as_json", is_flag=True, help="Print every object as JSON.")
@click.option("--html", "as_html", is_flag=True, help="Print one self-contained web page.")
@encoding_option
@ansi_option
@config_option
@files_argument
def assess(dialect: str, as_json: bool, as_html: bool, **source: Any) -> None:
    """Say what a move would do to each object of a database.

    It reads Informix DDL files, an export's folder or, with none, the source in the configuration.
    It changes nothing.

    \b
    Examples:
      oni assess --to postgres stores.sql
      oni assess --to mysql -c cfg.yml --html
    """
    from oni_tools.assess.page import page
    from oni_tools.assess.run import assessed
    from oni_tools.assess.screen import lines

    if as_json and as_html:
        raise click.UsageError("Give --json or --html, not both.")
    with reporting_errors():
        config, inventory = read_source(is_whole=True, **source)
        # Its findings hold all that the producer would warn of.
        logging.disable(logging.WARNING)
        try:
            assessment = assessed(inventory, config, dialect_named(dialect))
        finally:
            logging.disable(logging.NOTSET)
    if as_html:
        click.echo(page(assessment).encode(), nl=False)
    elif as_json:
        click.echo(json.dumps(asdict(assessment), indent=2))
    else:
        click.echo("\n".join(map(printable, lines(assessment))))
