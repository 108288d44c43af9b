"""What the three commands share: options, and the way an error ends them."""

import gc
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from oni_shared import __version__
from oni_shared.core import CORE_STATE
from oni_shared.errors import OniError
from oni_shared.log import configure_logging

log = logging.getLogger(__name__)

CONTEXT_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}

CONFIG_OPTION: dict[str, Any] = {
    "type": click.Path(path_type=Path),
    "envvar": "ONI_CONFIG",
    "default": "cfg.yml",
    "help": "The configuration file. Default: $ONI_CONFIG, else ./cfg.yml.",
}
config_option = click.option("-c", "--config", "config_path", **CONFIG_OPTION)
verbose_option = click.option("-v", "--verbose", is_flag=True, help="Log more.")
ansi_option = click.option("--ansi", is_flag=True, help="The DDL is for a MODE ANSI database.")
schema_option = click.option(
    "--schema",
    "schemas",
    metavar="DDL",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A file with the tables' Informix DDL. May be repeated.",
)
version_option = click.version_option(
    __version__, "-V", "--version", message=f"%(prog)s, version %(version)s, core {CORE_STATE}"
)


def lsn_argument(text: str) -> int:
    from oni_shared.config.fields import parse_lsn

    try:
        lsn: int = parse_lsn(text.strip())
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if not 0 <= lsn < 2**63:
        raise click.BadParameter("an LSN lies between 0 and 0x7fffffffffffffff")
    return lsn


def collect_garbage_rarely() -> None:
    """Rows in flight hold no cycles, and searching them for some is costly."""
    gc.freeze()
    gc.set_threshold(500_000)


@contextmanager
def reporting_errors(verbose: bool = False) -> Iterator[None]:
    """Set up logging, and turn an error of ours into one message and its exit code."""
    configure_logging(verbose)
    try:
        yield
    except OniError as error:
        log.error("%s", error)
        sys.exit(error.exit_code)
    except OSError as error:
        log.error("%s. Put that right and start again.", error)
        sys.exit(OniError.exit_code)
