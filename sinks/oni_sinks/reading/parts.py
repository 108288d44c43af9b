"""Joins the parts of a change that was too large for one Kafka message."""

from typing import Any, TypeVar

from orjson import JSONDecodeError, loads

from oni_shared.core.avro import Record
from oni_shared.core.image import Image
from oni_shared.record import Op

_Record = TypeVar("_Record", bound=Record)


class BrokenPartsError(ValueError):
    """A change and the parts before it do not agree."""

    def __init__(self, place: int, reason: str) -> None:
        super().__init__(reason)
        self.place = place


def joined(records: list[_Record]) -> list[_Record]:
    """Of one partition between two marks: the changes, each with the images of its parts."""
    changes, parts = [], list[_Record]()
    for place, record in enumerate(records):
        if record.op == Op.PART:
            parts.append(record)
            continue
        count = _detail(record, "parts") or 0
        if count != len(parts):
            reason = f"the change has {count} parts, but {len(parts)} came before it"
            raise BrokenPartsError(place, reason)
        if parts:
            found = [(part.seq, part.index, _detail(part, "part")) for part in parts]
            if found != [(record.seq, record.index, number) for number in range(len(parts))]:
                reason = "the parts before the change are out of order, or another's"
                raise BrokenPartsError(place, reason)
            record.before = _whole([part.before for part in parts])
            record.after = _whole([part.after for part in parts])
            parts = []
        changes.append(record)
    if parts:
        raise BrokenPartsError(-1, f"{len(parts)} parts are followed by no change")
    return changes


def _whole(pieces: list[Image | None]) -> Image | None:
    text = b"".join(piece.text for piece in pieces if piece is not None)
    return Image(text) if text else None


def _detail(record: Record, field: str) -> Any:
    try:
        detail = record.detail and loads(record.detail)
    except JSONDecodeError:
        return None
    return detail.get(field) if isinstance(detail, dict) else None
