"""How the unload files were written, from the configuration or from Informix's variables."""

import os
import re
from typing import NamedTuple

from oni_producer.sources.dbexport.code_set import CodeSet
from oni_shared.config.source import SourceConfig
from oni_shared.errors import ConfigError

_DBDATE = re.compile(r"(MDY[24]?|DMY[24]?|Y[24]?MD|Y[24]?DM|MY[24]?D|DY[24]?M)[-/.0]?")
_DBMONEY = re.compile(r"([^0-9.,]*)([.,]?)([^0-9.,]*)")
_DELIMITER = re.compile(r"[^0-9a-fA-F\\\r\n]")


class Money(NamedTuple):
    front: str
    point: str
    back: str


class Notation(NamedTuple):
    code_set: CodeSet
    delimiter: str
    date_order: str
    """Such as DMY. Empty if nobody has said."""
    money: Money


def notation(config: SourceConfig, code_set: CodeSet, schema_delimiter: str | None) -> Notation:
    delimiter, name = _setting(config.dbdelimiter, "dbdelimiter")
    if not config.dbdelimiter:
        delimiter = schema_delimiter or delimiter or "|"
    if not _DELIMITER.fullmatch(delimiter):
        raise ConfigError(
            f"{name} is {delimiter!r}. Give one character that is no hexadecimal digit, backslash "
            'or line end. In YAML, a tab is "\\t" in double quotes.'
        )
    dbdate, name = _setting(config.dbdate, "dbdate")
    if dbdate and not _DBDATE.fullmatch(dbdate.strip().upper()):
        raise ConfigError(f"{name} is {dbdate!r}. Give a form such as MDY4/, DMY4. or Y4MD-.")
    order = "".join(filter(str.isalpha, dbdate.upper()))
    dbmoney, name = _setting(config.dbmoney, "dbmoney")
    if not (money := _DBMONEY.fullmatch(dbmoney or "$.")):
        raise ConfigError(
            f'{name} is {dbmoney!r}. Give the decimal separator, "." or ",", with any currency '
            "symbol before or after it."
        )
    front, point, back = (part.strip() for part in money.groups())
    return Notation(code_set, delimiter, order, Money(front, point or ".", back))


def _setting(configured: str, key: str) -> tuple[str, str]:
    """The value, and the name by which a message calls it."""
    if not configured and (inherited := os.environ.get(key.upper())):
        return inherited, f"{key.upper()}, which stands in for source.{key},"
    return configured, f"source.{key}"
