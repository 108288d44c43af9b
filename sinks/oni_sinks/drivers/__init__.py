"""Thin adapters over each database's driver."""

from importlib import import_module

from oni_shared.config import Config
from oni_shared.errors import ConfigError
from oni_shared.targets import ADDED_TARGETS
from oni_sinks.drivers.base import Target


def make_target(name: str, config: Config) -> Target:
    """The target, not yet connected: the class `<Name>Target` in the module of its name."""
    if getattr(config.target, name) is None:
        raise ConfigError(
            f"The configuration has no target.{name} section. "
            "Add it; config.yml.example shows its keys."
        )
    if name in ADDED_TARGETS:
        return _added(name, config)
    try:
        module = import_module(f"{__name__}.{name}")
    except ImportError as error:
        raise ConfigError(
            f"The driver for {name} cannot be loaded: {error}. In oni's folder, run "
            f"`pip install '.[{name}]'`; docs/targets.md lists the system packages that it needs."
        ) from None
    target: Target = getattr(module, f"{name.capitalize()}Target")(name, config.for_target(name))
    return target


def _added(name: str, config: Config) -> Target:
    entry = ADDED_TARGETS[name]
    try:
        target: Target = entry.load()(name, config.for_target(name))
    except (ImportError, AttributeError) as error:
        raise ConfigError(
            f"The target {name} cannot be loaded from {entry.value}: {error}. "
            "Install its package again."
        ) from None
    return target
