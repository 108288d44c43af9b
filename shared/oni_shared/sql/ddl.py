"""Reads Informix DDL as dbschema, dbexport and people write it."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from oni_shared.errors import OniError
from oni_shared.sql.ddl_changes import Change, RenameTable
from oni_shared.sql.ddl_clauses import Clauses
from oni_shared.sql.ddl_model import (
    Check,
    ForeignKey,
    Index,
    Other,
    Reference,
    TableDefinition,
    Unload,
    View,
)
from oni_shared.sql.ddl_schema import DefinitionError, Schema
from oni_shared.sql.ddl_sequences import read_sequence
from oni_shared.sql.tokens import (
    NAME_KINDS,
    Cursor,
    SqlError,
    Token,
    TokenKind,
    spell,
    split_statements,
    tokenize,
)
from oni_shared.text_files import NAME_THE_ENCODING, decoded

__all__ = ["Schema", "read_ddl", "read_ddl_files"]

# The utilities print these lines, which are not SQL, among the statements.
_BANNERS = (
    r"DBSCHEMA Schema Utility.*",
    r"(?:\([Cc]\) )?Copyright +(?:\([Cc]\)|©|IBM|HCL|Informix|International|\d{4}).*",
    r"Software Serial Number.*",
    r"Licensed Materials.*",
    r"db(?:ex|im)port completed",
    r"(?:Database|Table|Index|View|Synonym|Routine|Trigger|Permission) "
    r"(?:selected|closed|created|altered|granted|revoked)\.",
)
_OPAQUE = (TokenKind.COMMENT, TokenKind.STRING, TokenKind.QUOTED)
_BANNER = re.compile(
    rf"^[ \t\ufeff]*(?:{'|'.join(_BANNERS)})[ \t\r]*$"
    rf"|(?P<opaque>(?s:{'|'.join(kind.value for kind in _OPAQUE)}))",
    re.MULTILINE,
)
_UNLOAD = re.compile(r"\{\s*unload file name\s*=\s*(.+?)\s+number of rows\s*=\s*(\d{1,19})\s*\}")
_DELIMITER = re.compile(r"\{\s*DATABASE\s+\S+\s+delimiter (.) ?\}")
_SHADOW_COLUMN = re.compile(
    r"ifx_(replcheck|erkey_\d|row_version|insert_checksum)|cdr(server|time)"
)

# Anything else is refused, so that a slip of the pen cannot lose a table.
_VERBS = re.compile(
    "alter|begin|call|close|commit|connect|database|delete|disconnect|drop|end|execute|grant|info"
    "|insert|load|lock|merge|output|release|rename|revoke|rollback|save|savepoint|select|set"
    "|create|start|stop|truncate|unload|unlock|update"
)
_OBJECTS = re.compile(
    "(?:or replace )?(?:dba |public |private |implicit |explicit |default |primary |secondary )?"
    "(procedure|function|trigger|view|synonym|sequence|role|user|cast|aggregate|database|opclass"
    "|access_method|routine|security|trusted context|xadatasource|(?:distinct|opaque) type"
    "|(?:temp|scratch|external) (?:large |small )?table)\\b"
)
_ROUTINE_ENDS = {("end", "procedure"), ("end", "function"), ("external", "name")}
_BEGINNINGS = {("alter", "table")} | {
    ("create", word)
    for word in ("table", "raw", "standard", "large", "small", "index", "unique", "distinct")
}
_TABLE_KINDS = [
    (*logging, *size, "table")
    for logging in ((), ("raw",), ("standard",))
    for size in ((), ("large",), ("small",))
]


def read_ddl(text: str, source_name: str, schema: Schema | None = None) -> Schema:
    """Adds to `schema`, if one is given. Raises OniError with the name and the line at fault."""
    schema = schema or Schema()
    text = _BANNER.sub(r"\g<opaque>", text)
    try:
        _Reader(schema, source_name, split_statements(tokenize(text))).read()
    except SqlError as error:
        raise OniError(f"{source_name}, {error}.") from None
    return schema


def read_ddl_files(paths: Sequence[Path], encoding: str, ansi: bool) -> Schema:
    schema = Schema(ansi=ansi)
    for path in paths:
        read_ddl(decoded(path.read_bytes(), path, encoding, NAME_THE_ENCODING), str(path), schema)
    if paths and not any(table.columns for table in schema.definitions):
        names = ", ".join(map(str, paths))
        raise OniError(f"No table is defined in {names}. Give dbschema's output.")
    return schema


def _pairs(tokens: Sequence[Token]) -> list[tuple[str, str]]:
    return list(pairwise(token.text.lower() for token in tokens))


def _leading_name(tokens: Sequence[Token]) -> str:
    """With its owner. A cast has none, and is shown by its first words."""
    parts = tokens[:3:2] if spell(tokens[1:2]) == "." else tokens[:1]
    if all(token.kind in (*NAME_KINDS, TokenKind.STRING) for token in parts):
        return ".".join(token.name for token in parts)
    return spell(tokens[:5])


def _check_one_statement(tokens: Sequence[Token]) -> None:
    for token, pair in zip(tokens[1:], _pairs(tokens[1:]), strict=False):
        if pair in _BEGINNINGS:
            raise SqlError(token.line, f"a semicolon is missing before {' '.join(pair).upper()}")


class _Reader:
    def __init__(self, schema: Schema, source_name: str, statements: Iterator[list[Token]]) -> None:
        self._schema = schema
        self._source_name = source_name
        self._statements = statements
        self._unload: Unload | None = None
        self._temporary: set[str] = set()
        self._line = 1

    def read(self) -> None:
        for tokens in self._statements:
            for comment in (token.text for token in tokens if token.kind is TokenKind.COMMENT):
                if found := _UNLOAD.fullmatch(comment):
                    self._unload = Unload(found[1], int(found[2]))
                elif found := _DELIMITER.fullmatch(comment):
                    self._schema.delimiter = found[1]
            cursor = Cursor(tokens)
            if not cursor.done:
                self._line = cursor.peek().line
                try:
                    self._statement(Clauses(cursor, self._schema.passed_over, self._schema.ansi))
                except DefinitionError as error:
                    raise SqlError(self._line, str(error)) from None

    def _statement(self, clauses: Clauses) -> None:
        cursor = clauses.cursor
        opening = " ".join(token.text.lower() for token in cursor.tokens[1:6])
        if cursor.at("create") and (found := _OBJECTS.match(opening)):
            self._object(clauses, found[1], len(found[0].split()) + 1)
            return
        verb = cursor.peek().text.lower()
        if not _VERBS.fullmatch(verb):
            raise cursor.expected("an SQL statement")
        _check_one_statement(cursor.tokens)
        if cursor.accept("create"):
            self._create(clauses)
        elif reference := clauses.alteration():
            self._alter(reference, clauses.changes, clauses.checks)
        elif cursor.accept("rename", "table"):
            reference = clauses.reference()
            cursor.expect("to")
            self._alter(reference, [RenameTable(clauses.reference().name)])
        elif cursor.accept("drop", "table"):
            cursor.accept("if", "exists")
            reference = clauses.reference()
            if reference.name in self._temporary:
                self._temporary.remove(reference.name)
            elif table := self._schema.find(reference):
                self._schema.drop(table)
        elif cursor.accept("drop", "index"):
            cursor.accept("if", "exists")
            name = clauses.reference().name
            for table in self._schema.definitions:
                table.indexes = [
                    i for i in table.indexes if i.name != name or "index" not in i.kind
                ]
        elif cursor.accept("alter", "sequence"):
            self._sequence(clauses, is_new=False)
        elif cursor.accept("drop", "view") or cursor.accept("drop", "sequence"):
            cursor.accept("if", "exists")
            reference = self._schema.owned(clauses.reference())
            self._schema.views.pop(reference, None)
            self._schema.sequences.pop(reference, None)
        else:
            self._schema.passed_over[verb] += 1
            if verb == "grant":
                self._schema.others.append(Other(verb, spell(cursor.tokens[1:])))

    def _sequence(self, clauses: Clauses, is_new: bool) -> None:
        """No table's rows depend on one, so a fault in it stops nothing."""
        schema, reference = self._schema, self._schema.owned(clauses.reference())
        was = schema.sequences.pop(reference, None)
        try:
            if not (was or is_new):
                raise clauses.cursor.error("it has not been defined")
            schema.sequences[reference] = read_sequence(clauses.cursor, reference, was)
        except SqlError as error:
            schema.others.append(Other("sequence", str(reference)))
            self._note("sequence", f"of a fault in the sequence {reference}: {error.reason}")

    def _object(self, clauses: Clauses, kind: str, name_position: int) -> None:
        cursor, schema = clauses.cursor, self._schema
        cursor.position = name_position
        cursor.accept("if", "not", "exists")
        tokens = cursor.tokens
        if kind == "view":
            reference = schema.owned(clauses.reference())
            schema.views[reference] = View(reference, spell(tokens[cursor.position :]))
        elif kind == "sequence":
            self._sequence(clauses, is_new=True)
        else:
            schema.passed_over[kind] += 1
            if kind != "database" and not kind.startswith(("temp ", "scratch ")):
                schema.others.append(Other(kind, _leading_name(tokens[cursor.position :])))
        if kind in ("procedure", "function") and not cursor.at("from"):
            tokens = self._end_of_routine(tokens, kind)
        elif kind == "database":
            self._schema.ansi = ("mode", "ansi") in _pairs(tokens)
        elif kind.startswith(("temp ", "scratch ")):
            self._temporary.add(cursor.table_name()[1])
        elif kind == "external table":
            self._unload = None
        _check_one_statement(tokens)

    def _end_of_routine(self, tokens: list[Token], kind: str) -> list[Token]:
        """Takes the statements of its body. Returns the last, from the words that end it."""
        while True:
            for place, pair in enumerate(_pairs(tokens)):
                if pair in _ROUTINE_ENDS:
                    return tokens[place:]
            if (following := next(self._statements, None)) is None:
                raise SqlError(self._line, f"this {kind} has no END {kind.upper()}")
            tokens = Cursor(following).tokens

    def _create(self, clauses: Clauses) -> None:
        cursor = clauses.cursor
        if any(cursor.accept(*words) for words in _TABLE_KINDS):
            self._create_table(clauses)
        elif cursor.accept("row", "type"):
            cursor.accept("if", "not", "exists")
            fields = TableDefinition("", clauses.reference().name)
            if cursor.at("("):
                clauses.elements()
            if cursor.accept("under"):
                fields.columns = list(self._schema.row_types[self._row_type(clauses)])
            self._apply(fields, clauses.changes)
            self._schema.row_types[fields.name] = fields.columns
            self._schema.passed_over["row type"] += 1
            self._schema.others.append(Other("row type", fields.name))
        else:
            self._create_index(clauses)

    def _row_type(self, clauses: Clauses) -> str:
        name = clauses.reference().name
        if name not in self._schema.row_types:
            raise DefinitionError(f"the row type {name} is not defined. Put its CREATE first")
        return name

    def _create_table(self, clauses: Clauses) -> None:
        cursor, schema = clauses.cursor, self._schema
        may_exist = cursor.accept("if", "not", "exists")
        owner, name = clauses.reference()
        table = TableDefinition(owner or schema.default_owner, name, unload=self._unload)
        self._unload = None
        if ("as", "select") in _pairs(cursor.tokens):
            self._note("table made by a query", f"{name} takes its columns from a query")
            schema.others.append(Other("table made by a query", str(table.reference)))
            return
        if may_exist and schema.has(table.reference):
            return
        if cursor.accept("of", "type"):
            table.columns = list(schema.row_types[self._row_type(clauses)])
        if cursor.at("(") or not table.columns:
            clauses.elements()
        while not cursor.done and not cursor.at("under"):
            cursor.take()
        if cursor.accept("under") and (parent := schema.find(clauses.reference())):
            table.indexes, table.foreign_keys = list(parent.indexes), list(parent.foreign_keys)
            table.checks = list(parent.checks)
        schema.add(table)
        self._apply(table, clauses.changes)
        table.checks += clauses.checks

    def _create_index(self, clauses: Clauses) -> None:
        cursor = clauses.cursor
        unique = cursor.accept("unique") or cursor.accept("distinct")
        cursor.accept("cluster")
        if not cursor.accept("index"):
            raise cursor.expected("TABLE, INDEX or another kind of object")
        cursor.accept("if", "not", "exists")
        name = clauses.reference().name
        cursor.expect("on")
        table = self._existing(clauses.reference())
        index = clauses.index(name, unique)
        if index is None or any(map(_SHADOW_COLUMN.fullmatch, index.columns)):
            self._note("special index", f"{name} is disabled, or is no B-tree on plain columns")
            self._schema.others.append(Other("special index", name))
        elif table:
            self._schema.apply(table, index)

    def _alter(
        self, reference: Reference, changes: list[Change], checks: Sequence[Check] = ()
    ) -> None:
        if changes:
            self._schema.alterations.append((reference, tuple(changes)))
        if (changes or checks) and (table := self._existing(reference)):
            self._apply(table, changes)
            table.checks += checks

    def _apply(self, table: TableDefinition, changes: list[Change]) -> None:
        # A key may stand before its columns, and a foreign key before the key that it refers to.
        turns = {Index: 1, ForeignKey: 2}
        for change in sorted(changes, key=lambda change: turns.get(type(change), 0)):
            self._schema.apply(table, change)

    def _existing(self, reference: Reference) -> TableDefinition | None:
        if reference.name in self._temporary:
            return None
        table = self._schema.find(reference)
        if table is None:
            self._note("change to an undefined table", f"{reference} has not been defined")
        return table

    def _note(self, kind: str, reason: str) -> None:
        self._schema.passed_over[kind] += 1
        self._schema.notes.append(
            f"{self._source_name}, line {self._line}: passed over, because {reason}."
        )
