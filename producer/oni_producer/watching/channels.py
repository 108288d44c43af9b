"""The debug channels, and what they print."""

from oni_producer.model.events import Batch, Transaction
from oni_producer.model.roles import Step
from oni_shared.changes import Change
from oni_shared.core import framing
from oni_shared.core.sqltext import StatementWriter
from oni_shared.log import Channel

TRACE, SQL, CDC, DETAIL, HEX = map(Channel, ("TRACE", "SQL", "CDC", "DET", "HEX"))
BY_KEY = {
    "debug_trace": TRACE,
    "debug_sql": SQL,
    "debug_cdc": CDC,
    "debug_detail": DETAIL,
    "debug_hex": HEX,
}

_HEX_LINE_BYTES = 32
_WITHOUT_LSN = ("TABSCHEMA", "ERROR")
_WITH_TXID = (
    "BEGINTX", "COMMTX", "RBTX", "INSERT", "DELETE", "UPDBEF", "UPDAFT", "DISCARD", "TRUNCATE",
)  # fmt: skip
_KINDS = {getattr(framing, name): name for name in (*_WITH_TXID, "TIMEOUT", *_WITHOUT_LSN)}
# A value must not start a log line of its own, or drive the terminal.
_CONTROLS = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160), 0x2028, 0x2029)}


def showing(batch: Batch) -> Step | None:
    """The stage that prints changes."""
    for event in batch if TRACE.is_on else ():
        if isinstance(event, Transaction):
            fields = event.txid, event.commit_lsn, len(event.changes)
            TRACE.log("write(txid=%d, lsn=%#x, changes=%d)", *fields)
    return _show_change if SQL.is_on or DETAIL.is_on else None


def _show_change(transaction: Transaction, change: Change) -> Change:
    table = change.table
    if SQL.is_on:
        statement = StatementWriter(table).statement(change.op, change.before, change.after)
        if statement is not None:
            SQL.log("%s", statement.translate(_CONTROLS))
    if DETAIL.is_on:
        DETAIL.log("%s %s lsn=%#x", change.op, table.full_name, change.lsn)
        for image, row in (("before", change.before), ("after", change.after)):
            for name, value in (row or {}).items():
                DETAIL.log("  %s.%s = %s", image, name, "NULL" if value is None else repr(value))
    return change


def show_record(kind: int, record: bytes) -> None:
    text = name = _KINDS[kind]
    if name not in _WITHOUT_LSN:
        text += f" lsn={int.from_bytes(record[16:24]):#x}"
    if name in _WITH_TXID:
        text += f" txid={int.from_bytes(record[24:28])}"
    CDC.log("%s bytes=%d", text, len(record))
    if HEX.is_on:
        for start in range(0, len(record), _HEX_LINE_BYTES):
            HEX.log("%s %04x: %s", name, start, record[start : start + _HEX_LINE_BYTES].hex(" "))
