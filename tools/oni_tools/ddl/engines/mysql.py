"""MySQL and MariaDB. Neither has IF outside a routine, so a query chooses each statement."""

import re
from collections.abc import Iterable, Mapping
from zlib import crc32

from oni_shared.schema import Key
from oni_shared.sql.ddl_model import NumberSequence
from oni_shared.types import Family
from oni_sinks.dialects import mysql
from oni_sinks.dialects.base import TableName
from oni_sinks.dialects.mysql import PADDING_COLLATION
from oni_sinks.dialects.mysql_widths import is_large
from oni_sinks.rewrite.terms import InexactError
from oni_tools.ddl.engines.base import Engine
from oni_tools.ddl.placement import Placed
from oni_tools.ddl.steps import Action
from oni_tools.ddl.tables import Counter

_RUN = ("PREPARE oni FROM @oni", "EXECUTE oni")
_CHECKPOINT = TableName("", "oni_checkpoint")
_COLLATION = "COALESCE(CONCAT(' COLLATE ', collation_name), '')"
_NULL = "IF(is_nullable = 'NO', ' NOT NULL', '')"
_IS_UNPADDED = f"collation_name <> '{PADDING_COLLATION}'"
_CONSTANT = re.compile(r"-?[\d.]+|'(?:[^']|'')*'")
_LARGEST = 2**63 - 2


class Mysql(Engine):
    dialect: mysql.Mysql
    session = (
        "SET NAMES utf8mb4",
        # Without the second mode, AUTO_INCREMENT gives a new number to a row that holds 0.
        "SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', "
        "group_concat_max_len = 16000000",
    )
    advice = ""
    pads = indexes_counters = True
    most_indexes = 64

    def once(self, statement: str, table: TableName, name: str) -> Action:
        return self._when(f"NOT {self._has_constraint(table, name)}", statement)

    def pad(self, table: Placed) -> Action:
        columns = [name for name in table.types if name in table.padded]
        collation = f"' COLLATE {PADDING_COLLATION}'"
        padded = self._restated(table, columns, _IS_UNPADDED, collation, _NULL)
        return Action([*padded.statements, *self._fence()], padded.lacking)

    def drop_unpadded(self, table: Placed, name: str, column: str) -> Action:
        is_unpadded = f"EXISTS (SELECT 1 {self._columns(table, [column], _IS_UNPADDED)})"
        dropping = self.altering(table, f"DROP FOREIGN KEY {self.dialect.quote(name)}")
        return self._when(f"{self._has_constraint(table.name, name)} AND {is_unpadded}", dropping)

    def index(self, table: Placed, name: str, parts: str, is_unique: bool) -> Action:
        named = f"index_name = {self.dialect.string_literal(name)}"
        lacking = f"NOT EXISTS (SELECT 1 {self._listed('statistics', table.name)} AND {named})"
        return self._when(lacking, self.creating_index(table, name, parts, is_unique))

    def foreign_key(self, table: Placed, name: str, body: str, cascades: bool) -> Action:
        """A sink must know of a foreign key before that cascades, so it first goes without."""
        if not cascades:
            return self.constraint(table, name, body)
        plain = f"oni_{crc32(name.encode()):08x}"
        lacking = f"NOT {self._has_constraint(table.name, name)}"
        has_plain = self._has_constraint(table.name, plain)
        swapping = self.adding(table, name, f"{body} ON DELETE CASCADE, DROP FOREIGN KEY `{plain}`")
        statements = (
            *self._when(f"{lacking} AND NOT {has_plain}", self.adding(table, plain, body))[0],
            *self._fence(),
            *_unchecked(self._when(has_plain, swapping)).statements,
        )
        return Action(statements, lacking)

    def may_refer(self, own: str, parents: str) -> bool:
        one, other = map(self.dialect.storage, (own, parents))
        if one.family is other.family is Family.TEXT:
            collations = (t.lower().partition(" collate ")[2] for t in (own, parents))
            return len({name or self.dialect.exact_collation for name in collations}) == 1
        return one == other

    def require(self, table: Placed, columns: Key, are_new: bool) -> Action:
        restated = self._restated(table, columns, "is_nullable = 'YES'", _COLLATION, "' NOT NULL'")
        return _unchecked(restated)

    def defaults(self, table: Placed, values: Mapping[str, str]) -> Action:
        """A large object takes one only as an expression, and only with its type."""
        large = {name: value for name, value in values.items() if is_large(table.types[name])}
        clauses = ", ".join(
            self.defaulting(name, value if _CONSTANT.fullmatch(value) else f"({value})")
            for name, value in values.items()
            if name not in large
        )
        statements = [self.altering(table, clauses)] if clauses else []
        for name, value in large.items():
            default = self.dialect.string_literal(f" DEFAULT ({value})")
            statements += self._restated(table, [name], "TRUE", _COLLATION, _NULL, default)[0]
        lacks = "COALESCE(CAST(column_default AS BINARY), 'NULL') = 'NULL'"
        named = [name for name, value in values.items() if value != "'NULL'"] or [""]
        return Action(statements, f"EXISTS (SELECT 1 {self._columns(table, named, lacks)})")

    def view(self, name: TableName, query: str) -> Action:
        lacking = f"NOT EXISTS (SELECT 1 {self._listed('tables', name)})"
        return super().view(name, query)._replace(lacking=lacking)

    def sequence(self, name: TableName, sequence: NumberSequence) -> Action:
        raise InexactError(f"mysql has none. Its next value is {sequence.following}")

    def prepare_counter(self, table: Placed, column: str) -> Action:
        lacks = "extra NOT LIKE '%auto_increment%'"
        return _unchecked(self._restated(table, [column], lacks, "' NOT NULL AUTO_INCREMENT'"))

    def counter(self, table: Placed, column: str, counter: Counter) -> Action:
        """It never starts below the column's greatest value."""
        return Action([self.altering(table, f"AUTO_INCREMENT = {counter.start}")])

    def _restated(self, table: Placed, columns: Iterable[str], lacks: str, *clauses: str) -> Action:
        """Each column that lacks something, in the type that it has. The clauses are SQL texts."""
        found = self._columns(table, columns, lacks)
        modify = (
            "'MODIFY `', REPLACE(column_name, '`', '``'), '` ', CAST(column_type AS CHAR), "
            f"{', '.join(clauses)}, ' COMMENT ', QUOTE(CAST(column_comment AS CHAR))"
        )
        altering = self.dialect.string_literal(self.altering(table, ""))
        chosen = f"SELECT COALESCE(CONCAT({altering}, GROUP_CONCAT({modify})), 'DO 0')\n  {found}"
        return Action([f"SET @oni = ({chosen})", *_RUN], f"EXISTS (SELECT 1 {found})")

    def _when(self, condition: str, statement: str) -> Action:
        text = self.dialect.string_literal(statement)
        return Action([f"SET @oni = IF({condition},\n  {text}, 'DO 0')", *_RUN], condition)

    def _fence(self) -> Iterable[str]:
        """See Checkpoint.fence."""
        has_sinks = f"EXISTS (SELECT 1 {self._listed('tables', _CHECKPOINT)})"
        return self._when(has_sinks, "UPDATE oni_checkpoint SET owner_number = owner_number + 1")[0]

    def _listed(self, view: str, table: TableName) -> str:
        literal = self.dialect.string_literal
        schema = literal(table.schema) if table.schema else "DATABASE()"
        return (
            f"FROM information_schema.{view} "
            f"WHERE table_schema = {schema} AND table_name = {literal(table.name)}"
        )

    def _columns(self, table: Placed, columns: Iterable[str], condition: str) -> str:
        names = ", ".join(map(self.dialect.string_literal, columns))
        return f"{self._listed('columns', table.name)} AND column_name IN ({names}) AND {condition}"

    def _has_constraint(self, table: TableName, name: str) -> str:
        named = f"constraint_name = {self.dialect.string_literal(name)}"
        return f"EXISTS (SELECT 1 {self._listed('table_constraints', table)} AND {named})"


class Mariadb(Mysql):
    def sequence(self, name: TableName, sequence: NumberSequence) -> Action:
        """SETVAL never goes back."""
        lowest, highest = max(sequence.lowest, -_LARGEST), min(sequence.highest, _LARGEST)
        sequence = sequence._replace(lowest=lowest, highest=highest)
        own, start = self.dialect.qualify(name), self.start_of(sequence)
        created = f"CREATE SEQUENCE IF NOT EXISTS {own} {self.options(sequence, start)}"
        return Action([created, f"DO SETVAL({own}, {start}, 0)"])


def _unchecked(action: Action) -> Action:
    """Else the server would check the rows again, or refuse to touch a foreign key's column."""
    first, *running = action.statements
    statements = (first, "SET foreign_key_checks = 0", *running, "SET foreign_key_checks = 1")
    return action._replace(statements=statements)
