"""The source's tables as its catalog lists them, before any are selected."""

from itertools import dropwhile, islice
from typing import Annotated, Protocol, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from oni_shared.informix.coltypes import COLLECTIONS

Name = Annotated[str, Field(min_length=1)]
BEACON = "oni_beacon"
"""The producer's own table in the source. It is never selected."""
SCRATCH = "oni_doctor_"
"""Begins the names of a round trip's tables. Only an entry that spells it out selects them."""


class Named(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def full_name(self) -> str: ...


class CatalogEntry(BaseModel):
    model_config = ConfigDict(frozen=True)


class CatalogColumn(CatalogEntry):
    name: Name
    type: str
    """Kept as text, because a column that is left out may have any type."""
    nullable: bool = True

    @property
    def type_name(self) -> str:
        """The type without its parameters or elements."""
        return self.type.partition("(")[0].strip().lower()


class CatalogTable(CatalogEntry):
    id: int
    """The user data that the table's CDC records carry."""
    owner: Name
    name: Name
    columns: tuple[CatalogColumn, ...]
    key: tuple[str, ...] | None = None
    """The primary key."""
    unique: tuple[tuple[str, ...], ...] = ()
    logged: bool = True
    """False for a RAW table."""

    @property
    def full_name(self) -> str:
        return f"{self.owner}.{self.name}"

    @property
    def after_collection(self) -> set[str]:
        """The columns to the right of a SET, MULTISET or LIST, which CDC does not deliver."""
        rest = dropwhile(lambda column: column.type_name not in COLLECTIONS, self.columns)
        return {column.name for column in islice(rest, 1, None)}

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        names = {column.name for column in self.columns}
        if not names:
            raise ValueError(f"{self.full_name} has no columns")
        if len(names) != len(self.columns):
            raise ValueError(f"{self.full_name} has two columns of one name")
        for name in (name for key in (self.key or (), *self.unique) for name in key):
            if name not in names:
                raise ValueError(f"{self.full_name} has no column {name!r} for its key")
        return self
