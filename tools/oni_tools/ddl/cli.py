"""The command line of `oni ddl`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from oni_shared.command import ansi_option, config_option, reporting_errors
from oni_shared.targets import DIALECT_NAMES
from oni_sinks.dialects import dialect_named
from oni_tools.ddl.phases import PHASES, Phase

if TYPE_CHECKING:
    from oni_shared.config import Config
    from oni_tools.ddl.inventory import Inventory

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


files_argument = click.argument(
    "files", metavar="[FILE]...", nargs=-1, type=click.Path(exists=True, path_type=Path)
)


def read_source(
    config_path: Path, files: tuple[Path, ...], encoding: str, ansi: bool, is_whole: bool
) -> tuple["Config", "Inventory"]:
    """From the files or the export that the command names, or else from the configured source."""
    from oni_shared.config import Config, load_config
    from oni_tools.ddl.inventory import from_files, from_source

    given = click.get_current_context().get_parameter_source
    has_config = given("config_path") is not ParameterSource.DEFAULT or config_path.exists()
    if not (files or has_config):
        raise click.UsageError("Give DDL files, or a configuration with a source (-c).")
    unused = (("target",), ("source", "password")) if files else (("target",),)
    config = load_config(config_path, unused) if has_config else Config()
    if not files:
        return config, from_source(config.source, is_whole)
    if not any(path.is_dir() for path in files):
        return config, from_files(files, encoding, ansi, config.source)
    if files[1:]:
        raise click.UsageError("Give DDL files, or one export's folder.")
    named = {"encoding": encoding} if given("encoding") is not ParameterSource.DEFAULT else {}
    source = config.source.model_copy(update={"dbexport": files[0], **named})
    return config, from_source(source, is_whole=False)


@click.command()
@dialect_option
@click.option("--post-load", is_flag=True, help="Print all that the loaded tables still lack.")
@click.option("--phase", type=click.Choice(PHASES), help="Only this part of --post-load.")
@encoding_option
@ansi_option
@config_option
@files_argument
def ddl(dialect: str, post_load: bool, phase: Phase | None, **source: Any) -> None:
    """Print a target's CREATE TABLE statements.

    They come from Informix DDL files or, with none, from the source in the configuration.

    \b
    Examples:
      oni ddl --to postgres stores.sql
      oni ddl --to mysql -c cfg.yml --post-load --phase indexes
    """
    from oni_tools.ddl.script import place, post_load_script, tables_script

    post_load |= phase is not None
    with reporting_errors():
        config, inventory = read_source(is_whole=post_load, **source)
        placement = place(inventory, config, dialect, dialect_named(dialect))
        if passed_over := inventory.schema.passed_over.most_common():
            log.info("Passed over: %s.", ", ".join(f"{kind} ({n})" for kind, n in passed_over))
        click.echo(post_load_script(placement, phase) if post_load else tables_script(placement))
