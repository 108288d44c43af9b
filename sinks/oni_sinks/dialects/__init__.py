"""What each SQL engine spells differently. Pure: no driver and no I/O."""

from importlib import import_module

from oni_sinks.dialects.base import Dialect


def dialect_named(name: str) -> Dialect:
    """Each dialect is the module of its name, and the class of that name capitalised."""
    dialect: Dialect = getattr(import_module(f"{__name__}.{name}"), name.capitalize())()
    return dialect
