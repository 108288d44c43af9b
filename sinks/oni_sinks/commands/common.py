"""The options that every level of `oni-sink` takes, and the target that they choose."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.core import ParameterSource

from oni_shared.command import CONFIG_OPTION, reporting_errors
from oni_shared.errors import ConfigError
from oni_shared.targets import DEBEZIUM, SINK_NAMES, target_sections

if TYPE_CHECKING:
    from oni_shared.config import Config
    from oni_sinks.drivers.base import Target

_Command = TypeVar("_Command", bound=Callable[..., Any])


def _keep(context: click.Context, option: click.Parameter, value: object) -> None:
    name = str(option.name)
    if context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
        context.meta[name] = value
    context.meta.setdefault(name, value)


def anywhere(*names: str, **settings: Any) -> Callable[[_Command], _Command]:
    """An option that may stand before or after a subcommand. `given` reads it."""
    return click.option(*names, expose_value=False, callback=_keep, **settings)


def given(name: str) -> Any:
    return click.get_current_context().meta.get(name)


def common_options(command: _Command) -> _Command:
    command = anywhere("-v", "--verbose", is_flag=True, help="Log more.")(command)
    return anywhere("-c", "--config", **CONFIG_OPTION)(command)


def chosen_config(with_kafka: bool = True) -> tuple[str, "Config"]:
    """With the target's name."""
    from oni_shared.config import load_config

    name = given("target")
    others = target_sections(but=name) if name else ()
    others += () if with_kafka else (("target", "kafka"),)
    config = load_config(Path(given("config")), unused=(("source",), *others))
    name = name or next((mode for mode in config.target.mode if mode in SINK_NAMES), None)
    if name is None:
        raise ConfigError(f"Name the target: oni-sink {' | '.join(SINK_NAMES)}")
    return name, config


@contextmanager
def target_of(name: str, config: "Config", logs_in: bool = True) -> Iterator[tuple["Target", str]]:
    """The target, not yet connected, and its consumer group. An error ends the command."""
    with reporting_errors(given("verbose")):
        from oni_shared.kafka.clients import check_login
        from oni_sinks.drivers import make_target

        if name == DEBEZIUM:
            raise ConfigError(
                "This command is for a database. Kafka's own tools reset the group of debezium."
            )
        with closing(make_target(name, config)) as target:
            group = config.sink.group_of(name)
            if logs_in:
                check_login(config.kafka, group)
            yield target, group


def chosen_target(
    with_kafka: bool = True, needs_broker: bool = True
) -> AbstractContextManager[tuple["Target", str]]:
    with reporting_errors(given("verbose")):
        return target_of(*chosen_config(with_kafka), with_kafka and needs_broker)
