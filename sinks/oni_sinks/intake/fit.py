"""Compares a target table with its source when it is first used, and says what may not fit.

The `skip_*` keys silence these warnings. They do not let a value be changed.
"""

import logging
from collections.abc import Collection
from dataclasses import replace
from functools import cache

from oni_shared.errors import OniError
from oni_shared.schema import Table
from oni_shared.types import Family, Kind
from oni_sinks.dialects.layout import Layout
from oni_sinks.dialects.storage import Storage
from oni_sinks.dialects.values import risks
from oni_sinks.drivers.base import Target
from oni_sinks.naming import Naming
from oni_sinks.writing.replica import Replica

log = logging.getLogger(__name__)


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


class Fit:
    def __init__(self, target: Target, naming: Naming) -> None:
        self._naming = naming
        self._dialect = target.dialect
        self._config = target.config
        self._charset_fault = None if target.config.skip_charset_check else target.charset_fault()
        if self._charset_fault is not None:
            _warn_once(
                f"The session with {target.name} is not in Unicode: {self._charset_fault}. "
                "Text beyond ASCII will stop the sink."
            )

    def usable(self, source: Table, layout: Layout) -> Layout:
        """The layout as this session can fill it."""
        if self._charset_fault is None:
            return layout
        for name, type_ in source.types.items():
            if type_.kind in (Kind.NCHAR, Kind.NVARCHAR):
                raise OniError(
                    f"{source.full_name}.{name} is {type_}, and the target's session would damage "
                    f"it: {self._charset_fault}. Correct the client's character set."
                )
        columns = (replace(c, storage=replace(c.storage, encoding="ascii")) for c in layout.columns)
        return replace(layout, columns=tuple(columns))

    def report(self, replica: Replica) -> None:
        config, own_types = self._config, self._naming.column_types(replica.source)
        for warning in self._naming.unmatched_columns(replica.source):
            _warn_once(warning)
        for name, column in replica.columns.items():
            type_, storage = replica.source.types[name], column.storage
            if config.skip_charset_check:
                storage = replace(storage, encoding=None)
            if type_.family is Family.DECIMAL and config.logging.skip_decimal_check:
                continue
            if risks(type_, storage) and not self._is_as_created(column.storage, own_types[name]):
                floating = "floating " if type_.scale is None else ""
                charset = f" in {storage.encoding}" if storage.encoding else ""
                _warn_once(
                    f"{replica.name}.{column.name} is {column.spelling}{charset}, which cannot "
                    f"hold every value of the source's {floating}{type_}. One that it would change "
                    "will stop the sink."
                )
        for name in sorted(replica.generated):
            _warn_once(
                f"The target computes {replica.name}.{name}, so the source's values are not "
                "written. `oni verify` shows where they differ."
            )
        if replica.key and not replica.key_is_enforced:
            _warn_once(
                f"{replica.name} has no unique index on ({', '.join(replica.key)}). "
                "Changes may scan it, and a duplicate is not noticed. Add one."
            )

    def report_unmatched(self, tables: Collection[tuple[str, str]]) -> None:
        for setting in self._naming.unmatched(tables):
            _warn_once(f"{setting} matches no table that has reached this sink so far.")

    def _is_as_created(self, found: Storage, own_type: str) -> bool:
        """The limits of the types that the sink chooses are in the manual."""
        own = self._dialect.storage(own_type)
        is_alike = replace(found, folds=own.folds, zone=own.zone) == own
        return is_alike and self._charset_fault is None
