"""The command behind `make model`."""

import os
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from uuid import uuid4

import click

from tests.model.cases import MODES
from tests.model.judge import ModelError, judge
from tests.support.hosted import HOSTED
from tests.support.stack import service_address
from tests.support.targets import TARGETS

_SEEDS_A_TURN = 250


def _turn(engine, mode, seeds):
    """Returns a failure's text."""
    try:
        if engine == "sqlite":
            judge(seeds, mode=mode)
        else:
            server, database = (
                service_address(engine.partition("-")[0]),
                f"model_{uuid4().hex[:12]}",
            )
            with closing((TARGETS | HOSTED)[engine](server, database)) as target:
                judge(seeds, target, mode)
    except ModelError as error:
        return str(error)
    return None


@click.command(context_settings={"show_default": True})
@click.option("--histories", default=100_000, help="How many.")
@click.option("--first", default=0, help="The first seed.")
@click.option(
    "--target",
    type=click.Choice(("sqlite", "postgres", "mysql", "mariadb", *HOSTED)),
    default="sqlite",
)
@click.option("--mode", type=click.Choice(sorted(set(MODES))), help="Default: the seed's own.")
@click.option("--jobs", default=os.cpu_count(), help="Processes.")
def main(histories, first, target, mode, jobs):
    """Apply seeded histories, compare the target with a model, and shrink a case that fails."""
    began, seeds = time.monotonic(), range(first, first + histories)
    size = min(_SEEDS_A_TURN, histories // jobs + 1)
    turns = [seeds[start : start + size] for start in range(0, histories, size)]
    with ProcessPoolExecutor(jobs) as pool:
        for failure in filter(None, pool.map(partial(_turn, target, mode), turns)):
            pool.shutdown(cancel_futures=True)
            raise click.ClickException(failure)
    click.echo(f"Passed: {histories} histories on {target}, in {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    main(prog_name="python -m tests.model")
