"""Indexes and foreign keys, and the columns that must compare as they did for those to hold."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from oni_shared.schema import Key
from oni_shared.sql.ddl_model import ForeignKey, Index
from oni_shared.types import Family, Kind
from oni_sinks.dialects.limits import index_fault
from oni_tools.ddl.engines.base import Engine
from oni_tools.ddl.placement import Placed, Placement
from oni_tools.ddl.steps import Step

_Column = tuple[Placed, str]
_BLANKS = "trailing blanks count here, and did not in the source"


class _Link(NamedTuple):
    """A foreign key, in the target's names."""

    child: Placed
    key: ForeignKey
    parent: Placed

    @property
    def pairs(self) -> list[tuple[_Column, _Column]]:
        names = zip(self.key.columns, self.key.parent_columns, strict=True)
        return [((self.child, own), (self.parent, other)) for own, other in names]


class Keys:
    """Making it settles each table's padded columns."""

    def __init__(self, placement: Placement, engine: Engine) -> None:
        self._placement, self._engine = placement, engine
        self._links: list[_Link] = []
        self._omitted: list[Step] = []
        self._indexes: dict[Placed, list[Key]] = {}
        self._unique: dict[Placed, list[Key]] = {}
        for placed in placement:
            for key in placed.source.definition.foreign_keys:
                self._link(placed, key)
        if engine.pads:
            self._pad()
        self._referenced = {(k.parent, frozenset(k.key.parent_columns)) for k in self._links}
        self.indexes = [step for placed in placement for step in self._indexes_of(placed)]
        self._unpadded: list[Step] = []
        self._cascading: dict[Placed, set[Placed]] = defaultdict(set)
        self.foreign_keys = [*self._omitted, *map(self._foreign_key, self._links)]

    def paddings(self) -> Iterator[Step]:
        yield from self._unpadded
        for placed in (placed for placed in self._placement if placed.padded):
            action = self._engine.pad(placed)
            yield Step(
                "indexes", "padding", placed.table.full_name, action, needed_by="constraints"
            )

    def _link(self, child: Placed, key: ForeignKey) -> None:
        parent = self._placement.tables.get(key.parent)
        if parent is None:
            why = "that table is not in the target"
        elif len(key.parent_columns) != len(key.columns):
            why = "that table had no such key when this was defined"
        elif not (child.source.has(key.columns) and parent.source.has(key.parent_columns)):
            why = "a column is left out"
        elif child.source.treatment(key.columns) != parent.source.treatment(key.parent_columns):
            why = "its two ends are transformed differently"
        else:
            columns, referenced = child.landed(key.columns), parent.landed(key.parent_columns)
            key = replace(key, columns=columns, parent_columns=referenced)
            self._links.append(_Link(child, key, parent))
            return
        self._omitted.append(_step_of(child, key)._replace(omission=why))

    def _pad(self) -> None:
        """Columns that a foreign key joins go together. A type in `sink.types` stays as written."""
        placement = self._placement
        groups = {(p, name): {(p, name)} for p in placement for k in p.table.keys for name in k}
        for one, other in (pair for link in self._links for pair in link.pairs):
            joined = groups.get(one, {one}) | groups.get(other, {other})
            groups |= dict.fromkeys(joined, joined)
        chosen = {placed: placement.naming.chosen_types(placed.table) for placed in placement}
        fixed = {
            (placed, name)
            for placed, name in groups
            if name in chosen[placed]
            or placed.table.types[name].family is not Family.TEXT
            or index_fault(placement.dialect, [placed.types[name]])
        }
        for (placed, name), group in groups.items():
            if fixed.isdisjoint(group):
                placed.padded.add(name)

    def _indexes_of(self, placed: Placed) -> Iterator[Step]:
        table, definition = placed.table, placed.source.definition
        done = self._indexes[placed] = [
            *dict.fromkeys(filter(None, (table.primary_key, table.key)))
        ]
        self._unique[placed] = list(done)
        # Informix indexes every foreign key by itself, and applications count on that.
        implied = [Index("", key.columns) for key in definition.foreign_keys]
        for index in sorted([*definition.indexes, *implied], key=lambda index: not index.unique):
            columns = placed.landed(index.columns)
            step = Step("indexes", "index", f"{table.full_name} ({', '.join(columns)})")
            if not placed.source.has(index.columns):
                yield step._replace(omission="a column is left out")
            elif columns not in done:
                index = replace(index, columns=columns, descending=placed.landed(index.descending))
                yield self._index(placed, index, step)
        for column in list(placed.counters)[:1] if self._engine.indexes_counters else ():
            if not any(key[0] == column for key in done):
                step = Step(
                    "indexes", "index", f"{table.full_name} ({column})", needed_by="counters"
                )
                yield self._index(placed, Index("", (column,)), step)

    def _index(self, placed: Placed, index: Index, step: Step) -> Step:
        engine, columns, done = self._engine, index.columns, self._indexes[placed]
        if fault := index_fault(engine.dialect, [placed.types[name] for name in columns]):
            return step._replace(omission=f"it {fault}")
        # One is kept back for a counter, or for a table without a key.
        if 0 < engine.most_indexes <= len(done) + (not placed.table.key) + (not step.needed_by):
            return step._replace(omission=f"{engine.dialect.name} takes no more on one table")
        done.append(columns)
        name = self._placement.claim(index.name, placed, columns, "idx")
        if index.unique:
            self._unique[placed].append(columns)
        if engine.indexes_counters and columns[0] in placed.counters:
            step = step._replace(needed_by="counters")
        if index.unique and (placed, frozenset(columns)) in self._referenced:
            step = step._replace(needed_by="constraints")
            return step.taken(partial(engine.unique, placed, name, columns))
        if any(columns == placed.landed(k.columns) for k in placed.source.definition.foreign_keys):
            step = step._replace(needed_by=step.needed_by or "constraints")
        parts = (
            engine.quoted(column) + " DESC" * (column in index.descending) for column in columns
        )
        return step.taken(partial(engine.index, placed, name, ", ".join(parts), index.unique))

    def _foreign_key(self, link: _Link) -> Step:
        (child, key, parent), engine = link, self._engine
        step, partner = (
            _step_of(child, key),
            dict(zip(key.parent_columns, key.columns, strict=True)),
        )
        # MySQL wants the columns in the order of the parent's index.
        referenced = next((k for k in self._unique[parent] if set(k) == set(partner)), None)
        if referenced is None:
            return step._replace(omission="that table has no such key on the target")
        if why := self._obstacle(link):
            return step._replace(omission=why)
        body = (
            f"FOREIGN KEY ({engine.quoted(*(partner[name] for name in referenced))}) "
            f"REFERENCES {engine.dialect.qualify(parent.name)} ({engine.quoted(*referenced)})"
        )
        name = self._placement.claim(key.name, child, key.columns, "fkey")
        if padded := [column for column in key.columns if column in child.padded]:
            action = engine.drop_unpadded(child, name, padded[0])
            self._unpadded.append(
                Step("indexes", "padding", step.name, action, "", "", "constraints")
            )
        varying = (Kind.VARCHAR, Kind.NVARCHAR, Kind.LVARCHAR)
        ends = (end for pair in link.pairs for end in pair)
        if any(p.table.types[n].kind in varying and n not in p.padded for p, n in ends):
            step = step._replace(difference=_BLANKS * (engine.pads or engine.minds_blanks))
        return step.taken(partial(engine.foreign_key, child, name, body, key.cascades))

    def _obstacle(self, link: _Link) -> str | None:
        (child, key, parent), dialect = link, self._engine.dialect
        for (_, own), (_, other) in link.pairs:
            types = child.types[own], parent.types[other]
            if not self._engine.may_refer(*types):
                return "{} cannot refer to {} on {}. Make them alike in sink.types".format(
                    *types, dialect.name
                )
        if self._engine.most_indexes and key.columns not in self._indexes[child]:
            return "its columns have no index"
        if dialect.name == "mssql" and key.cascades and not self._has_one_path(parent, child):
            return "SQL Server lets a delete cascade to a table by one path only"
        return None

    def _has_one_path(self, parent: Placed, child: Placed) -> bool:
        """If so, it is noted."""
        reached = self._cascading
        above = {parent, *(table for table, below in reached.items() if parent in below)}
        below = {child, *reached[child]}
        if any(table in below or reached[table] & below for table in above):
            return False
        for table in above:
            reached[table] |= below
        return True


def _step_of(child: Placed, key: ForeignKey) -> Step:
    name = f"{child.table.full_name} ({', '.join(key.columns)}) to {key.parent}"
    return Step("constraints", "foreign key", name)
