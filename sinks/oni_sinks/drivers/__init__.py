"""Thin adapters over each database's driver."""

import logging
from importlib import import_module

from oni_shared.config import Config
from oni_shared.config.target import LoginConfig
from oni_shared.errors import ConfigError
from oni_sinks.drivers.base import Target

log = logging.getLogger(__name__)


def make_target(name: str, config: Config) -> Target:
    """The target, not yet connected: the class `<Name>Target` in the module of its name."""
    if (section := getattr(config.target, name)) is None:
        raise ConfigError(
            f"The configuration has no target.{name} section. "
            "Add it; config.yml.example shows its keys."
        )
    try:
        module = import_module(f"{__name__}.{name}")
    except ImportError as error:
        raise ConfigError(
            f"The driver for {name} cannot be loaded: {error}. In oni's folder, run "
            f"`pip install '.[{name}]'`; docs/targets.md lists the system packages that it needs."
        ) from None
    target: Target = getattr(module, f"{name.capitalize()}Target")(name, config)
    if isinstance(section, LoginConfig) and target.tls.wallet and not target.takes_wallet:
        log.warning("%s cannot use tls.wallet. Name PEM files in tls.ca, cert and key.", name)
    return target
