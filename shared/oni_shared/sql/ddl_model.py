"""What DDL says about a table, and about the objects beside it."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from oni_shared.schema import Column, Key, Table, best_first
from oni_shared.sql.tokens import NAME_KINDS, tokenize
from oni_shared.types import ColumnType, parse_type


class Reference(NamedTuple):
    """A table as a statement names it."""

    owner: str | None
    name: str

    def __str__(self) -> str:
        return ".".join(filter(None, self))


class Default(NamedTuple):
    kind: Literal["number", "text", "temporal", "function"]
    text: str
    """A number has a decimal point. Text has no quotes, and a temporal no qualifier."""


@dataclass(frozen=True)
class ColumnDefinition:
    name: str
    type_text: str
    nullable: bool = True
    default: Default | None = None
    serial_start: int | None = None

    @property
    def type(self) -> ColumnType | None:
        """None for a type that cannot be carried."""
        with suppress(ValueError):
            return parse_type(self.type_text)
        return None


@dataclass(frozen=True)
class Index:
    """An index, or a constraint that brings one. The name is empty where the server chooses it."""

    name: str
    columns: Key
    kind: Literal["primary key", "unique constraint", "unique index", "index"] = "index"
    descending: Key = ()

    @property
    def unique(self) -> bool:
        return self.kind != "index"


@dataclass(frozen=True)
class ForeignKey:
    name: str
    columns: Key
    parent: Reference
    parent_columns: Key = ()
    """Empty for the primary key of a parent that the DDL has not defined."""
    cascades: bool = False


class Check(NamedTuple):
    name: str
    condition: str

    @property
    def words(self) -> set[str]:
        """Its columns are among these."""
        return {token.name for token in tokenize(self.condition) if token.kind in NAME_KINDS}


class View(NamedTuple):
    reference: Reference
    definition: str
    """All that follows its name."""


class NumberSequence(NamedTuple):
    reference: Reference
    following: int
    """Its next value."""
    step: int = 1
    lowest: int = 1
    highest: int = 2**63 - 1
    cycles: bool = False


class Other(NamedTuple):
    """An object that oni only names."""

    kind: str
    name: str


class Unload(NamedTuple):
    """Where dbexport put a table's rows."""

    file: str
    rows: int


@dataclass
class TableDefinition:
    owner: str
    name: str
    columns: list[ColumnDefinition] = field(default_factory=list)
    indexes: list[Index] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    unload: Unload | None = None
    checks: list[Check] = field(default_factory=list)

    @property
    def reference(self) -> Reference:
        return Reference(self.owner, self.name)

    @property
    def primary_key(self) -> Key:
        return next((index.columns for index in self.indexes if index.kind == "primary key"), ())

    @property
    def unique(self) -> tuple[Key, ...]:
        """The other keys, in the order in which they would be read from a server's catalog."""
        required = {column.name for column in self.columns if not column.nullable}
        keys = {index.columns for index in self.indexes if index.unique} - {self.primary_key}
        return best_first(keys, required)

    @property
    def table(self) -> Table:
        """Without the columns that cannot be carried, and the keys that need them."""
        columns = tuple(
            Column(c.name, type_, c.nullable) for c in self.columns if (type_ := c.type)
        )
        is_whole = {column.name for column in columns}.issuperset
        primary_key = self.primary_key if is_whole(self.primary_key) else ()
        unique = tuple(filter(is_whole, self.unique))
        return Table(self.owner, self.name, columns, primary_key, unique)
