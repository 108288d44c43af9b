"""The `oni` command. Each subcommand imports its code late, so that `--help` is quick."""

import signal

import click

from oni_shared.command import CONTEXT_SETTINGS, reporting_errors, version_option
from oni_tools.assess.cli import assess
from oni_tools.conform.cli import conform
from oni_tools.cutover.cli import cutover
from oni_tools.ddl.cli import ddl
from oni_tools.doctor.cli import doctor
from oni_tools.table.cli import table
from oni_tools.topic.cli import status, tail
from oni_tools.translate_cli import translate
from oni_tools.verify.cli import verify


@click.group(
    commands=[assess, conform, cutover, ddl, doctor, status, table, tail, translate, verify],
    context_settings=CONTEXT_SETTINGS,
)
@version_option
def main() -> None:
    """Tools for replicating Informix through Kafka. See also oni-producer and oni-sink.

    \b
    Examples:
      oni demo
      oni verify postgres -c cfg.yml
    """


@main.command()
@click.option("--brokers", metavar="HOST:PORT", help="Use this Kafka, not the built-in broker.")
@click.option("--postgres", "postgres_url", metavar="URL", help="Use this database, not SQLite.")
def demo(brokers: str | None, postgres_url: str | None) -> None:
    """Replicate a small shop and check every row.

    Needs no server and no configuration. On real servers it works in topics and a schema of its
    own, named oni_demo_..., and removes them afterwards.

    \b
    Examples:
      oni demo
      oni demo --brokers 127.0.0.1:9092 --postgres postgresql://oni@127.0.0.1/dw
    """
    from oni_tools.demo.run import run_demo

    # Unwind as for Ctrl-C, so that the child processes and scratch objects go too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with reporting_errors():
        run_demo(brokers, postgres_url)
