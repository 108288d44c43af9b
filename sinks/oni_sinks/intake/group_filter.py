"""Which records are this group's, when a load is addressed to one group or is yet to come."""

import logging
from functools import cache

from orjson import loads

from oni_shared.config.model import SinkConfig
from oni_shared.record import EVERY_GROUP, IN_LOAD, Header, Op
from oni_sinks.intake.holds import Holds
from oni_sinks.intake.tables import Tables
from oni_sinks.reading.merge import Entry
from oni_sinks.schema_changes.history import Ddl

log = logging.getLogger(__name__)

_LOAD_OPS = {Op.READ.value, Op.LOAD_BEGIN.value, Op.LOAD_END.value}


class GroupFilter:
    def __init__(self, sink: SinkConfig, tables: Tables, holds: Holds) -> None:
        self._tables, self._holds, self._states = tables, holds, tables.states
        self._ours = (EVERY_GROUP, tables.group)
        self._waits = sink.wait_for_load
        self._chooses = bool(sink.tables.include or sink.tables.exclude or self._waits)
        self._is_wanted = cache(tables.naming.is_wanted)
        self._has_begun: dict[tuple[str, str], bool] = {}
        self._schemas: dict[tuple[str, str], str] = {}

    @property
    def takes_all(self) -> bool:
        """Of the records that have no overlap."""
        return not (self._chooses or self._schemas or self._states.restricts)

    def overlaps(self, header: Header) -> bool:
        return header.overlap and (header.load is None or header.load in self._ours)

    def admits(self, entry: Entry) -> bool:
        name = entry.owner, entry.table
        # The schema rides on a table's first record, which may be one that is passed over.
        schema = self._schemas.pop(name, None)
        entry.schema = entry.schema or schema
        is_ours = self._is_ours(entry, name)
        if is_ours and self._states.restricts:
            is_ours = self._holds.admits(entry)
        if entry.schema and not is_ours:
            self._schemas[name] = entry.schema
        return is_ours

    def _is_ours(self, entry: Entry, name: tuple[str, str]) -> bool:
        load = entry.header.load
        if self._chooses and entry.op == Op.DDL and (old := Ddl.of(entry).change.old_name):
            self._has_begun.pop(name, None)
            self._has_begun.pop((old.owner, old.name), None)
            return self._is_wanted(*name) or self._is_wanted(old.owner, old.name)
        if self._chooses and not self._is_wanted(*name):
            return False
        # A change that a rewind repeats names no group.
        if load is None or load in self._ours:
            if entry.op == Op.LOAD_BEGIN:
                # A load for all that comes before the group's own is part of the past.
                if not self._waits or load != EVERY_GROUP or self._has_joined():
                    self._has_begun[name] = True
            elif entry.detail and loads(entry.detail).get(IN_LOAD):
                return False
        elif entry.op in _LOAD_OPS:
            return False
        if self._waits and name not in self._has_begun:
            self._has_begun[name] = self._tables.is_registered(*name)
            if not self._has_begun[name]:
                log.info("Passing over the changes of %s.%s until it is loaded.", *name)
        return self._has_begun.get(name, True)

    def _has_joined(self) -> bool:
        return any(self._has_begun.values()) or self._tables.has_any()
