"""One table's transforms: the table that targets see, and its rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from oni_producer.model.selection import find_column
from oni_producer.stages.transforms.operations import operation, sharing
from oni_producer.stages.transforms.predicate import parse_predicate
from oni_shared.config.source import TransformConfig
from oni_shared.core.image import Row
from oni_shared.errors import ConfigError, TableError
from oni_shared.schema import Key, Table
from oni_shared.sql.tokens import SqlError
from oni_shared.types import LARGE_OBJECTS

_Step = Callable[[Any, Row], Any]
"""From the value so far and the untransformed row, to the next value."""


class TableTransform:
    """Raises ConfigError for rules that the table cannot take."""

    def __init__(self, source: Table, rules: Sequence[TransformConfig]) -> None:
        self.source = source
        self.rules: dict[str, list[TransformConfig]] = {}
        """Those that change values, by the source's name of the column."""
        self._columns = {column.name: column for column in source.columns}
        self._names: dict[str, str] = {}
        self._steps: list[tuple[str, _Step]] = []
        self._tested: dict[str, set[str]] = {}
        self._merging: set[str] = set()
        """Columns whose different values may become equal."""
        for rule in rules:
            self._add(rule)
        self._check_names()
        self._check_keys()
        self.table = self._transformed() if rules else source
        """The table that outputs and targets see."""

    def row(self, image: Row, lsn: int = 0) -> Row:
        """The image that outputs see. A column that is absent stays so. Raises TableError."""
        row = image.copy()
        try:
            for name, step in self._steps:
                if name in row:
                    row[name] = step(row[name], image)
        except ValueError as error:
            position = f"LSN {lsn:#x}" if lsn else "a row read from the table"
            raise TableError(
                self.source.full_name,
                f"{self._where(name)}, {position}: {error}. Give its cast in source.tables a "
                "type that holds the value, or remove the cast.",
                {name: image[name] for name in self.source.key if name in image},
            ) from None
        if names := self._names:
            return {names.get(name, name): value for name, value in row.items()}
        return row

    def renamed(self, names: Key) -> Key:
        return tuple(self._names.get(name, name) for name in names)

    @property
    def hidden(self) -> Key:
        """The columns whose values are secret in some rows, by the names that outputs see."""
        rules = self.rules.items()
        return self.renamed(tuple(n for n, own in rules if any(r.op != "cast" for r in own)))

    def tested_for(self, names: Iterable[str]) -> Key:
        """The columns on which `when` makes the fate of these depend."""
        return tuple(sorted({each for name in names for each in self._tested.get(name, ())}))

    def _where(self, column: str) -> str:
        return f"Table {self.source.full_name}, column {column}"

    def _add(self, rule: TransformConfig) -> None:
        name = find_column(self.source.types, rule.column)
        if name is None:
            raise ConfigError(
                f"source.tables: {self.source.full_name} has no captured column {rule.column!r} "
                f"to {rule.op}. Choose from {', '.join(self.source.types)}."
            )
        if rule.rename and self._names.setdefault(name, rule.rename) != rule.rename:
            raise ConfigError(f"{self._where(name)}: it is renamed twice. Keep one name.")
        if rule.op == "rename":
            return
        try:
            self._steps.append((name, self._step(rule, name)))
        except SqlError as error:
            raise ConfigError(f"{self._where(name)}, `when`: {error.reason}.") from None
        except ValueError as error:
            raise ConfigError(f"{self._where(name)}, {rule.op}: {error}.") from None
        self.rules.setdefault(name, []).append(rule)

    def _step(self, rule: TransformConfig, name: str) -> _Step:
        column = self._columns[name]
        result, convert, keeps_apart = operation(rule, column, self._where(name))
        # Under `when`, one row's result can equal another row's untouched value.
        if not keeps_apart or rule.when is not None:
            self._merging.add(name)
        if rule.when is None:
            self._columns[name] = result
            return lambda value, row: convert(value)
        holds, tested = parse_predicate(rule.when, self.source)
        self._tested.setdefault(name, set()).update(tested)
        self._columns[name], passed_over, picked = sharing(column, result)
        # A value is hidden unless the condition is known to be false.
        picks = (True,) if rule.op == "cast" else (True, None)
        return lambda value, row: (
            picked(convert(value)) if holds(row) in picks else passed_over(value)
        )

    def _check_names(self) -> None:
        uses = Counter(name.lower() for name in self.renamed(tuple(self._columns)))
        for name, new_name in self._names.items():
            if uses[new_name.lower()] > 1:
                raise ConfigError(
                    f"{self._where(name)}: another column is called {new_name} too. "
                    "Choose another name for `rename`."
                )

    def _check_keys(self) -> None:
        """Without a key, rows that become equal are interchangeable, so any of them will do."""
        keys = self.source.keys
        intact = [key for key in keys if self._merging.isdisjoint(key)]
        for key in (key for key in keys if key not in intact):
            # A key that holds another stays unique, but a target's primary key cannot take NULL.
            is_main = key in (self.source.key, self.source.primary_key)
            if is_main or not any(set(key).issuperset(other) for other in intact):
                name = next(name for name in key if name in self._merging)
                raise ConfigError(
                    f"{self._where(name)}: its transform could give two rows the same key "
                    f"({', '.join(key)}). Use hash without `when`, or leave the column out with "
                    f'`columns: ["!{name}"]`.'
                )
        for name in {name for key in keys for name in key} or self._columns:
            type_ = self._columns[name].type
            if type_.kind in LARGE_OBJECTS and self.source.types[name].kind not in LARGE_OBJECTS:
                raise ConfigError(
                    f"{self._where(name)}: rows are found by this column, and its transform makes "
                    f"it {type_}, which targets cannot compare. Make the result shorter."
                )

    def _transformed(self) -> Table:
        source = self.source
        columns = (replace(c, name=self._names.get(n, n)) for n, c in self._columns.items())
        return replace(
            source,
            columns=tuple(columns),
            primary_key=self.renamed(source.primary_key),
            unique=tuple(map(self.renamed, source.unique)),
            configured_key=self.renamed(source.configured_key),
        )
