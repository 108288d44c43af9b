"""Works out a table's change as targets see it: behind its column filters and transforms."""

from collections.abc import Sequence
from dataclasses import replace

from oni_producer.model.catalog import CatalogColumn, CatalogTable
from oni_producer.model.selection import entries_for, passes_filters
from oni_producer.model.shapes import Lineage, by_name, reuses_a_name
from oni_producer.schema_changes.archive import SchemaArchive
from oni_producer.stages.transforms import Transforms
from oni_shared.config.source import TableConfig
from oni_shared.core.image import Row
from oni_shared.core.sqltext import identifier
from oni_shared.errors import ConfigError, OniError
from oni_shared.schema import Column, Key, Table
from oni_shared.schema_change import Add, Drop, Modify, Rekey, Rename, Step, widens
from oni_shared.sql.ddl_model import ColumnDefinition
from oni_shared.types import LARGE_OBJECTS, SERIALS, Kind

_PADDED = (Kind.CHAR, Kind.NCHAR)


class Difference:
    """Raises OniError for a change that a person must explain, or that would bare a column."""

    def __init__(
        self,
        was_listed: CatalogTable,
        listed: CatalogTable,
        table: Table,
        entries: Sequence[TableConfig],
        archive: SchemaArchive,
    ) -> None:
        old = was_listed.columns
        self.has_other_columns = old != listed.columns
        self._listed = listed
        self._table = table
        self._entries = entries_for(listed, entries)
        self._transforms = Transforms(entries)
        self._transform = self._transforms.of(table)
        self._old = {column.name: column for column in old}
        self.doubts: list[str] = []
        """Why the steps alone may not give targets the source's values."""
        lineage = archive.lineage(old, listed)
        if lineage is None:
            lineage = by_name(old, listed.columns)
            self._refuse_possible_rename(lineage, archive)
        for name, was in lineage.items():
            if was not in (None, name):
                self._refuse_other_treatment(str(was), name)
        if reuses_a_name(old, lineage):
            self.doubts.append("a column has taken another's name")
            lineage = by_name(old, listed.columns)
        self._lineage = lineage
        self._was = {c.name: earlier for c in table.columns if (earlier := self._earlier(c))}
        self.added = [column for column in table.columns if column.name not in self._was]
        for column in table.columns:
            self._doubt(column)
        self._rekey = self._new_key(was_listed)

    def steps(self, fills: Row) -> tuple[Step, ...]:
        """`fills` is what old rows hold in the added columns, on the source."""
        transform, table = self._transform, self._table
        columns = tuple(self._was.get(column.name, column) for column in table.columns)
        before = self._transforms.of(replace(table, columns=columns)).table
        gone = [name for name in self._old if name not in self._lineage.values()]
        steps: list[Step] = [Drop(name) for name in gone if self._is_shown(name)]
        for own, was, now in zip(
            table.columns, before.columns, transform.table.columns, strict=True
        ):
            name = own.name
            if name not in self._was:
                is_known = name in fills and not self._is_conditional(name)
                fill = transform.row({name: fills[name]})[now.name] if is_known else None
                steps.append(Add(now, fill))
                continue
            if (old_name := self._lineage[name]) and old_name not in (name, now.name):
                steps.append(Rename(old_name, now.name))
            if was != now:
                steps.append(Modify(now, was))
        # A transform may give a new column the name of one that has gone.
        kept = transform.table.types
        steps = [step for step in steps if not (isinstance(step, Drop) and step.name in kept)]
        return (*steps, *filter(None, [self._rekey]))

    def _new_key(self, was_listed: CatalogTable) -> Rekey | None:
        table, shown = self._table, self._transform.table
        now_called = {was: name for name, was in self._lineage.items()}
        seen_as = dict(zip(table.types, shown.types, strict=True))

        def was_usable(key: Key) -> bool:
            return all(
                now_called[n] in table.types if n in now_called else self._is_shown(n) for n in key
            )

        def seen(key: Key, old_names: bool) -> Key:
            own = {n: now_called.get(n, n) for n in key}
            return tuple(
                n if old_names and seen_as.get(own[n], own[n]) == own[n] else seen_as.get(own[n], n)
                for n in key
            )

        primary = was_listed.key if was_listed.key and was_usable(was_listed.key) else ()
        configured = tuple(self._lineage[name] or name for name in table.configured_key)
        key = configured or primary or next(filter(was_usable, was_listed.unique), ())
        before = {*seen(primary, False)}, {*seen(key, False)}
        if before == ({*shown.primary_key}, {*shown.key}):
            return None
        # Only under a wider key do the older changes, if they come again, still find their rows.
        if not (key and before[1] <= {*shown.key}):
            self.doubts.append("its rows are found by another key")
        return Rekey(shown.primary_key, shown.key, seen(primary, True), seen(key, True))

    def _earlier(self, column: Column) -> Column | None:
        """The column as it was, under its present name. None if targets lack it."""
        old = self._old.get(self._lineage[column.name] or "")
        if old is None:
            return None
        now = next(each for each in self._listed.columns if each.name == column.name)
        type_ = column.type if old.type == now.type else ColumnDefinition("", old.type).type
        if type_ is None:
            return None
        return Column(column.name, type_, old.nullable or type_.kind in LARGE_OBJECTS)

    def _doubt(self, column: Column) -> None:
        name, was = column.name, self._was.get(column.name)
        if was is None:
            if column.type.kind in SERIALS or self._lineage[name] or self._is_conditional(name):
                self.doubts.append(f"old rows differ in the new column {name}")
        elif was.type != column.type:
            pads_alike = (was.type.kind in _PADDED) == (column.type.kind in _PADDED)
            if not (widens(was.type, column.type) and pads_alike) or name in self._transform.rules:
                self.doubts.append(f"the new type of {name} may have changed its values")

    def _is_conditional(self, name: str) -> bool:
        return any(rule.when for rule in self._transform.rules.get(name, ()))

    def _is_shown(self, name: str) -> bool:
        return passes_filters(name, self._entries)

    def _refuse_possible_rename(self, lineage: Lineage, archive: SchemaArchive) -> None:
        gone = [name for name in self._old if name not in lineage]
        new = [column for column in self._listed.columns if lineage[column.name] is None]
        if gone and new and any(map(self._is_shown, [*gone, *(c.name for c in new)])):
            raise OniError(_question(self._listed, gone, new, archive.place(self._listed)))

    def _refuse_other_treatment(self, was: str, name: str) -> None:
        ruled = {rule.column.lower() for entry in self._entries for rule in entry.transform}
        loses_rule = was.lower() in ruled and name.lower() not in ruled
        if loses_rule or self._is_shown(was) != self._is_shown(name):
            raise ConfigError(
                f"Table {self._listed.full_name}: column {was} is now called {name}, and "
                "source.tables treats the two differently. Have its `columns` cover both names "
                "alike, give its transforms the new name, and start again."
            )


def _question(table: CatalogTable, gone: list[str], new: list[CatalogColumn], place: str) -> str:
    name, dropped = identifier(table.name), ", ".join(map(identifier, gone))
    added = ", ".join(f"{identifier(column.name)} {column.type}" for column in new)
    return (
        f"Table {table.full_name} has lost ({dropped}) and gained ({added}). That may be a rename, "
        f"in which a DROP would lose the values. Write the statements that you ran in {place}, "
        f"and start again. For a rename: RENAME COLUMN {name}.{identifier(gone[0])} TO "
        f"{identifier(new[0].name)}; otherwise: ALTER TABLE {name} DROP ({dropped}), ADD ({added});"
    )
