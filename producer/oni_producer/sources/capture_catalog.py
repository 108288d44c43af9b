"""Reads the catalog.json of a capture folder."""

import json
from pathlib import Path
from typing import Self

from pydantic import ValidationError, model_validator

from oni_producer.model.catalog import CatalogEntry, CatalogTable, Name
from oni_shared.errors import DataError

VERSION = 1


class CaptureCatalog(CatalogEntry):
    database: Name
    locale: Name
    tables: tuple[CatalogTable, ...]

    @model_validator(mode="after")
    def _check_tables(self) -> Self:
        if not self.tables:
            raise ValueError("it lists no table")
        if len({table.id for table in self.tables}) != len(self.tables):
            raise ValueError("two tables have the same id")
        if len({table.full_name for table in self.tables}) != len(self.tables):
            raise ValueError("two tables have the same owner and name")
        return self


def read_catalog(path: Path) -> CaptureCatalog:
    try:
        document = json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        raise _invalid(path, f"line {error.lineno} is not JSON ({error.msg})") from None
    except UnicodeDecodeError:
        raise _invalid(path, "it is not UTF-8 text") from None
    except (RecursionError, ValueError):
        raise _invalid(path, "it holds a number or a nesting too large for a catalog") from None
    if not isinstance(document, dict) or "version" not in document:
        raise _invalid(path, "it is not a JSON object with a version")
    if document["version"] != VERSION:
        raise DataError(
            f"{path} has version {document['version']!r}, and this oni reads version {VERSION}. "
            "Replay it with the release that recorded it."
        )
    try:
        return CaptureCatalog.model_validate(document)
    except ValidationError as error:
        fault = error.errors()[0]
        field, cause = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
        raise _invalid(path, f"{field}: {cause}" if field else cause) from None


def _invalid(path: Path, cause: str) -> DataError:
    return DataError(f"{path}: {cause}. Correct the file, or copy it again from the recording.")
