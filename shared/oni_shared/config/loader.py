"""Turns the file into a checked `Config`, reporting every problem at once."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from oni_shared.config.document import Document
from oni_shared.config.fields import Place
from oni_shared.config.model import Config
from oni_shared.config.unused_keys import nearest, unused_keys
from oni_shared.errors import ConfigError
from oni_shared.log import FORMATTER
from oni_shared.targets import TARGET_NAMES

log = logging.getLogger(__name__)

Settings = str | os.PathLike[str] | Config | Mapping[str, Any]


def load_config(path: Path, unused: tuple[Place, ...] = ()) -> Config:
    """Read the file. `unused` names the sections that only another program needs."""
    document = Document(path, unused)
    problems = dict(document.problems)
    values = document.values
    if isinstance(values, dict):
        # A key may be there only to hold an anchor.
        idle = document.aliased_sections - Config.model_fields.keys()
        values = {key: value for key, value in values.items() if key not in idle}
    try:
        config = Config.model_validate(values)
    except ValidationError as error:
        for details in error.errors(include_url=False):
            problems.setdefault(details["loc"], _explain(details))
    if problems:
        places = sorted(problems, key=document.line)
        raise ConfigError("\n".join(document.describe(p, problems[p]) for p in places))
    FORMATTER.is_json = config.logging.format == "json"
    _refuse_tls_for_nobody(config, document)
    for place, warning, _ in unused_keys(config):
        log.warning("%s", document.describe(place, warning))
    return config


def read_settings(config: Settings, unused: tuple[Place, ...]) -> Config:
    """As a Python program gives them."""
    if isinstance(config, str | os.PathLike):
        return load_config(Path(config), unused)
    try:
        return Config.model_validate(config)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}." for e in error.errors())
        raise ConfigError("\n".join(problems)) from None


def _explain(details: ErrorDetails) -> str:
    match details["type"]:
        case "missing":
            typed = nearest(str(details["loc"][-1]), list(details["input"]))
            return f"is required. Is {typed!r} meant for it?" if typed else "is required. Add it."
        case "model_type" | "dict_type":
            return "should be a section of `key: value` lines."
        case "tuple_type":
            return "should be a list."
    message = details["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return message if message.endswith((".", "?")) else f"{message}."


def _refuse_tls_for_nobody(config: Config, document: Document) -> None:
    """It would look as if it covered Kafka."""
    target = config.target
    has_database = any(document.mentions(("target", name)) for name in TARGET_NAMES)
    if (
        target.tls.is_wanted
        and target.kafka
        and "ssl" not in target.kafka.protocol
        and not has_database
    ):
        problem = (
            "it serves only databases, and Kafka is not encrypted. "
            "Set target.kafka.security_protocol, or remove it."
        )
        raise ConfigError(document.describe(("target", "tls"), problem))
