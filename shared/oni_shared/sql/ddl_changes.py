"""The changes that DDL can make to a table."""

from dataclasses import dataclass

from oni_shared.schema_change import Drop, Rename
from oni_shared.sql.ddl_model import ColumnDefinition, ForeignKey, Index


@dataclass(frozen=True)
class AddColumn:
    column: ColumnDefinition
    before: str | None = None


@dataclass(frozen=True)
class ModifyColumn:
    """The column loses the default, NOT NULL and one-column constraints that are not restated."""

    column: ColumnDefinition


@dataclass(frozen=True)
class RenameTable:
    new_name: str


@dataclass(frozen=True)
class DropConstraint:
    name: str


ColumnChange = AddColumn | Drop | ModifyColumn | Rename
Change = ColumnChange | RenameTable | Index | ForeignKey | DropConstraint
"""An index or a foreign key stands for its own addition."""
