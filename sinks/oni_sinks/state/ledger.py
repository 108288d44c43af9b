"""One of the sink's own tables. In most, each row belongs to one group and topic."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from oni_shared.errors import OniError
from oni_shared.schema import Column, Table
from oni_shared.types import Family, parse_type
from oni_sinks.dialects.base import TableName
from oni_sinks.drivers import catalog
from oni_sinks.drivers.base import DataFaultError, Fault, Target, TargetError

FORMAT_VERSION = 1
# Of a replay. No topic can have this name.
NO_TOPIC = "(archives)"
Fields = Mapping[str, Any]
SCOPE = {"group_id": "varchar(200)", "topic": "varchar(249)"}


def topic_of(target: Target) -> str:
    kafka = target.config.target.kafka
    return kafka.topic if kafka else NO_TOPIC


def ledger_table(
    name: str, key: Mapping[str, str], others: Mapping[str, str], is_scoped: bool = True
) -> Table:
    """Columns are given by their Informix types, which every dialect can create."""
    key = {**SCOPE, **key} if is_scoped else key
    types = {**key, **others, "format_version": "smallint"}
    columns = tuple(Column(column, parse_type(type_)) for column, type_ in types.items())
    return Table("oni", name, columns, primary_key=tuple(key))


def _within(table: Table, longest_key: int) -> Table:
    """Shortens the key's texts in proportion, leaving each column room for its overhead."""
    room = longest_key - 12 * len(table.key)
    wanted = sum(table.types[name].length for name in table.key)
    if not longest_key or wanted <= room:
        return table
    columns = tuple(
        replace(c, type=replace(c.type, length=c.type.length * room // wanted))
        if c.name in table.key
        else c
        for c in table.columns
    )
    return replace(table, columns=columns)


class Ledger:
    def __init__(self, target: Target, table: Table, group: str | None, topic: str = "") -> None:
        """With no group, it reaches every row."""
        self._target = target
        self._dialect = target.dialect
        self._table = _within(table, target.dialect.longest_key)
        self._scope = {"group_id": group, "topic": topic or topic_of(target)} if group else {}
        self.name = TableName(catalog.default_schema(target), target.dialect.fold(table.name))

    def exists(self) -> bool:
        return catalog.exists(self._target, self.name)

    def ensure(self) -> None:
        if not self.exists():
            statement = self._dialect.create_table(self.name, self._table)
            catalog.create(self._target, self.name, statement)

    def select(self, *, without: Sequence[str] = (), **where: Any) -> list[dict[str, Any]]:
        """In the order of the key. `without` leaves out columns too large to want."""
        names = [name for name in self._table.types if name not in without]
        condition, values = self._where(where)
        rows = self._target.query(
            f"SELECT {self._dialect.folded_list(names)} FROM {self._dialect.qualify(self.name)} "
            f"WHERE {condition} ORDER BY {self._dialect.folded_list(self._table.key)}",
            values,
        )
        found = [dict(zip(names, map(self._plain, names, row), strict=True)) for row in rows]
        if any(row["format_version"] != FORMAT_VERSION for row in found):
            raise OniError(f"A later release of oni wrote {self.name}. Upgrade this one.")
        return found

    def count(self) -> int:
        condition, values = self._where({})
        name = self._dialect.qualify(self.name)
        return int(
            self._target.query(f"SELECT COUNT(*) FROM {name} WHERE {condition}", values)[0][0]
        )

    def counts(self, column: str) -> dict[str, int]:
        """How many rows have each value."""
        condition, values = self._where({})
        name, listed = self._dialect.qualify(self.name), self._dialect.folded_list([column])
        query = f"SELECT {listed}, COUNT(*) FROM {name} WHERE {condition} GROUP BY {listed}"
        return {value: int(count) for value, count in self._target.query(query, values)}

    def insert(self, rows: Sequence[Fields], may_race: bool = False) -> None:
        """If another process may insert the same, a refusal is cured by looking again."""
        full = [{**self._scope, **row, "format_version": FORMAT_VERSION} for row in rows]
        if not full:
            return
        if self._dialect.longest_key:
            for row in full:
                self._refuse_long_key(row)
        statement = self._dialect.insert(self.name, self._folded(list(full[0])))
        try:
            written = self._target.execute_many(statement, [list(row.values()) for row in full])
        except DataFaultError as error:
            fault = Fault.TRANSIENT if may_race else Fault.DATA
            raise TargetError(fault, f"{self.name}: {error}") from None
        if written != len(full):
            raise TargetError(Fault.DATA, f"{self.name} took {written} of {len(full)} row(s)")

    def update(self, changes: Sequence[tuple[Fields, Fields]]) -> int:
        """Each change is (new fields, where), all of one shape. Returns the rows matched."""
        if not changes:
            return 0
        fields, where = changes[0]
        condition, _ = self._where(where)
        statement = self._dialect.update(self.name, self._folded(list(fields)), condition)
        rows = [[*new.values(), *self._scope.values(), *old.values()] for new, old in changes]
        return self._target.execute_many(statement, rows)

    def delete(self, wheres: Sequence[Fields]) -> None:
        """All of one shape."""
        if wheres:
            statement = self._dialect.delete(self.name, self._where(wheres[0])[0])
            self._target.execute_many(statement, [self._where(where)[1] for where in wheres])

    def _refuse_long_key(self, row: Fields) -> None:
        """The engine might cut it without a word."""
        for name in self._table.key:
            if 0 < (limit := self._table.types[name].length) < len(str(row[name]).encode()):
                raise OniError(
                    f"{self.name} holds a {name} of at most {limit} bytes on this target, and "
                    f"{row[name]!r} is longer. Choose a shorter name."
                )

    def _where(self, where: Fields) -> tuple[str, list[Any]]:
        fields = {**self._scope, **where}
        condition = self._dialect.matching(self._folded(list(fields)))
        return condition or "1 = 1", list(fields.values())

    def _folded(self, names: Sequence[str]) -> list[str]:
        return [self._dialect.fold(name) for name in names]

    def _plain(self, name: str, value: Any) -> Any:
        is_number = value is not None and self._table.types[name].family is Family.INTEGER
        return int(value) if is_number else value
