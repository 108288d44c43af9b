"""The command lines of `oni table`."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from oni_shared.command import config_option, reporting_errors, verbose_option
from oni_shared.targets import target_sections

if TYPE_CHECKING:
    from oni_shared.config.kafka import KafkaConfig
    from oni_shared.kafka.control import ControlTopic

_names = click.argument("names", metavar="NAME...", nargs=-1, required=True)
_group = click.option("--group", metavar="GROUP", help="Only for this sink group. Default: all.")


def _timeout(default: float) -> Callable[[Any], Any]:
    return click.option(
        "--timeout",
        metavar="SECONDS",
        type=click.FloatRange(min=0),
        default=default,
        help=f"Give up after this long; 0 is never. Default: {default:g}.",
    )


@click.group()
def table() -> None:
    """Show and steer single tables, from any host that reaches Kafka.

    Each command waits for its result, and exits with 0 only if it succeeded.

    \b
    Examples:
      oni table list
      oni table release orders && dbaccess shop change.sql && oni table acquire orders
    """


@table.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON.")
@config_option
@verbose_option
def list_(as_json: bool, config_path: Path, verbose: bool) -> None:
    """Show each table's state at the source and in each sink group.

    \b
    Examples:
      oni table list
      oni table list --json | jq '.tables[] | select(.state != "streaming")'
    """
    from oni_producer.outputs.kafka.checkpoint import read_checkpoints
    from oni_producer.outputs.kafka.topics import Topics
    from oni_shared.record import json_text
    from oni_tools.table.screen import listing
    from oni_tools.table.states import table_statuses
    from oni_tools.terminal import printable

    with _reaching(config_path, verbose) as (kafka, control):
        Topics(kafka, may_create=False)
        tables = list(table_statuses(read_checkpoints(kafka), control).values())
        sees_groups = control.is_current.is_set()
        lines = listing(tables)
        if not sees_groups:
            lines.append(f"No group is shown. {kafka.control_topic}: {control.problem}.")
        if as_json:
            lines = [json_text({"version": 1, "sees_groups": sees_groups, "tables": tables})]
        click.echo("\n".join(map(printable, lines)))


@table.command()
@_names
@_timeout(600)
@config_option
@verbose_option
def release(**arguments: Any) -> None:
    """Take tables out of the capture, so that they can be altered.

    It waits for the transactions that are open on the source.

    \b
    Examples:
      oni table release orders informix.items
    """
    _act("release", **arguments)


@table.command()
@_names
@_timeout(600)
@config_option
@verbose_option
def acquire(**arguments: Any) -> None:
    """Capture released tables again, and publish what has changed in them.

    A renamed table answers to either name. A load that is needed goes on afterwards.

    \b
    Examples:
      oni table acquire orders informix.items
    """
    _act("acquire", **arguments)


@table.command()
@_names
@_group
@_timeout(0)
@config_option
@verbose_option
def reload(**arguments: Any) -> None:
    """Empty the targets' copies of tables, and load them again.

    It waits for the producer, and for each group that is running.

    \b
    Examples:
      oni table reload orders
      oni table reload all --group oni-postgres
    """
    _act("reload", **arguments)


@table.command()
@_names
@_group
@_timeout(0)
@config_option
@verbose_option
def resume(**arguments: Any) -> None:
    """Bring back tables that a sink has suspended, from the topic or by a load.

    \b
    Examples:
      oni table resume orders --group oni-postgres
      oni table resume all
    """
    _act("resume", **arguments)


def _act(action: str, timeout: float, config_path: Path, verbose: bool, **arguments: Any) -> None:
    from oni_tools.table import actions
    from oni_tools.table.desk import Desk
    from oni_tools.terminal import printable

    with _reaching(config_path, verbose) as (kafka, control):
        for line in getattr(actions, action)(Desk(kafka, control, timeout), **arguments):
            click.echo(printable(line))


@contextmanager
def _reaching(path: Path, verbose: bool) -> Iterator[tuple["KafkaConfig", "ControlTopic"]]:
    from oni_shared.config import load_config
    from oni_shared.kafka.clients import check_login, reaching
    from oni_tools.table.states import control_topic

    # Unwind as for Ctrl-C, so that what was asked is withdrawn.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with reporting_errors(verbose):
        kafka = load_config(path, (("source",), *target_sections())).kafka
        with reaching(kafka):
            check_login(kafka)
            with control_topic(kafka) as control:
                yield kafka, control
