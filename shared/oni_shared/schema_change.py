"""The detail of a `ddl` record: how a table changed, as targets see it."""

from dataclasses import dataclass
from typing import Any, Self, assert_never

from oni_shared.core.image import Row
from oni_shared.core.sqltext import identifier, literal
from oni_shared.schema import Column, Key
from oni_shared.table_state import TableState
from oni_shared.types import INTEGER_BITS, ColumnType, Family, Kind, Unit

RELOAD = "reload"
"""In the detail: a load of the table follows."""


@dataclass(frozen=True)
class Add:
    column: Column
    fill: Any = None
    """What the rows that existed hold in it, as in an image."""


@dataclass(frozen=True)
class Drop:
    name: str


@dataclass(frozen=True)
class Modify:
    column: Column
    was: Column | None
    """None where only the statement is known."""

    @property
    def is_tightened(self) -> bool:
        return self.was is not None and self.was.nullable and not self.column.nullable


@dataclass(frozen=True)
class Rename:
    name: str
    new_name: str


@dataclass(frozen=True)
class Rekey:
    """Each is a primary key, and the key that finds rows. The old ones have the old names."""

    primary_key: Key
    key: Key
    was_primary_key: Key
    was_key: Key


@dataclass(frozen=True)
class RenameTable:
    """Gives the name that the table had. It has its record to itself."""

    owner: str
    name: str


@dataclass(frozen=True)
class Recreate:
    """The table was dropped and created again. It has its record to itself."""

    is_alike: bool
    """It has the columns and keys that it had."""


Step = Add | Drop | Modify | Rename | Rekey | RenameTable | Recreate


@dataclass(frozen=True)
class SchemaChange:
    """No step brings a name that another takes away, so a table shows which steps it has had."""

    steps: tuple[Step, ...] = ()
    reload: bool = False
    state: TableState = TableState.STREAMING
    cause: str = ""
    """Of a suspension, or what is known of a drop."""

    @property
    def old_name(self) -> RenameTable | None:
        return next((step for step in self.steps if isinstance(step, RenameTable)), None)

    def to_json(self, table: str) -> dict[str, Any]:
        sql = ";\n".join(statement(table, step) for step in self.steps)
        fields = {"steps": list(map(_step_json, self.steps)), RELOAD: self.reload, "sql": sql}
        return fields | {"state": self.state.value, "cause": self.cause}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Raises KeyError, TypeError or ValueError."""
        steps, state = map(_step, fields["steps"]), fields.get("state", TableState.STREAMING)
        return cls(tuple(steps), fields[RELOAD], TableState(state), fields.get("cause", ""))

    def row(self, image: Row) -> Row:
        """A row from before the change, as the change left it."""
        row = dict(image)
        for step in self.steps:
            match step:
                case Add(column, fill):
                    row[column.name] = fill
                case Drop(name):
                    row.pop(name, None)
                case Rename(name, new_name) if name in row:
                    row[new_name] = row.pop(name)
                case Modify(column) if type(row.get(column.name)) is int:
                    if INTEGER_BITS.get(column.type.kind, 64) == 64:
                        row[column.name] = str(row[column.name])
        return row


def statement(table: str, step: Step, *, with_fill: bool = True) -> str:
    """In Informix's SQL."""
    table = identifier(table)
    match step:
        case Add(column, fill):
            shown = fill if with_fill else None
            return f"ALTER TABLE {table} ADD ({_definition(column, shown)})"
        case Drop(name):
            return f"ALTER TABLE {table} DROP ({identifier(name)})"
        case Modify(column):
            return f"ALTER TABLE {table} MODIFY ({_definition(column, None)})"
        case Rename(name, new_name):
            return f"RENAME COLUMN {table}.{identifier(name)} TO {identifier(new_name)}"
        case Rekey(primary_key, key):
            if not key:
                return f"ALTER TABLE {table} DROP CONSTRAINT (its_key)"
            columns = ", ".join(map(identifier, primary_key or key))
            kind = "PRIMARY KEY" if primary_key else "UNIQUE"
            return f"ALTER TABLE {table} ADD CONSTRAINT {kind} ({columns})"
        case RenameTable(_, name):
            return f"RENAME TABLE {identifier(name)} TO {table}"
        case Recreate():
            return f"DROP TABLE {table}"
    assert_never(step)


def widens(old: ColumnType, new: ColumnType) -> bool:
    """Whether the new type holds each of the old one's values."""
    if old == new:
        return True
    match old.family, new.family:
        case Family.INTEGER, Family.INTEGER:
            return INTEGER_BITS[old.kind] <= INTEGER_BITS[new.kind]
        case Family.INTEGER, Family.DECIMAL:
            return len(str(2 ** (INTEGER_BITS[old.kind] - 1))) <= new.precision - (new.scale or 0)
        case Family.DECIMAL, Family.DECIMAL if new.scale is None:
            return old.precision <= new.precision
        case Family.DECIMAL, Family.DECIMAL if old.scale is not None and new.scale is not None:
            return 0 <= new.scale - old.scale <= new.precision - old.precision
        case Family.FLOAT, Family.FLOAT:
            return new.kind is Kind.FLOAT
        case Family.TEXT, Family.TEXT:
            return not new.length or 0 < old.length <= new.length
        case (Family.DATETIME, Family.DATETIME) | (Family.INTERVAL, Family.INTERVAL):
            ends_alike = old.last is new.last or min(old.last, new.last) >= Unit.SECOND
            has_digits = old.precision <= new.precision or old.family is Family.DATETIME
            is_finer = (old.scale or 0) <= (new.scale or 0)
            return old.first is new.first and ends_alike and has_digits and is_finer
    return False


def _definition(column: Column, fill: Any) -> str:
    default = "" if fill is None else f" DEFAULT {literal(fill, column.type)}"
    return (
        f"{identifier(column.name)} {column.type}{default}{'' if column.nullable else ' NOT NULL'}"
    )


def _step_json(step: Step) -> dict[str, Any]:
    match step:
        case Add(column, fill):
            return {"action": "add", **column.to_json(), "fill": fill}
        case Drop(name):
            return {"action": "drop", "name": name}
        case Modify(column, was):
            return {"action": "modify", **column.to_json(), "was": was and was.to_json()}
        case Rename(name, new_name):
            return {"action": "rename", "name": name, "new_name": new_name}
        case Rekey():
            return {"action": "key", **vars(step)}
        case RenameTable():
            return {"action": "rename_table", **vars(step)}
        case Recreate():
            return {"action": "recreate", **vars(step)}
    assert_never(step)


def _step(fields: dict[str, Any]) -> Step:
    match fields["action"]:
        case "add":
            return Add(Column.from_json(fields), fields["fill"])
        case "drop":
            return Drop(fields["name"])
        case "modify":
            was = fields["was"]
            return Modify(Column.from_json(fields), was and Column.from_json(was))
        case "rename":
            return Rename(fields["name"], fields["new_name"])
        case "key":
            names = "primary_key", "key", "was_primary_key", "was_key"
            return Rekey(*(tuple(fields[name]) for name in names))
        case "rename_table":
            return RenameTable(fields["owner"], fields["name"])
        case "recreate":
            return Recreate(fields["is_alike"])
    raise ValueError(fields["action"])
