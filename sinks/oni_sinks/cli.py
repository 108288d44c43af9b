"""The `oni-sink` command."""

import signal
import sys
from functools import partial
from typing import TYPE_CHECKING

import click

from oni_shared.command import CONTEXT_SETTINGS, reporting_errors, version_option
from oni_shared.targets import DEBEZIUM, SINK_NAMES
from oni_sinks.commands.common import anywhere, chosen_config, common_options, given, target_of
from oni_sinks.commands.dead_letters import dead_letters
from oni_sinks.commands.decisions import accept_change, accept_gap, take_over
from oni_sinks.commands.replay import replay
from oni_sinks.commands.reset import reset

if TYPE_CHECKING:
    from oni_shared.config import Config
    from oni_sinks.app import SinkApp
    from oni_sinks.health import Health


class _SinkGroup(click.Group):
    """A target's name is a subcommand that notes the name, and offers all of this again."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if ctx.parent is None and cmd_name.lower() in SINK_NAMES:
            ctx.meta["target"] = cmd_name.lower()
            return self
        if ctx.parent is None and cmd_name not in self.commands and cmd_name.isidentifier():
            ctx.fail(f"No target is called {cmd_name!r}. Choose from {', '.join(SINK_NAMES)}.")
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

    TARGET is postgres, mysql, mariadb, db2, oracle, odbc, informix or sqlite, or debezium to
    publish the changes as Debezium's events. It defaults to the one in target.mode.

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
    with reporting_errors(given("verbose")):
        name, config = chosen_config()
    if name == DEBEZIUM:
        _republish(config)
    else:
        _apply(name, config)


def _apply(name: str, config: "Config") -> None:
    with target_of(name, config) as (target, group):
        from oni_sinks.applying.applier import Applier
        from oni_sinks.applying.liaison import Liaison
        from oni_sinks.checks import check_all
        from oni_sinks.runner import Sink

        if given("check"):
            return check_all(target, group)
        # The applier needs the interpreter back after each statement, while the member is busy.
        sys.setswitchinterval(0.0001)
        until = given("until_caught_up")

        def applier(app: "SinkApp", health: "Health") -> Applier:
            liaison = Liaison(app.control, group)
            return Applier(target, group, app.member, health, app.stopping, until, liaison)

        return Sink(name, target.config, group, applier, given("metrics_port"), target.waited).run()


def _republish(config: "Config") -> None:
    with reporting_errors(given("verbose")):
        from oni_sinks.debezium.republisher import Republisher, check_settings, with_own_defaults
        from oni_sinks.runner import Sink

        config, group = config.for_target(DEBEZIUM), config.sink.group_of(DEBEZIUM)
        config = with_own_defaults(config)
        formats = check_settings(config, group, has_to_reach=given("check"))
        if not given("check"):
            republisher = partial(Republisher, config, formats, given("until_caught_up"))
            Sink(DEBEZIUM, config, group, republisher, given("metrics_port")).run()
