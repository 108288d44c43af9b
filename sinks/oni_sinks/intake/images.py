"""Reads a record's rows: from its images, or under `sink.apply: statements` from its SQL."""

from orjson import loads

from oni_shared.core.image import AnyRow, Image, image_of
from oni_shared.errors import OniError
from oni_shared.record import Op
from oni_shared.schema import Table
from oni_shared.sql.statements import parse_change
from oni_shared.sql.tokens import SqlError
from oni_sinks.drivers.base import Target
from oni_sinks.intake.text_policy import TextPolicy
from oni_sinks.planning.changes import RowChange
from oni_sinks.reading.merge import Entry
from oni_sinks.writing.refusals import RefusedChangeError
from oni_sinks.writing.replica import Replica

_BEFORE, _AFTER = 1, 2
_IMAGES = {
    **dict.fromkeys((Op.INSERT.value, Op.READ.value), _AFTER),
    **dict.fromkeys((Op.TRUNCATE.value, Op.LOAD_BEGIN.value), 0),
    Op.UPDATE.value: _BEFORE + _AFTER,
    Op.DELETE.value: _BEFORE,
}
_STATEMENT_OF = {Op.READ.value: Op.INSERT.value, Op.LOAD_BEGIN.value: Op.TRUNCATE.value}


class Images:
    def __init__(self, target: Target, reads_sql: bool = False) -> None:
        self.text = TextPolicy(target.dialect, target.config.sink)
        self._reads_sql = reads_sql
        self._holds_nul = target.dialect.holds_nul
        self._holds_empty_text = target.dialect.holds_empty_text

    def change(self, table: Replica, entry: Entry) -> RowChange:
        before, after = entry.before, entry.after
        if _IMAGES.get(entry.op) != (before is not None) * _BEFORE + (after is not None) * _AFTER:
            raise OniError(
                f"This release does not know the op {entry.op!r} of {entry}. Upgrade oni."
            )
        if self._reads_sql:
            before, after = _from_sql(entry, table.source)
        old = self._storable(table, entry, before, False)
        return RowChange(table, old, self._storable(table, entry, after, True), entry.seq, entry)

    def _storable(
        self, table: Replica, entry: Entry, image: Image | None, is_new: bool
    ) -> AnyRow | None:
        if image is None:
            return None
        try:
            image.scan()
        except ValueError:
            raise RefusedChangeError(entry, "its row is not valid JSON") from None
        if self._holds_empty_text and (self._holds_nul or not image.has_nul):
            return image
        row = image.row()
        self.text.mend(table, row, is_new)
        return row


def _from_sql(entry: Entry, table: Table) -> list[Image | None]:
    """A change that came in parts has no SQL, and keeps its images."""
    if entry.sql is None:
        if "parts" in loads(entry.detail or "{}"):
            return [entry.before, entry.after]
        raise OniError(
            f"sink.apply is statements, but {entry} has no SQL: it was published with "
            "kafka.include_sql: false. Set sink.apply: batched, which needs none."
        )
    try:
        op, before, after = parse_change(entry.sql.decode(), table)
        if op != _STATEMENT_OF.get(entry.op, entry.op):
            raise SqlError(1, f"the statement is not the record's {entry.op}")
    except (SqlError, UnicodeDecodeError) as error:
        reason = f"its SQL cannot be read: {error.reason}. Set sink.apply: batched"
        raise RefusedChangeError(entry, reason) from None
    return [None if row is None else image_of(row) for row in (before, after)]
