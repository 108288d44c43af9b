"""PostgreSQL."""

from collections.abc import Iterable, Mapping
from itertools import count

from oni_shared.schema import Key
from oni_shared.sql.ddl_model import NumberSequence
from oni_shared.types import Family
from oni_sinks.dialects.base import TableName
from oni_tools.ddl.engines.base import Engine
from oni_tools.ddl.placement import Placed
from oni_tools.ddl.steps import Action
from oni_tools.ddl.tables import Counter

_IF_SINKS = "IF to_regclass('oni_checkpoint') IS NOT NULL THEN {}; END IF"
# A sink locks its checkpoint first, so it cannot deadlock with what locks two tables.
_HOLD_SINKS = _IF_SINKS.format("LOCK oni_checkpoint IN EXCLUSIVE MODE")
# See Checkpoint.fence.
_FENCE_SINKS = _IF_SINKS.format("UPDATE oni_checkpoint SET owner_number = owner_number + 1")
_NUMBERS = (Family.INTEGER, Family.DECIMAL)


class Postgres(Engine):
    session = (
        "SET client_encoding = 'UTF8'",
        "SET standard_conforming_strings = on",
        "SET client_min_messages = warning",
    )
    advice = ""
    pads = True

    def once(self, statement: str, table: TableName, name: str) -> Action:
        return _when(f"NOT {self._has_constraint(table, name)}", statement)

    def pad(self, table: Placed) -> Action:
        columns = [name for name in table.types if name in table.padded]
        clauses = ", ".join(f"ALTER COLUMN {self.quoted(name)} TYPE bpchar" for name in columns)
        lacking = self._has_column(table, columns, "atttypid <> 'bpchar'::regtype")
        return _when(lacking, _HOLD_SINKS, self.altering(table, clauses), _FENCE_SINKS)

    def drop_unpadded(self, table: Placed, name: str, column: str) -> Action:
        is_unpadded = self._has_column(table, [column], "atttypid <> 'bpchar'::regtype")
        dropping = self.altering(table, f"DROP CONSTRAINT {self.dialect.quote(name)}")
        is_there = f"{self._has_constraint(table.name, name)} AND {is_unpadded}"
        return _when(is_there, _HOLD_SINKS, dropping)

    def check_lengths(self, table: Placed) -> str:
        types = ((n, t) for n, t in table.table.types.items() if n in table.padded)
        return " AND ".join(f"char_length({self.quoted(n)}) <= {t.length}" for n, t in types)

    def index(self, table: Placed, name: str, parts: str, is_unique: bool) -> Action:
        index = self._oid(TableName(table.name.schema, name))
        return Action(
            [self.creating_index(table, name, parts, is_unique, "IF NOT EXISTS ")],
            "NOT EXISTS (SELECT FROM pg_index "
            f"WHERE indrelid = {self._oid(table.name)} AND indexrelid = {index})",
        )

    def constraint(self, table: Placed, name: str, body: str) -> Action:
        if body.startswith("UNIQUE"):
            return super().constraint(table, name, body)
        return self._validated(table, name, self.adding(table, name, f"{body} NOT VALID"))

    def foreign_key(self, table: Placed, name: str, body: str, cascades: bool) -> Action:
        """Informix lets any transaction defer it."""
        body += " ON DELETE CASCADE" * cascades + " DEFERRABLE NOT VALID"
        adding = self.adding(table, name, body)
        return self._validated(table, name, _HOLD_SINKS, adding, *[_FENCE_SINKS] * cascades)

    def may_refer(self, own: str, parents: str) -> bool:
        families = tuple(self.dialect.storage(type_).family for type_ in (own, parents))
        return families[0] is families[1] or families == _NUMBERS

    def require(self, table: Placed, columns: Key, are_new: bool) -> Action:
        clauses = ", ".join(f"ALTER COLUMN {self.quoted(name)} SET NOT NULL" for name in columns)
        lacking = self._has_column(table, columns, "NOT attnotnull")
        return Action([self.altering(table, clauses)], lacking)

    def defaults(self, table: Placed, values: Mapping[str, str]) -> Action:
        clauses = ", ".join(self.defaulting(*each) for each in values.items())
        lacking = self._has_column(table, values, "NOT atthasdef")
        return Action([self.altering(table, clauses)], lacking)

    def view(self, name: TableName, query: str) -> Action:
        return super().view(name, query)._replace(lacking=f"{self._oid(name)} IS NULL")

    def sequence(self, name: TableName, sequence: NumberSequence) -> Action:
        """It never goes back behind a value that the target has given."""
        own, oid, start = self.dialect.qualify(name), self._oid(name), self.start_of(sequence)
        is_ahead = f"pg_sequence_last_value({oid}) {'>=' if sequence.step > 0 else '<='} {start}"
        return Action(
            [
                f"CREATE SEQUENCE IF NOT EXISTS {own} {self.options(sequence, start)}",
                f"SELECT setval({oid}, {start}, false) WHERE ({is_ahead}) IS NOT TRUE",
            ]
        )

    def counter(self, table: Placed, column: str, counter: Counter) -> Action:
        literal, quoted = self.dialect.string_literal, self.quoted(column)
        own = self.dialect.qualify(table.name)
        sequence = f"pg_get_serial_sequence({literal(own)}, {literal(self.dialect.fold(column))})"
        added = _when(
            f"{sequence} IS NULL",
            self.altering(table, f"ALTER COLUMN {quoted} SET NOT NULL"),
            self.altering(table, f"ALTER COLUMN {quoted} ADD GENERATED BY DEFAULT AS IDENTITY"),
        )
        given = [str(counter.start - 1), f"pg_sequence_last_value({sequence}::regclass)"]
        # The outage is no time for a scan that can find nothing.
        if not counter.is_current or table.table.key[:1] == (column,):
            given.append(f"(SELECT MAX({quoted}) FROM {own})")
        setting = (
            f"SELECT setval({sequence}, n) FROM (SELECT GREATEST({', '.join(given)}) AS n) "
            "AS given WHERE n > 0"
        )
        return Action([*added.statements, setting])

    def _validated(self, table: Placed, name: str, *statements: str) -> Action:
        """Its rows are checked apart, under a lock that lets the sink go on."""
        added = _when(f"NOT {self._has_constraint(table.name, name)}", *statements)
        validating = self.altering(table, f"VALIDATE CONSTRAINT {self.dialect.quote(name)}")
        lacking = f"NOT {self._has_constraint(table.name, name, ' AND convalidated')}"
        return Action([*added.statements, validating], lacking)

    def _oid(self, name: TableName) -> str:
        return f"to_regclass({self.dialect.string_literal(self.dialect.qualify(name))})"

    def _has_constraint(self, table: TableName, name: str, more: str = "") -> str:
        return (
            f"EXISTS (SELECT FROM pg_constraint WHERE conrelid = {self._oid(table)} "
            f"AND conname = {self.dialect.string_literal(name)}{more})"
        )

    def _has_column(self, table: Placed, columns: Iterable[str], condition: str) -> str:
        names = ", ".join(map(self.dialect.string_literal, columns))
        return (
            f"EXISTS (SELECT FROM pg_attribute WHERE attrelid = {self._oid(table.name)} "
            f"AND attname IN ({names}) AND {condition})"
        )


def _when(condition: str, *statements: str) -> Action:
    body = "".join(f"  {statement};\n" for statement in statements)
    block = f"BEGIN IF {condition} THEN\n{body}END IF; END"
    tag = next(tag for n in count() if (tag := f"${'_' * n}$") not in block)
    return Action([f"DO {tag} {block} {tag}"], condition)
