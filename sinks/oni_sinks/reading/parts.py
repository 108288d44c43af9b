"""Joins the parts of a change that was too large for one Kafka message."""

from typing import Any

from orjson import JSONDecodeError, loads

from oni_shared.record import Body, Op

_PART = Op.PART.value


class BrokenPartsError(ValueError):
    """A change and the parts before it do not agree."""


class PartJoiner:
    """Takes one partition's records between two marks, in order."""

    def __init__(self) -> None:
        self._parts: list[tuple[int, Body]] = []

    def take(self, seq: int, body: Body) -> bool:
        """Keeps a part and returns False. Gives any other record the images of its parts."""
        if body["op"] == _PART:
            self._parts.append((seq, body))
            return False
        if body["detail"] is None and not self._parts:
            return True
        parts, self._parts = self._parts, []
        count = _detail(body, "parts") or 0
        found = [(part_seq, part["index"], _detail(part, "part")) for part_seq, part in parts]
        if count != len(parts):
            raise BrokenPartsError(f"the change has {count} parts, but {len(parts)} came before it")
        if found != [(seq, body["index"], number) for number in range(count)]:
            raise BrokenPartsError("the parts before the change are out of order, or another's")
        if parts:
            body["before"] = "".join(part["before"] or "" for _, part in parts) or None
            body["after"] = "".join(part["after"] or "" for _, part in parts) or None
        return True

    def finish(self) -> None:
        if self._parts:
            raise BrokenPartsError(f"{len(self._parts)} parts are followed by no change")


def _detail(body: Body, field: str) -> Any:
    try:
        detail = loads(body["detail"] or "{}")
    except JSONDecodeError:
        return None
    return detail.get(field) if isinstance(detail, dict) else None
