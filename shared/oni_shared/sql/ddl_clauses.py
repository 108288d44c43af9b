"""Parses the columns, constraints and alterations of one statement into changes."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from oni_shared.schema import Key
from oni_shared.schema_change import Drop, Rename
from oni_shared.sql.ddl_changes import AddColumn, Change, DropConstraint, ModifyColumn
from oni_shared.sql.ddl_model import Check, ColumnDefinition, Default, ForeignKey, Index, Reference
from oni_shared.sql.literals import qualifier_text
from oni_shared.sql.tokens import Cursor, TokenKind, spell
from oni_shared.types import NUMBERS, SERIALS, Kind, Unit

_Item = TypeVar("_Item")

_UNITS = {unit.name.lower() for unit in Unit}
_SHADOWS = {"rowids", "crcols", "vercols", "erkey", "replcheck", "audit"}
_CONSTRAINTS = ("primary key", "foreign key", "unique (", "distinct (", "check (")
_MODES = ("enabled", "filtering", "with error", "without error", "novalidate", "index disabled")
_TABLE_OPTIONS = (
    "lock mode", "type (", "put", "statchange", "statlevel", "modify next size",
    "modify extent size", "add security policy", "drop security policy", "add type", "drop type",
)  # fmt: skip


class Clauses:
    def __init__(self, cursor: Cursor, passed_over: Counter[str], ansi: bool) -> None:
        self.cursor = cursor
        self.changes: list[Change] = []
        self.checks: list[Check] = []
        self._passed_over = passed_over
        self._ansi = ansi

    def reference(self) -> Reference:
        owner, name = self.cursor.table_name()
        # An ANSI database shifts an unquoted owner to upper case.
        is_bare = self.cursor.peek(-3).kind is TokenKind.WORD
        if self._ansi and owner and is_bare and owner not in ("informix", "public"):
            owner = owner.upper()
        return Reference(owner, name)

    def elements(self) -> None:
        """The parentheses of CREATE TABLE or CREATE ROW TYPE."""
        self._list(self._element)

    def alteration(self) -> Reference | None:
        """Takes an ALTER TABLE or a RENAME COLUMN, if that comes next. Returns its table."""
        cursor = self.cursor
        if cursor.accept("rename", "column"):
            return self._renaming()
        if not cursor.accept("alter", "table"):
            return None
        table = self.reference()
        while not cursor.done:
            if self._at_option():
                self._passed_over["table option"] += 1
                cursor.take()
                self._skip_option()
            elif cursor.accept("add", "constraint"):
                self._one_or_list(self._table_constraint)
            elif cursor.accept("drop", "constraint"):
                self._one_or_list(lambda: self.changes.append(DropConstraint(self._own_name())))
            elif cursor.accept("add"):
                self._one_or_list(self._element)
            elif cursor.accept("drop"):
                self._one_or_list(lambda: self.changes.append(Drop(cursor.name())))
            elif cursor.accept("modify"):
                self._one_or_list(lambda: self._column(modifies=True))
            else:
                raise cursor.expected("ADD, DROP or MODIFY")
            cursor.accept(",")
        return table

    def _renaming(self) -> Reference:
        """All that follows RENAME COLUMN. Returns the table."""
        cursor = self.cursor
        table = self.reference() if cursor.peek(3).text == "." else Reference(None, cursor.name())
        cursor.expect(".")
        name = cursor.name()
        cursor.expect("to")
        self.changes.append(Rename(name, cursor.name()))
        return table

    def index(self, name: str, unique: bool) -> Index | None:
        """What follows ON and the table. None unless it is an enabled B-tree on plain columns."""
        cursor, parts = self.cursor, Cursor(self.cursor.group())
        columns: list[str] = []
        descending = []
        while not columns or parts.accept(","):
            columns.append(parts.name())
            if not parts.accept("asc") and parts.accept("desc"):
                descending.append(columns[-1])
        is_plain = parts.done and (not cursor.accept("using") or cursor.accept("btree"))
        if not is_plain or any(t.text.lower() == "disabled" for t in cursor.tokens[-2:]):
            return None
        return Index(name, tuple(columns), "unique index" if unique else "index", tuple(descending))

    def _list(self, item: Callable[[], _Item]) -> list[_Item]:
        self.cursor.expect("(")
        items = self.cursor.listed(item)
        if not self.cursor.accept(")"):
            raise self.cursor.expected("',' or ')'")
        return items

    def _one_or_list(self, item: Callable[[], None]) -> None:
        if self.cursor.at("("):
            self._list(item)
        else:
            item()

    def _names(self) -> Key:
        return tuple(self._list(self.cursor.name))

    def _own_name(self) -> str:
        return self.cursor.table_name()[1]

    def _at_any(self, phrases: Sequence[str]) -> bool:
        return any(self.cursor.at(*phrase.split()) for phrase in phrases)

    def _at_option(self) -> bool:
        is_shadow = self._at_any(("add", "drop")) and self.cursor.peek(1).text.lower() in _SHADOWS
        ends = self.cursor.peek(2).text in ("", ",")
        return (is_shadow and ends) or self._at_any(_TABLE_OPTIONS)

    def _skip_option(self) -> None:
        while not (self.cursor.done or self._at_any(("add", "drop", "modify"))):
            if self.cursor.at("("):
                self.cursor.group()
            else:
                self.cursor.take()

    def _element(self) -> None:
        if self.cursor.accept("constraint") or self._at_any(_CONSTRAINTS):
            self._table_constraint()
        else:
            self._column()

    def _table_constraint(self) -> None:
        # Informix puts the name last. Scripts shared with other engines put it first.
        name = "" if self._at_any(_CONSTRAINTS) else self._own_name()
        if not self._constraint(None, name):
            raise self.cursor.expected("PRIMARY KEY, UNIQUE, FOREIGN KEY or CHECK")

    def _constraint(self, column: Key | None, name: str = "") -> bool:
        """Whether one came next. One that follows a `column` has no list of its own."""
        cursor = self.cursor
        key: Index | ForeignKey | Check
        if cursor.accept("primary", "key"):
            key = Index("", column or self._names(), "primary key")
        elif cursor.accept("unique") or cursor.accept("distinct"):
            key = Index("", column or self._names(), "unique constraint")
        elif cursor.accept("foreign", "key") or (column and cursor.at("references")):
            columns = column or self._names()
            cursor.expect("references")
            key = ForeignKey("", columns, self.reference(), self._names() if cursor.at("(") else ())
        elif cursor.accept("check"):
            key = Check("", spell(cursor.group()))
        else:
            return False
        self._finish_constraint(key, name)
        return True

    def _finish_constraint(self, key: Index | ForeignKey | Check | None, name: str = "") -> None:
        cursor = self.cursor
        while True:
            if cursor.accept("constraint"):
                name = self._own_name()
            elif isinstance(key, ForeignKey) and cursor.accept("on", "delete", "cascade"):
                key = replace(key, cascades=True)
            elif cursor.accept("disabled"):
                self._passed_over["disabled constraint"] += 1
                key = None
            elif not any(cursor.accept(*mode.split()) for mode in _MODES):
                break
        if isinstance(key, Check):
            self.checks.append(key._replace(name=name))
        elif key:
            self.changes.append(replace(key, name=name))

    def _column(self, modifies: bool = False) -> None:
        cursor, place, before = self.cursor, len(self.changes), None
        column = self._typed(cursor.name())
        while True:
            if cursor.accept("default"):
                column = replace(column, default=self._default(column))
            elif cursor.accept("not", "null"):
                column = replace(column, nullable=cursor.at("disabled"))
                self._finish_constraint(None)
            elif cursor.accept("null"):
                self._finish_constraint(None)
            elif cursor.accept("before"):
                before = cursor.name()
            elif any(
                cursor.accept(*w.split()) for w in ("in", "secured with", "column secured with")
            ):
                cursor.name()
            elif not self._constraint((column.name,)):
                break
        self.changes.insert(place, ModifyColumn(column) if modifies else AddColumn(column, before))

    def _typed(self, name: str) -> ColumnDefinition:
        cursor = self.cursor
        if cursor.peek().text in ("", ",", ")"):
            raise cursor.expected(f"the type of {name}")
        text = self._own_name()
        if cursor.accept("precision") or cursor.accept("varying"):
            text += f" {cursor.peek(-1).name}"
        if text in ("datetime", "interval"):
            text += f" {qualifier_text(cursor)}"
        inside = spell(cursor.group()).lower() if cursor.at("(") else ""
        column = ColumnDefinition(name, f"{text}({inside})" if inside else text)
        if (serial := ColumnDefinition(name, text)).type and serial.type.kind in SERIALS:
            if not re.fullmatch(r"[-+]?[0-9]{1,19}|", inside):
                raise cursor.error(f"the start of the serial {name} is not a whole number")
            return replace(serial, nullable=False, serial_start=int(inside) if inside else None)
        type_ = column.type
        if self._ansi and type_ and type_.kind is Kind.DECIMAL and type_.scale is None:
            return replace(column, type_text=f"decimal({type_.precision},0)")
        return column

    def _default(self, column: ColumnDefinition) -> Default | None:
        cursor = self.cursor
        if cursor.accept("null"):
            return None
        if cursor.peek().kind in (TokenKind.STRING, TokenKind.QUOTED):
            text = cursor.take().unquoted
            is_numeric = column.type is not None and column.type.family in NUMBERS
            if is_numeric and re.fullmatch(r"[-+]?[0-9]*[.,]?[0-9]+", text):
                return Default("number", text.replace(",", "."))
            return Default("text", text)
        if cursor.peek().kind is not TokenKind.WORD:
            return Default("number", self._number())
        word = cursor.name()
        inside = spell(cursor.group()) if cursor.at("(") else None
        qualifier = f" {qualifier_text(cursor)}" if cursor.peek().text.lower() in _UNITS else ""
        if word in ("datetime", "interval") and inside:
            return Default("temporal", inside)
        return Default("function", word + qualifier if inside is None else f"{word}({inside})")

    def _number(self) -> str:
        cursor, sign = self.cursor, ""
        while cursor.peek().text in ("-", "+", "$"):
            sign += "-" * (cursor.take().text == "-")
        digits = "0" if cursor.at(",") else cursor.take(TokenKind.NUMBER, what="a default").text
        # No column's name starts with a digit, so this comma is a decimal one.
        if cursor.at(",") and cursor.peek(1).kind is TokenKind.NUMBER:
            cursor.take()
            digits += f".{cursor.take().text}"
        elif cursor.peek(-1).kind is not TokenKind.NUMBER:
            raise cursor.expected("a default")
        return sign + digits
