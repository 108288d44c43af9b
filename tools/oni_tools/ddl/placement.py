"""Where each table lands, in what types, and under what names its indexes and constraints go."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

from oni_shared.config.model import SinkConfig
from oni_shared.errors import ConfigError, Faults
from oni_shared.schema import Key, Table, matches_any
from oni_shared.sql.ddl_model import Reference
from oni_sinks.dialects.base import Dialect, TableName
from oni_sinks.dialects.limits import ignores_case, name_fault, table_name_fault
from oni_sinks.naming import Naming
from oni_sinks.rewrite.terms import InexactError
from oni_tools.ddl.inventory import Inventory
from oni_tools.ddl.tables import Counter, SourceTable

_TAKEN = ("primary", "gen_clust_index", "fts_doc_id_index", "oni_checkpoint")


@dataclass(eq=False)
class Placed:
    name: TableName
    source: SourceTable
    types: dict[str, str]
    """The target's, as the sink creates them."""
    counters: dict[str, Counter]
    padded: set[str] = field(default_factory=set)
    """The columns that are to ignore trailing blanks."""

    @property
    def table(self) -> Table:
        return self.source.table

    def landed(self, columns: Key) -> Key:
        return self.source.transform.renamed(columns)


class Placement:
    def __init__(
        self,
        inventory: Inventory,
        sources: Sequence[SourceTable],
        sink: SinkConfig,
        dialect: Dialect,
        faults: Faults,
    ) -> None:
        """A table whose name is taken is noted in `faults`, and left out."""
        self.inventory, self.dialect, self._sink = inventory, dialect, sink
        self.naming = naming = Naming(sink, dialect)
        self.tables: dict[Reference, Placed] = {}
        self._holders: dict[str, Reference] = {}
        self._made: dict[TableName, Reference] = {}
        self._taken = set(_TAKEN)
        for source in sources:
            table, reference = source.table, source.definition.reference
            if not naming.is_wanted(table.owner, table.name):
                continue
            name = naming.target_name(table.owner, table.name)
            if (holder := self._holder(name, reference)) != reference:
                faults.add(
                    ConfigError(
                        f"{holder} and {reference} would both land on {name.name}. Part them with "
                        "sink.schemas or sink.tables.rename, or omit one with sink.tables.exclude."
                    )
                )
                continue
            counters = dict(source.counters(inventory))
            self.tables[reference] = Placed(name, source, naming.column_types(table), counters)
            # What PostgreSQL and MySQL call the keys and sequences that they name themselves.
            own, key = name.name, table.key
            made = [
                f"{own}_pkey",
                "_".join((own, *key, "key")),
                *(f"{own}_{c}_seq" for c in counters),
            ]
            self._taken |= {each.lower() for each in (own, *made, *key[:1])}
            if dialect.name == "postgres":
                self._made |= dict.fromkeys((name._replace(name=each) for each in made), reference)
        schema = inventory.schema
        for reference in (*schema.views, *schema.sequences):
            self._taken.add(naming.target_name(reference.owner or "", reference.name).name.lower())

    def __iter__(self) -> Iterator[Placed]:
        return iter(self.tables.values())

    def is_excluded(self, reference: Reference) -> bool:
        """Of a view or a sequence."""
        return matches_any(self._sink.tables.exclude, reference.owner or "", reference.name)

    def object_name(self, reference: Reference) -> TableName:
        """Of a view or a sequence. Raises InexactError."""
        name = self.naming.target_name(reference.owner or "", reference.name)
        if fault := table_name_fault(self.dialect, name):
            raise InexactError(f"{fault}. Rename it in sink.tables.rename")
        if (holder := self._made.get(name) or self._holder(name, reference)) != reference:
            raise InexactError(f"{holder} needs its name. Rename it in sink.tables.rename")
        return name

    def claim(self, own: str, placed: Placed, columns: Key, suffix: str) -> str:
        """A name that fits the target, and that nothing else in the script has."""
        dialect, wanted = self.dialect, own or "_".join((placed.name.name, *columns, suffix))
        if wanted.lower().startswith("sqlite_"):
            wanted = f"ix_{wanted}"
        letters = ("_" if c != " " and name_fault(dialect, c) else c for c in wanted)
        stem = dialect.fold("".join(letters)).encode()
        suffixes = (f"_{number}" if number > 1 else "" for number in count(1))
        room = dialect.longest_name
        names = (stem[: room - len(s)].decode(errors="ignore").rstrip() + s for s in suffixes)
        name = next(name for name in names if name.lower() not in self._taken)
        self._taken.add(name.lower())
        return name

    def _holder(self, name: TableName, reference: Reference) -> Reference:
        identity = str(name).lower() if ignores_case(self.dialect) else str(name)
        return self._holders.setdefault(identity, reference)
