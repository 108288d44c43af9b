"""The command line of `oni conform`."""

import secrets
import sys
from contextlib import closing
from pathlib import Path

import click

from oni_shared.command import config_option, reporting_errors, verbose_option
from oni_shared.errors import OniError
from oni_shared.targets import TARGET_NAMES, target_sections


@click.command()
@click.argument("target", metavar="TARGET", type=click.Choice(TARGET_NAMES, case_sensitive=False))
@config_option
@verbose_option
def conform(target: str, config_path: Path, verbose: bool) -> None:
    """Try what every target must do, as when you have written one.

    It needs only the database, where it works in tables named oni_conform_..., and removes them.

    \b
    Examples:
      oni conform postgres
    """
    from oni_shared.config import load_config
    from oni_shared.config.model import SinkConfig
    from oni_sinks.drivers import make_target
    from oni_tools.conform.rig import Rig
    from oni_tools.conform.suite import CHECKS
    from oni_tools.scratch_ledgers import ScratchLedgers

    failures = 0
    with reporting_errors(verbose):
        config = load_config(config_path, (("source",), ("sink",), *target_sections(but=target)))
        with closing(make_target(target, config.model_copy(update={"sink": SinkConfig()}))) as own:
            own.connect()
            ledgers, rig = ScratchLedgers(own), Rig(own, f"oni_conform_{secrets.token_hex(4)}")
            try:
                rig.claim()
                for claim, check in CHECKS.items():
                    try:
                        check(rig)
                        click.echo(f"ok    {claim}")
                    except OniError as error:
                        failures += 1
                        click.echo(f"FAIL  {claim}: {error}")
                        own.connect()
                        rig.claim()
            finally:
                own.connect()
                ledgers.remove(own, rig.name, map(rig.name_of, rig.tables.values()))
    click.echo(f"{len(CHECKS) - failures} of {len(CHECKS)} checks passed.")
    sys.exit(1 if failures else 0)
