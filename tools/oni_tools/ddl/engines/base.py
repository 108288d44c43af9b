"""The standard's way. A method raises InexactError for what its engine cannot do."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from oni_shared.schema import Key
from oni_shared.sql.ddl_model import NumberSequence
from oni_sinks.dialects.base import Dialect, TableName
from oni_sinks.rewrite.terms import InexactError
from oni_tools.ddl.placement import Placed
from oni_tools.ddl.steps import Action
from oni_tools.ddl.tables import Counter


class Engine:
    heading: ClassVar[tuple[str, ...]] = ()
    """Lines for the client that reads the script."""
    session: ClassVar[tuple[str, ...]] = ()
    advice: ClassVar[str] = "Stop the sink while foreign keys that cascade are added."
    pads: ClassVar[bool] = False
    """Its keys must be altered to compare as Informix's do."""
    minds_blanks: ClassVar[bool] = False
    """They cannot be."""
    most_indexes: ClassVar[int] = 0
    indexes_counters: ClassVar[bool] = False
    """A table has one counter at most, which must lead an index and can have no check."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect

    def terminated(self, statement: str) -> str:
        return f"{statement};"

    def quoted(self, *columns: str) -> str:
        return self.dialect.folded_list(columns)

    def altering(self, table: Placed, clause: str) -> str:
        return f"ALTER TABLE {self.dialect.qualify(table.name)} {clause}"

    def once(self, statement: str, table: TableName, name: str) -> Action:
        """The statement adds something of that name."""
        return Action([statement])

    def pad(self, table: Placed) -> Action:
        raise NotImplementedError

    def drop_unpadded(self, table: Placed, name: str, column: str) -> Action:
        """A foreign key that was added before its column was padded."""
        return Action()

    def check_lengths(self, table: Placed) -> str:
        """The condition that keeps the lengths of padded columns, if their type does not."""
        return ""

    def index(self, table: Placed, name: str, parts: str, is_unique: bool) -> Action:
        return self.once(self.creating_index(table, name, parts, is_unique), table.name, name)

    def creating_index(
        self, table: Placed, name: str, parts: str, is_unique: bool, guard: str = ""
    ) -> str:
        own, on = self.dialect.quote(name), self.dialect.qualify(table.name)
        return f"CREATE {'UNIQUE ' * is_unique}INDEX {guard}{own} ON {on} ({parts})"

    def unique(self, table: Placed, name: str, columns: Key) -> Action:
        """Db2 and Oracle let a foreign key refer to a constraint, and not to an index."""
        return self.constraint(table, name, f"UNIQUE ({self.quoted(*columns)})")

    def constraint(self, table: Placed, name: str, body: str) -> Action:
        return self.once(self.adding(table, name, body), table.name, name)

    def adding(self, table: Placed, name: str, body: str) -> str:
        return self.altering(table, f"ADD CONSTRAINT {self.dialect.quote(name)} {body}")

    def foreign_key(self, table: Placed, name: str, body: str, cascades: bool) -> Action:
        return self.constraint(table, name, body + " ON DELETE CASCADE" * cascades)

    def may_refer(self, own: str, parents: str) -> bool:
        """Whether a column of one type can refer to one of another."""
        one, other = map(self.dialect.storage, (own, parents))
        return one.family is other.family

    def require(self, table: Placed, columns: Key, are_new: bool) -> Action:
        """Unless they `are_new`, the sink has created them NOT NULL."""
        if not are_new:
            return Action()
        return Action([s for name in columns for s in self.altered("require", table, name)])

    def altered(self, form: str, table: Placed, column: str, **fields: object) -> list[str]:
        dialect = self.dialect
        if form not in dialect.alterations:
            raise InexactError(f"oni has no statement for it on {dialect.name}")
        fields |= {"table": dialect.qualify(table.name), "column": self.quoted(column)}
        fields |= {"type": table.types[column], "collation": "", "clauses": ""}
        return [line.format(**fields) for line in dialect.alterations[form].splitlines()]

    def defaults(self, table: Placed, values: Mapping[str, str]) -> Action:
        """`can_default` has passed each column."""
        return Action([self.altering(table, self.defaulting(*each)) for each in values.items()])

    def defaulting(self, column: str, value: str) -> str:
        return f"ALTER COLUMN {self.quoted(column)} SET DEFAULT {value}"

    def can_default(self, table: Placed, column: str) -> None:
        pass

    def view(self, name: TableName, query: str) -> Action:
        return Action([f"CREATE OR REPLACE VIEW {self.dialect.qualify(name)} AS {query}"])

    def sequence(self, name: TableName, sequence: NumberSequence) -> Action:
        own, start = self.dialect.qualify(name), self.start_of(sequence)
        created = self.once(f"CREATE SEQUENCE {own} {self.options(sequence, start)}", name, "")
        return Action([*created.statements, f"ALTER SEQUENCE {own} RESTART WITH {start}"])

    def start_of(self, sequence: NumberSequence) -> int:
        if sequence.lowest <= sequence.following <= sequence.highest:
            return sequence.following
        if not sequence.cycles:
            raise InexactError("it has no value left")
        return sequence.lowest if sequence.step > 0 else sequence.highest

    def options(self, sequence: NumberSequence, start: int) -> str:
        return (
            f"START WITH {start} INCREMENT BY {sequence.step} MINVALUE {sequence.lowest} "
            f"MAXVALUE {sequence.highest}{' CYCLE' * sequence.cycles}"
        )

    def prepare_counter(self, table: Placed, column: str) -> Action:
        """The slow part, if there is one."""
        return Action()

    def counter(self, table: Placed, column: str, counter: Counter) -> Action:
        raise InexactError(
            f"oni adds none on {self.dialect.name}. "
            f"Number new rows from {counter.start}, and above every loaded row"
        )

    def known_counter(
        self, table: Placed, column: str, counter: Counter, forms: Sequence[str]
    ) -> list[str]:
        """For an engine that does not pass the loaded rows by itself."""
        start = counter.start if counter.is_current else "<next>"
        statements = [form.replace("\0", str(start)) for form in forms]
        if counter.is_current:
            return statements
        greatest = f"SELECT MAX({self.quoted(column)}) + 1 FROM {self.dialect.qualify(table.name)}"
        raise InexactError(
            f"set it by hand. <next> is at least {counter.start}, and at least: {greatest}\n"
            + "\n".join(map(self.terminated, statements))
        )
