"""The configuration in force: the file under the command line's flags, and its reloading."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path

from oni_producer.watching import channels
from oni_shared.config import Config, load_config
from oni_shared.config.fields import Section
from oni_shared.errors import ConfigError
from oni_shared.log import set_verbose
from oni_shared.targets import target_sections

log = logging.getLogger(__name__)

TUNABLE = (
    *(f"logging.{key}" for key in ("verbose", *channels.BY_KEY)),
    *(f"logging.{key}" for key in ("status_interval", "log_maxsize", "log_keep")),
    "threading.cdc_timeout",
)
_SINK_SECTIONS = (("sink",), *target_sections())


class Settings:
    def __init__(self, path: Path, flags: Mapping[str, object]) -> None:
        """`flags` holds values by `section.key`. They also outrank the file after a reload."""
        self._path = path
        self._flags = flags
        self.config = self._read()

    def apply_to_logging(self) -> None:
        set_verbose(self.config.logging.verbose)
        for key, channel in channels.BY_KEY.items():
            channel.switch(getattr(self.config.logging, key))

    def reload(self) -> None:
        try:
            fresh = self._read()
        except ConfigError as error:
            log.warning("Nothing was reloaded, and capture goes on as before. %s", error)
            return
        changed = list(_differences(self.config, fresh))
        if _sets_timeout(self.config) != _sets_timeout(fresh):
            changed = list(dict.fromkeys([*changed, "threading.cdc_timeout"]))
        tuned = [key for key in changed if key in TUNABLE]
        for key in tuned:
            section, name = key.split(".")
            source = getattr(fresh, section)
            self.config = _with(self.config, key, getattr(source, name))
            if name not in source.model_fields_set:
                getattr(self.config, section).model_fields_set.discard(name)
        self.apply_to_logging()
        log.info("Reloaded %s: %s.", self._path, ", ".join(tuned) or "no tunable key has changed")
        if fixed := [key for key in changed if key not in TUNABLE]:
            log.warning("Changed but not reloaded: %s. Restart to apply.", ", ".join(fixed))

    def _read(self) -> Config:
        config = load_config(self._path, unused=_SINK_SECTIONS)
        for key, value in self._flags.items():
            config = _with(config, key, value)
        return config


def _sets_timeout(config: Config) -> bool:
    """Unset, reads never wait, so to write out the default is a change."""
    return "cdc_timeout" in config.threading.model_fields_set


def _with(config: Config, key: str, value: object) -> Config:
    section, name = key.split(".")
    updated = getattr(config, section).model_copy(update={name: value})
    return config.model_copy(update={section: updated})


def _differences(old: Section, new: Section, prefix: str = "") -> Iterator[str]:
    """Names only, since a value may be a secret."""
    for name, field in type(old).model_fields.items():
        key, before, after = prefix + (field.alias or name), getattr(old, name), getattr(new, name)
        if isinstance(before, Section) and isinstance(after, Section):
            yield from _differences(before, after, f"{key}.")
        elif before != after:
            yield key
