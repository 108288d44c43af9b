"""`${NAME}`, `${NAME:-default}` and `${file:PATH}` in a configuration's values."""

import os
import re
from pathlib import Path

from oni_shared.errors import ConfigError, file_errors
from oni_shared.text_files import decoded

REFERENCE = re.compile(r"\$(?P<escape>\$?)\{(?P<body>[^}]*)(?P<end>\}?)")

_VARIABLE = re.compile(r"([A-Za-z_]\w*)(?::-((?:(?!\$\{).)*))?", re.DOTALL)
_FILE = "file:"
_MAX_FILE_BYTES = 2**20


class NotHereError(ConfigError):
    """The reference is sound, but this process cannot follow it."""


def value_of(reference: re.Match[str]) -> str:
    """Raises ConfigError, which never quotes a value: it may be a password."""
    body = reference["body"]
    if reference["escape"]:
        return reference[0][1:]
    if reference["end"] and (variable := _VARIABLE.fullmatch(body)):
        name, default = variable.groups()
        if default is not None:
            return os.environ.get(name) or default
        if name not in os.environ:
            raise NotHereError(f"${{{name}}} is not set in the environment. Export it.")
        return os.environ[name]
    if reference["end"] and body.startswith(_FILE) and "${" not in body:
        return _content(Path(os.path.expanduser(body.removeprefix(_FILE))))  # noqa: PTH111
    raise ConfigError(
        "has a ${ that begins none of ${NAME}, ${NAME:-default} and ${file:/path}. "
        "Correct it, or write $${ for those two characters."
    )


def _content(path: Path) -> str:
    remedy = "Name a file that holds the value alone."
    with file_errors(f"cannot read {path}", remedy, NotHereError), path.open("rb") as file:
        content = file.read(_MAX_FILE_BYTES + 1)
    if len(content) > _MAX_FILE_BYTES:
        raise ConfigError(f"{path} is over 1 MB. {remedy}")
    return decoded(content, path, "utf-8", "Save it as UTF-8", ConfigError).rstrip("\r\n")
