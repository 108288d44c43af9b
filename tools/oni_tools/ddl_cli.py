"""The command line of `oni ddl`."""

import logging
from pathlib import Path

import click
from click.core import ParameterSource

from oni_shared.command import ansi_option, config_option, reporting_errors
from oni_shared.targets import DIALECT_NAMES
from oni_sinks.dialects import dialect_named

log = logging.getLogger(__name__)


def _encoding(name: str) -> str:
    try:
        b" ".decode(name, "replace")
    except LookupError:
        raise click.BadParameter("try one like latin-1, cp1252 or utf-16") from None
    return name


dialect_option = click.option(
    "--to",
    "dialect",
    required=True,
    type=click.Choice(DIALECT_NAMES, case_sensitive=False),
    help="The target's dialect.",
)
encoding_option = click.option(
    "--encoding",
    type=_encoding,
    default="utf-8",
    metavar="NAME",
    help="Of the files. Default: utf-8.",
)


@click.command()
@dialect_option
@click.option("--post-load", is_flag=True, help="Print indexes, SERIAL counters and foreign keys.")
@encoding_option
@ansi_option
@config_option
@click.argument(
    "files",
    metavar="[FILE]...",
    nargs=-1,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
)
def ddl(
    dialect: str,
    post_load: bool,
    encoding: str,
    ansi: bool,
    config_path: Path,
    files: tuple[Path, ...],
) -> None:
    """Print a target's CREATE TABLE statements.

    They come from Informix DDL files or, with none, from the source in the configuration.

    \b
    Examples:
      oni ddl --to postgres stores.sql
      oni ddl --to mysql -c cfg.yml --post-load
    """
    from oni_shared.config import Config, load_config
    from oni_shared.sql.ddl import read_ddl_files
    from oni_tools.ddl import script
    from oni_tools.ddl_sources import from_capture, from_export, from_files, from_server
    from oni_tools.ddl_transforms import transformed

    is_named = (
        click.get_current_context().get_parameter_source("config_path")
        is not ParameterSource.DEFAULT
    )
    has_config = is_named or config_path.exists()
    if not (files or has_config):
        raise click.UsageError("Give DDL files, or a configuration with a source (-c).")
    with reporting_errors():
        unused = (("target",), ("source", "password")) if files else (("target",),)
        config = load_config(config_path, unused) if has_config else Config()
        if files:
            sources = from_files(read_ddl_files(files, encoding, ansi), config.source)
        elif config.source.dbexport is not None:
            sources = from_export(config.source)
        elif config.source.replay is not None:
            sources = from_capture(config.source.replay, config.source)
            if post_load:
                log.warning(
                    "A capture folder lists unique keys, but no other index or foreign key."
                )
        else:
            sources = from_server(config.source, post_load)
        sources = transformed(sources, config.source)
        click.echo(script(sources, config.sink.of(dialect), dialect_named(dialect), post_load))
