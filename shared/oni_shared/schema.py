"""A source table: its columns and keys, and their JSON form."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Self

from oni_shared.types import LARGE_OBJECTS, ColumnType, parse_type

Key = tuple[str, ...]
_LONGEST_VALUE = 60


def matches_any(globs: Iterable[str], owner: str, table: str) -> bool:
    """Without a dot, a glob such as *info* does not match the owner."""
    full, bare = f"{owner}.{table}".lower(), table.lower()
    return any(fnmatchcase(full if "." in glob else bare, glob.lower()) for glob in globs)


def named_by(name: str, full_names: Iterable[str]) -> list[str]:
    """With or without its owner. Case counts only between names that differ in nothing else."""
    alike = [each for each in full_names if f".{each.lower()}".endswith(f".{name.lower()}")]
    return [each for each in alike if f".{each}".endswith(f".{name}")] or alike


def key_text(key: Mapping[str, object]) -> str:
    values = {name: "NULL" if value is None else repr(value) for name, value in key.items()}
    return f"({', '.join(f'{name} = {text[:_LONGEST_VALUE]}' for name, text in values.items())})"


def best_first(keys: Iterable[Key], required: set[str]) -> tuple[Key, ...]:
    """Keys that cannot hold NULL, then short ones. Names settle ties, so the order is stable."""
    return tuple(sorted(keys, key=lambda key: (not required.issuperset(key), len(key), key)))


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    type: ColumnType
    nullable: bool = True

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "type": str(self.type), "nullable": self.nullable}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(fields["name"], parse_type(fields["type"]), fields["nullable"])


@dataclass(frozen=True)
class Table:
    owner: str
    name: str
    columns: tuple[Column, ...]
    primary_key: Key = ()
    unique: tuple[Key, ...] = ()
    """Other keys, the best for matching first. Informix allows one NULL in each."""
    configured_key: Key = ()

    def __post_init__(self) -> None:
        if len(self.types) != len(self.columns):
            raise ValueError(f"{self.full_name} has two columns of one name")
        for name in (name for key in self.keys for name in key):
            if name not in self.types:
                raise ValueError(f"{self.full_name} has no column {name!r} for its key")

    @cached_property
    def full_name(self) -> str:
        return f"{self.owner}.{self.name}"

    @cached_property
    def types(self) -> dict[str, ColumnType]:
        return {column.name: column.type for column in self.columns}

    @cached_property
    def large_objects(self) -> Key:
        return tuple(name for name, type_ in self.types.items() if type_.kind in LARGE_OBJECTS)

    @cached_property
    def keys(self) -> tuple[Key, ...]:
        candidates = (self.configured_key, self.primary_key, *self.unique)
        return tuple(dict.fromkeys(key for key in candidates if key))

    @cached_property
    def key(self) -> Key:
        """The columns that find a row; empty when only the whole row does."""
        return self.keys[0] if self.keys else ()

    def to_json(self) -> dict[str, Any]:
        return {
            "columns": [column.to_json() for column in self.columns],
            "key": self.key,
            "primary_key": self.primary_key,
            "unique": self.unique,
        }

    @classmethod
    def from_json(cls, owner: str, name: str, fields: dict[str, Any]) -> Self:
        columns = tuple(map(Column.from_json, fields["columns"]))
        primary_key, key = tuple(fields["primary_key"]), tuple(fields["key"])
        unique = tuple(map(tuple, fields["unique"]))
        natural_key = primary_key or next(iter(unique), ())
        return cls(owner, name, columns, primary_key, unique, () if key == natural_key else key)
