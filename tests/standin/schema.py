"""Databases, tables and what belongs to them."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.standin.datatypes import Type
from tests.standin.tokens import BareOwner, SqlError

DEFAULT_LOCALE = "en_US.819"
SYSTEM_DATABASES = ("sysmaster", "syscdcv1")
_CODE_SETS = {"819": "819", "8859-1": "819", "57372": "57372", "utf8": "57372", "utf-8": "57372"}
_CODE_SETS |= {"gb": "57357", "57357": "57357", "8859-15": "57391", "57391": "57391"}
_ENCODINGS = {"819": "latin-1", "57372": "utf-8", "57357": "gbk", "57391": "iso8859-15"}


def catalog_locale(name):
    """ja_jp.utf8 is ja_JP.57372 in the catalog."""
    place, _, code_set = name.lower().partition(".")
    if code_set not in _CODE_SETS:
        raise SqlError(-23101)
    return f"{place[:3]}{place[3:].upper()}.{_CODE_SETS[code_set]}"


def encoding_of(locale):
    return _ENCODINGS[locale.partition(".")[2]]


@dataclass(eq=False)
class Column:
    name: str
    type: Type
    slot: str
    """Its name in SQLite."""
    not_null: bool = False
    default: str | None = None
    """As written in SQL."""


@dataclass(eq=False)
class Index:
    name: str
    columns: list[Column]
    unique: bool
    descending: tuple[str, ...] = ()
    functions: dict[int, list[Column]] = field(default_factory=dict)
    """The arguments of the function at each place. `columns` has the first of them there."""

    @property
    def is_enforced(self):
        return self.unique and not self.functions


@dataclass(eq=False)
class Constraint:
    number: int
    name: str
    kind: str
    """P, U or R, as in `sysconstraints`."""
    index: Index
    parent: "Table | None" = None
    parent_key: "Constraint | None" = None
    cascades: bool = False


@dataclass(eq=False)
class Table:
    database: "Database"
    owner: str
    name: str
    tabid: int
    partnum: int
    columns: tuple[Column, ...] = ()
    indexes: list[Index] = field(default_factory=list)
    constraints: list[Constraint] = field(default_factory=list)
    fragments: dict[str, int] = field(default_factory=dict)
    """Partition numbers by name. A fragmented table has 0 for its own in `systables`."""
    triggers: dict[str, str] = field(default_factory=dict)
    checks: dict[str, tuple[str, dict, str]] = field(default_factory=dict)
    """By name: a condition on the row `s1` in SQLite's SQL, its parameters, and its text."""
    grantees: set[str] = field(default_factory=set)
    serials: dict[str, int] = field(default_factory=dict)
    view: str | None = None
    version: int = 65537
    raw: bool = False
    full_row_logging: bool = False
    last_rowid: int = 256
    writes: dict[int, Counter] = field(default_factory=lambda: defaultdict(Counter))
    """By partition, and then by whether there was a row before and after."""
    interval: tuple[Column, int] | None = None
    """An integer column, and how many of its values each fragment takes."""
    partly_logged: set[int] = field(default_factory=set)
    """Partitions that lack the table's full row logging."""
    created: dict[int, int] = field(default_factory=dict)
    """The times of the partitions that the server has added."""

    @property
    def partitions(self):
        return list(self.fragments.values()) or [self.partnum]

    def is_fully_logged(self, partition):
        return self.full_row_logging and partition not in self.partly_logged

    def partition_of(self, row):
        return self.fragments.get(self._interval_of(row)) or self.partitions[0]

    def _interval_of(self, row):
        if self.interval:
            column, width = self.interval
            number = row[2 + self.columns.index(column)] // width
            return f"sys_p{number}" if number > 0 else None
        return None

    def count_writes(self, engine, old, new):
        kind = bool(old), bool(new)
        if not self.interval:
            self.writes[self.partitions[0]][kind] += max(len(old), len(new))
            return
        for row in new or old:
            if (name := self._interval_of(row)) and name not in self.fragments:
                self.fragments[name] = partition = engine.partnum()
                self.created[partition] = int(time.time())
                if not engine.traits.new_fragments_are_fully_logged:
                    self.partly_logged.add(partition)
            self.writes[self.partition_of(row)][kind] += 1

    @property
    def rows(self):
        """The SQLite table of the newest rows: rowid, the writing transaction, the columns."""
        return f"rows{self.partnum}"

    @property
    def replaced(self):
        """The SQLite table of the committed rows that open transactions changed or deleted."""
        return f"replaced{self.partnum}"

    def column(self, name):
        for column in self.columns:
            if column.name == name:
                return column
        raise SqlError(-217, name)

    def referrers(self):
        tables = self.database.tables.values()
        return [(child, key) for child in tables for key in child.constraints if key.parent is self]


@dataclass(eq=False)
class Sequence:
    owner: str
    name: str
    tabid: int
    partnum: int
    start: int
    step: int
    lowest: int
    highest: int
    cycles: bool
    cache: int
    following: int
    cached: int = 0
    """Values that the partition's header has given away, and that NEXTVAL has not."""

    def draw(self):
        if not self.lowest <= self.following <= self.highest:
            if not self.cycles:
                raise SqlError(-8313, self.name)
            self.following = self.lowest if self.step > 0 else self.highest
        self.cached = (self.cached or self.cache) - 1
        self.following += self.step
        return self.following - self.step


@dataclass(eq=False)
class Database:
    name: str
    partnum: int
    locale: str = DEFAULT_LOCALE
    logged: bool = True
    owner: str = "informix"
    tables: dict[str, Table] = field(default_factory=dict)
    sequences: dict[str, Sequence] = field(default_factory=dict)
    routines: dict[str, tuple[str, bool]] = field(default_factory=dict)
    """By name: its owner, and whether it is a procedure. None of them can be called."""
    last_tabid: int = 99
    created: int = field(default_factory=lambda: int(time.time()))
    ansi: bool = False
    buffered: bool = False

    def owner_named(self, owner):
        is_shifted = self.ansi and type(owner) is BareOwner and owner != "informix"
        return owner and (owner.upper() if is_shifted else str(owner))

    def find(self, owner, name, user):
        table = self.tables.get(name)
        owner = self.owner_named(owner) or (user if self.ansi else None)
        return table if table and owner in (None, table.owner) else None
