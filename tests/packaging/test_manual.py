"""The pages that list keys and versions, and the example file, against the code."""

import pkgutil
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import get_args, get_origin

import pytest
import yaml
from pydantic import SecretStr

from oni_shared.config import Config, load_config
from oni_shared.config.fields import Section

CHECKOUT = Path(__file__).resolve().parents[2]
QUOTED = re.compile(r"`([^`]+)`")


def rows(page):
    lines = (CHECKOUT / page).read_text().splitlines()
    return [line[2:-2].split(" | ") for line in lines if line.startswith("| ")]


def section_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    if get_origin(annotation) is dict:
        return None
    return next(filter(None, map(section_in, get_args(annotation))), None)


def default_of(field):
    if field.is_required():
        return "required"
    match field.get_default(call_default_factory=True):
        case SecretStr() as secret:
            return secret.get_secret_value() or "unset"
        case Path() as path:
            return str(path)
        case (only,):
            return only
        case value:
            return "unset" if value in (None, "", (), {}) else value


def model_defaults(section=Config, prefix=""):
    for name, field in section.model_fields.items():
        key = prefix + (field.alias or name)
        if inner := section_in(field.annotation):
            yield from model_defaults(inner, f"{key}.")
        else:
            yield key, default_of(field)


def documented_defaults():
    """A table's heading names the sections that its keys are in."""
    for keys, default, _ in rows("docs/configuration.md"):
        if default == "Default":
            prefixes = [f"{section}." for section in QUOTED.findall(keys)] or [""]
            continue
        for key in QUOTED.findall(keys):
            yield from ((prefix + key, yaml.safe_load(default.strip("`"))) for prefix in prefixes)


def test_the_configuration_page_has_every_key_with_its_default_and_no_other():
    # The producer acts on this one only if the file sets it.
    model = dict(model_defaults()) | {"threading.cdc_timeout": "unset"}
    documented = [
        (key, default)
        for pattern, default in documented_defaults()
        for key in [key for key in model if fnmatchcase(key, pattern)] or [pattern]
    ]
    assert dict(documented) == model
    assert len(documented) == len(model)


def test_the_stored_formats_have_the_versions_that_the_page_gives():
    formats = [row[2:] for row in rows("docs/architecture.md") if len(row) == 4][1:]
    assert formats
    for version, constant in formats:
        assert str(pkgutil.resolve_name(constant.strip("`"))) == version, constant


@pytest.mark.parametrize("uncommented", [False, True])
def test_the_example_loads_without_warnings(uncommented, tmp_path, monkeypatch, caplog):
    text = (CHECKOUT / "config.yml.example").read_text()
    if uncommented:
        text = re.sub(r"(?m)^( *)# (?= *(?:\w+:|- ))", r"\1", text)
    for name in re.findall(r"\$\{(\w+)\}", text):
        monkeypatch.setenv(name, "a-password")
    (tmp_path / "cfg.yml").write_text(text)
    config = load_config(tmp_path / "cfg.yml")
    assert caplog.messages == []
    assert bool(config.buffering.memory_max_bytes) == bool(config.source.tables) == uncommented
