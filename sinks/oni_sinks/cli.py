"""The `oni-sink` command."""

import signal
import sys

import click

from oni_shared.command import CONTEXT_SETTINGS, version_option
from oni_shared.targets import TARGET_NAMES
from oni_sinks.commands.common import anywhere, chosen_target, common_options, given
from oni_sinks.commands.dead_letters import dead_letters
from oni_sinks.commands.decisions import accept_change, accept_gap, take_over
from oni_sinks.commands.replay import replay
from oni_sinks.commands.reset import reset


class _SinkGroup(click.Group):
    """A target's name is a subcommand that notes the name, and offers all of this again."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if ctx.parent is None and cmd_name.lower() in TARGET_NAMES:
            ctx.meta["target"] = cmd_name.lower()
            return self
        if ctx.parent is None and cmd_name not in self.commands and cmd_name.isidentifier():
            ctx.fail(f"No target is called {cmd_name!r}. Choose from {', '.join(TARGET_NAMES)}.")
        return super().get_command(ctx, cmd_name)


@click.group(
    cls=_SinkGroup,
    commands=[accept_change, accept_gap, dead_letters, replay, reset, take_over],
    invoke_without_command=True,
    subcommand_metavar="[TARGET] [COMMAND]",
    context_settings=CONTEXT_SETTINGS,
)
@common_options
@anywhere("--until-caught-up", is_flag=True, help="Exit once the topic's end is applied.")
@anywhere("--check", is_flag=True, help="Run the start-up checks, change nothing, and exit.")
@anywhere(
    "--metrics-port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help="Serve /metrics and /healthz here, whatever the file says; 0 for nowhere.",
)
@version_option
def main() -> None:
    """Apply the topic's changes to a database, each exactly once.

    TARGET is postgres, mysql, mariadb, db2, oracle, odbc, informix or sqlite. It defaults to the
    one in target.mode.

    \b
    Examples:
      oni-sink postgres -c cfg.yml
      oni-sink sqlite --until-caught-up
      oni-sink postgres dead-letters list
    """
    if click.get_current_context().invoked_subcommand is not None:
        return
    # Until the sink runs there is nothing to finish.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with chosen_target() as (target, group):
        from oni_sinks.app import Sink
        from oni_sinks.checks import check_all

        if given("check"):
            check_all(target, group)
        else:
            sink = Sink(target, group, given("until_caught_up"))
            with sink.monitored(given("metrics_port")):
                sink.run()
