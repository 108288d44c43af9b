"""Reads a record's rows: from its images, or under `sink.apply: statements` from its SQL."""

from orjson import JSONDecodeError, loads

from oni_shared.errors import OniError
from oni_shared.record import Op, Row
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
_NUL_IN_JSON = "\\u0000"


class Images:
    def __init__(self, target: Target, reads_sql: bool = False) -> None:
        self.text = TextPolicy(target.dialect, target.config.sink)
        self._reads_sql = reads_sql
        self.checks_all_text = reads_sql or not target.dialect.holds_empty_text

    def change(self, table: Replica, entry: Entry) -> RowChange:
        body = entry.body
        texts = body["before"], body["after"]
        if _IMAGES.get(body["op"]) != (texts[0] is not None, texts[1] is not None):
            raise OniError(
                f"This release does not know the op {body['op']!r} of {entry}. Upgrade oni."
            )
        try:
            parsed = _from_sql(entry, table.source) if self._reads_sql else None
            old, new = parsed or entry.images or (loads(text or "null") for text in texts)
        except SqlError as error:
            reason = f"its SQL cannot be read: {error.reason}. Set sink.apply: batched"
            raise RefusedChangeError(entry, reason) from None
        except JSONDecodeError:
            raise RefusedChangeError(entry, "its row is not valid JSON") from None
        for row, text in zip((old, new), texts, strict=True) if self.text.is_needed else ():
            if row and (self.checks_all_text or _NUL_IN_JSON in (text or "")):
                self.text.mend(table, row, is_new=row is new)
        return RowChange(table, old, new, entry.seq, entry)


def _from_sql(entry: Entry, table: Table) -> tuple[Row | None, Row | None] | None:
    """None for a change that came in parts, which has no SQL. Raises SqlError."""
    body = entry.body
    if body["sql"] is None:
        if "parts" in loads(body["detail"] or "{}"):
            return None
        raise OniError(
            f"sink.apply is statements, but {entry} has no SQL: it was published with "
            "kafka.include_sql: false. Set sink.apply: batched, which needs none."
        )
    op, before, after = parse_change(body["sql"], table)
    if op != _STATEMENT_OF.get(body["op"], body["op"]):
        raise SqlError(1, f"the statement is not the record's {body['op']}")
    return before, after
