"""What the producer takes for granted of a server, each tried on scratch tables."""

from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import NamedTuple

from oni_producer.informix.api import CdcError
from oni_producer.informix.log import LogicalLog, open_transactions, start_of
from oni_producer.informix.query_text import table_name
from oni_producer.informix.session import StalledError
from oni_producer.informix.watch import lacking_full_rows, writes
from oni_producer.model.catalog import CatalogTable
from oni_shared.core.framing import BEGINTX, COMMTX, RBTX, TIMEOUT
from oni_shared.errors import OniError
from oni_shared.informix.errors import LockedError
from oni_shared.sql.ddl import Schema
from oni_shared.types import Kind
from oni_tools.ddl.catalog import read_definitions
from oni_tools.ddl.partitions import read_partitions
from oni_tools.doctor.scratch import Record, Scratch

_PLAIN = "(n INTEGER, m INTEGER) LOCK MODE ROW"
_WRITES = ("INSERT INTO {} (n) VALUES (2)", "UPDATE {} SET m = 1", "DELETE FROM {}")


class Verdict(StrEnum):
    HELD = "held"
    FAILED = "did not hold"
    UNTRIED = "could not be tried"


class Outcome(NamedTuple):
    claim: str
    verdict: Verdict
    reason: str = ""
    """It may name the user's objects, and so stays out of the report."""


def try_assumptions(scratch: Scratch) -> Iterator[Outcome]:
    for claim, trial in TRIALS.items():
        try:
            yield Outcome(claim, Verdict.HELD if trial(scratch) else Verdict.FAILED)
        except (CdcError, StalledError) as error:
            yield Outcome(claim, Verdict.FAILED, str(error))
        except OniError as error:
            yield Outcome(claim, Verdict.UNTRIED, str(error))
    for claim, reason in UNTRIABLE.items():
        yield Outcome(claim, Verdict.UNTRIED, reason)


def _with_a_row(scratch: Scratch, definition: str = _PLAIN) -> tuple[CatalogTable, str]:
    table = scratch.table(definition)
    scratch.execute(f"INSERT INTO {table_name(table)} (n) VALUES (1)")
    return table, table_name(table)


def _has_row(records: list[Record]) -> bool:
    return any(record.is_scratch_row for record in records)


def _shows(
    scratch: Scratch, table: CatalogTable, column: str, statement: str, *values: bytes
) -> bool:
    """Whether a statement sends a row's record."""
    with scratch.listening(table, [column]) as listener, scratch.connected() as connection:
        earlier = len(listener.catch_up())
        connection.execute(statement, values)
        return _has_row(listener.catch_up()[earlier:])


def _open_at_the_end(records: list[Record]) -> set[int]:
    begun = set()
    for kind, _, txid, _ in records:
        if kind == BEGINTX:
            begun.add(txid)
        elif kind in (COMMTX, RBTX):
            begun.discard(txid)
    return begun


def _a_commit_is_shown(scratch: Scratch) -> bool:
    table = scratch.table(_PLAIN)
    return _shows(scratch, table, "n", _WRITES[0].format(table_name(table)))


def _computed_positions_are_valid(scratch: Scratch) -> bool:
    with scratch.listening() as listener, scratch.connected() as connection:
        listener.catch_up()
        logs = LogicalLog.read(connection)
    for lsn in (logs.last_page, start_of(logs.current)):
        with scratch.listening(lsn=lsn) as listener:
            listener.catch_up()
    return True


def _every_transaction_is_announced(scratch: Scratch) -> bool:
    _, name = _with_a_row(scratch)
    with scratch.listening() as listener, scratch.connected(autocommit=False) as writer:
        listener.catch_up()
        writer.execute(_WRITES[0].format(name))
        announced = _open_at_the_end(listener.catch_up())
        writer.commit()
        return bool(announced - _open_at_the_end(listener.catch_up()))


def _an_earlier_transaction_is_shown(scratch: Scratch) -> bool:
    table, name = _with_a_row(scratch)
    with scratch.connected(autocommit=False) as writer:
        writer.execute(_WRITES[0].format(name))
        with scratch.listening() as listener:
            listener.catch_up()
        with scratch.listening(table) as listener:
            writer.commit()
            records = listener.catch_up()
    ends = (at for at, record in enumerate(records) if record.kind == COMMTX)
    is_unannounced = any(records[at].txid not in _open_at_the_end(records[:at]) for at in ends)
    return is_unannounced or _has_row(records)


def _no_timeout_is_early(scratch: Scratch) -> bool:
    table, name = _with_a_row(scratch)
    with scratch.listening(table) as listener, scratch.connected() as writer:
        for number in range(100):
            writer.execute(_WRITES[0].format(name))
            if number % 20 == 0:
                listener.catch_up()
        passed = 0
        for kind, lsn, *_ in listener.catch_up():
            if kind in (BEGINTX, COMMTX) and lsn < passed:
                return False
            passed = max(passed, lsn * (kind == TIMEOUT))
    return True


def _open_transactions_are_listed(scratch: Scratch) -> bool:
    _, name = _with_a_row(scratch)
    with scratch.connected() as reader, scratch.connected(autocommit=False) as writer:
        before, first = open_transactions(reader), LogicalLog.read(reader).current
        writer.execute(_WRITES[0].format(name))
        new, last = open_transactions(reader) - before, LogicalLog.read(reader).current
        writer.commit()
    return any(first <= each.first_log <= last for each in new)


def _writes_are_counted_at_once(scratch: Scratch) -> bool:
    table, name = _with_a_row(scratch)
    with scratch.connected() as reader, scratch.connected(autocommit=False) as writer:
        counts = {writes(reader, table.id)}
        for statement in _WRITES:
            writer.execute(statement.format(name))
            counts.add(writes(reader, table.id))
        writer.commit()
    return len(counts) == 1 + len(_WRITES)


def _full_row_logging_shows(scratch: Scratch) -> bool:
    with scratch.connected() as connection:
        return not lacking_full_rows(connection, [scratch.table(_PLAIN).id])


def _readers_meet_uncommitted_writes(scratch: Scratch) -> bool:
    _, name = _with_a_row(scratch)
    with scratch.connected(0) as reader, scratch.connected(autocommit=False) as writer:
        for statement in _WRITES:
            writer.execute(statement.format(name))
            try:
                # The rows as they were would be right too.
                if reader.query(f"SELECT n, m FROM {name}") != [(1, None)]:
                    return False
            except LockedError:
                pass
            finally:
                writer.rollback()
    return True


def _an_uncaptured_update_is_shown(scratch: Scratch) -> bool:
    table, name = _with_a_row(scratch, "(n INTEGER, note TEXT)")
    return _shows(scratch, table, "n", f"UPDATE {name} SET note = ?", b"new")


def _a_new_interval_is_captured(scratch: Scratch) -> bool:
    with scratch.connected() as connection:
        query = "SELECT DBINFO('dbspace', partnum) FROM informix.systables WHERE tabid = 1"
        space = str(connection.query(query)[0][0]).strip()
    fragments = f"FRAGMENT BY RANGE (n) INTERVAL (10) PARTITION p0 VALUES < 10 IN {space}"
    table = scratch.table(f"(n INTEGER) {fragments}")
    return _shows(scratch, table, "n", f"INSERT INTO {table_name(table)} VALUES (25)")


def _quoted_names_are_taken(scratch: Scratch) -> bool:
    table = scratch.table('("Unit Price" INTEGER)', "_Mixed Case")
    return _shows(scratch, table, "Unit Price", f"INSERT INTO {table_name(table)} VALUES (1)")


def _counters_show(scratch: Scratch) -> bool:
    table = scratch.table("(n SERIAL(70), m INTEGER)")
    name = f"{table.name}_sequence"
    scratch.execute(f"INSERT INTO {table_name(table)} (m) VALUES (1)")
    with scratch.connected() as connection:
        connection.execute(f"CREATE SEQUENCE {name} START 500 INCREMENT 5 NOCACHE")
        try:
            connection.query(f"SELECT {name}.NEXTVAL FROM informix.systables WHERE tabid = 1")
            headers = {each.name: h.counters for each, h in read_partitions(connection).items()}
        finally:
            connection.execute(f"DROP SEQUENCE {name}")
    following = (
        headers.get(table.name, {}).get(Kind.SERIAL),
        headers.get(name, {}).get(Kind.SERIAL8),
    )
    return following == (71, 505)


def _rules_can_be_read(scratch: Scratch) -> bool:
    listed = scratch.table("(n INTEGER DEFAULT -7 CHECK (n < 9), m VARCHAR(9) DEFAULT 'a b')")
    with scratch.connected() as connection:
        read_definitions(connection, [listed], schema := Schema())
    [table] = schema.definitions
    defaults = [column.default and column.default.text for column in table.columns]
    return defaults == ["-7", "a b"] and [check.words for check in table.checks] == [{"n"}]


TRIALS: dict[str, Callable[[Scratch], bool]] = {
    "The driver can follow a CDC session": _a_commit_is_shown,
    "The start of a page or a log file is a valid position": _computed_positions_are_valid,
    "Every transaction is announced at its first write": _every_transaction_is_announced,
    "A transaction from before a session shows its commit": _an_earlier_transaction_is_shown,
    "No TIMEOUT is ahead of the records": _no_timeout_is_early,
    "systrans lists an open transaction with its first log": _open_transactions_are_listed,
    "sysptnhdr counts a write at once": _writes_are_counted_at_once,
    "sysptnhdr shows full row logging": _full_row_logging_shows,
    "sysptnhdr shows the next value of a SERIAL and of a sequence": _counters_show,
    "The catalog's defaults and checks can be read": _rules_can_be_read,
    "A reader is never shown an uncommitted write": _readers_meet_uncommitted_writes,
    "An update of only uncaptured columns sends a record": _an_uncaptured_update_is_shown,
    "A session captures a fragment for a new interval": _a_new_interval_is_captured,
    "The CDC functions take quoted names": _quoted_names_are_taken,
}
UNTRIABLE = {
    "A session that the log overtakes gets an error": "It would take overwriting your log.",
    "A failover keeps the database's identity": "It would take a failover.",
}
