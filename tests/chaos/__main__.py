"""The command behind `make chaos`."""

import shutil
import signal
import tempfile
from pathlib import Path

import click

from tests.chaos.faults import kinds, plan
from tests.chaos.fleet import ChaosError
from tests.chaos.parts import TARGET_NAMES
from tests.chaos.run import run
from tests.chaos.servers import private_servers


@click.command(context_settings={"show_default": True})
@click.option("--seed", default=1, help="Fixes the load and the faults, but not their timing.")
@click.option("--faults", default=200, type=click.IntRange(len(kinds(3))), help="How many.")
@click.option("--brokers", default=3, type=click.Choice([1, 3]), help="One has full outages.")
@click.option(
    "--target",
    "targets",
    multiple=True,
    default=TARGET_NAMES,
    type=click.Choice(TARGET_NAMES),
    help="May be repeated.",
)
@click.option(
    "--checkpoint-apart",
    is_flag=True,
    help="Take the checkpoint out of the target's transaction. The run should then fail.",
)
def main(seed, faults, brokers, targets, checkpoint_apart):
    """Strike a private pipeline with faults, then compare its topic and targets with a model."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    targets = sorted(set(targets), key=TARGET_NAMES.index)
    folder = Path(tempfile.mkdtemp(prefix="oni-chaos-"))
    click.echo(f"Seed {seed}. The logs are in {folder}, and are kept unless the run passes.")
    with private_servers("kafka", *targets, brokers=brokers) as servers:
        try:
            outcome = run(
                servers,
                folder,
                seed,
                plan(seed, faults, targets, brokers),
                checkpoint_apart,
                click.echo,
            )
        except ChaosError as error:
            raise click.ClickException(str(error)) from None
    shutil.rmtree(folder)
    for kind, times in outcome.faults.most_common():
        click.echo(f"{times:6} {kind}")
    click.echo(
        f"Passed: {outcome.faults.total()} faults in {outcome.seconds:.0f} s, over "
        f"{outcome.processes} processes. The topic and {' and '.join(targets)} equal the model: "
        f"{outcome.changes} changes in {outcome.transactions} transactions, beside "
        f"{outcome.rollbacks} rollbacks. Publishing outlasted Kafka's time-out for "
        f"{outcome.outlasting} long transaction(s)."
    )


main(prog_name="python -m tests.chaos")
