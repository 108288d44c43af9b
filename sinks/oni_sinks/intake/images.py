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

# Whether each op has a before and an after image.
_IMAGES = {
    Op.INSERT.value: (False, True),
    Op.UPDATE.value: (True, True),
    Op.DELETE.value: (True, False),
    Op.TRUNCATE.value: (False, False),
    Op.READ.value: (False, True),
    Op.LOAD_BEGIN.value: (False, False),
}
_STATEMENT_OF = {Op.READ.value: Op.INSERT.value, Op.LOAD_BEGIN.value: Op.TRUNCATE.value}


class Images:
    def __init__(self, target: Target, reads_sql: bool = False) -> None:
        self.text = TextPolicy(target.dialect, target.config.sink)
        self._reads_sql = reads_sql
        self._holds_nul = target.dialect.holds_nul
        self._holds_empty_text = target.dialect.holds_empty_text

    def change(self, table: Replica, entry: Entry) -> RowChange:
        if _IMAGES.get(entry.op) != (entry.before is not None, entry.after is not None):
            raise OniError(
                f"This release does not know the op {entry.op!r} of {entry}. Upgrade oni."
            )
        try:
            parsed = _from_sql(entry, table.source) if self._reads_sql else None
        except SqlError as error:
            reason = f"its SQL cannot be read: {error.reason}. Set sink.apply: batched"
            raise RefusedChangeError(entry, reason) from None
        old, new = parsed or (entry.before, entry.after)
        before = self._storable(table, entry, old, False)
        return RowChange(table, before, self._storable(table, entry, new, True), entry.seq, entry)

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


def _from_sql(entry: Entry, table: Table) -> list[Image | None] | None:
    """None for a change that came in parts, which has no SQL. Raises SqlError."""
    if entry.sql is None:
        if "parts" in loads(entry.detail or "{}"):
            return None
        raise OniError(
            f"sink.apply is statements, but {entry} has no SQL: it was published with "
            "kafka.include_sql: false. Set sink.apply: batched, which needs none."
        )
    try:
        op, before, after = parse_change(entry.sql.decode(), table)
    except UnicodeError:
        raise SqlError(1, "it is not UTF-8") from None
    if op != _STATEMENT_OF.get(entry.op, entry.op):
        raise SqlError(1, f"the statement is not the record's {entry.op}")
    return [None if row is None else image_of(row) for row in (before, after)]
