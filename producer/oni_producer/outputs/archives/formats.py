"""The text of the three kinds of file. Each is written a record at a time."""

import csv
import json
import time
from typing import NamedTuple, TextIO

from oni_producer.model.events import Completeness, Transaction, user_name
from oni_shared.archive_schemas import CSV_COLUMNS
from oni_shared.config.target import CsvConfig

_ISO = "%Y-%m-%dT%H:%M:%SZ"
_PLAIN = "%Y-%m-%d %H:%M:%S"
_UNKNOWN = "unknown"


class Record(NamedTuple):
    lsn: int
    op: str
    owner: str
    table: str
    sql: str


class SqlDocument:
    def __init__(self, file: TextIO, transaction: Transaction) -> None:
        self._file = file
        # A script that runs every file must not commit what the source has not.
        is_committed = transaction.status in (Completeness.COMPLETE, Completeness.NO_BEGIN)
        self._ending = "COMMIT" if is_committed else "ROLLBACK"
        file.write(
            f"-- Transaction {transaction.txid} (worker 0)\n"
            f"-- Status:     {transaction.status}\n"
            "-- Worker:     0\n"
            f"-- User:       {_user(transaction.uid) or _UNKNOWN}\n"
            f"-- Started:    {_time(transaction.started, _PLAIN) or _UNKNOWN}\n"
            f"-- Committed:  {_time(transaction.committed, _PLAIN) or _UNKNOWN}\n"
            f"-- Begin LSN:  {transaction.begin_lsn:x}\n"
            f"-- Commit LSN: {transaction.commit_lsn:x}\n"
            f"-- Records:    {len(transaction.changes)}\n"
            "\nBEGIN WORK;\n\n"
        )

    def add(self, record: Record) -> None:
        self._file.write(f"-- LSN: {record.lsn:x}\n{record.sql};\n\n")

    def end(self) -> None:
        self._file.write(f"{self._ending} WORK;\n")


class JsonDocument:
    def __init__(self, file: TextIO, transaction: Transaction) -> None:
        self._file = file
        self._count = 0
        file.write(
            '{\n  "transaction": {\n'
            f'    "txid":      {transaction.txid},\n'
            '    "worker_id": 0,\n'
            f'    "user":      {json.dumps(_user(transaction.uid))},\n'
            f'    "uid":       {transaction.uid},\n'
            f'    "started":   "{_time(transaction.started, _ISO)}",\n'
            f'    "committed": "{_time(transaction.committed, _ISO)}",\n'
            f'    "begin_lsn": "{transaction.begin_lsn:x}",\n'
            f'    "commit_lsn":"{transaction.commit_lsn:x}",\n'
            f'    "status":    "{transaction.status}",\n'
            '    "records":   ['
        )

    def add(self, record: Record) -> None:
        self._file.write(
            f"{',' if self._count else ''}\n      {{\n"
            f'        "lsn":   "{record.lsn:x}",\n'
            f'        "op":    "{record.op}",\n'
            f'        "owner": {json.dumps(record.owner)},\n'
            f'        "table": {json.dumps(record.table)},\n'
            f'        "sql":   {json.dumps(record.sql)}\n'
            "      }"
        )
        self._count += 1

    def end(self) -> None:
        self._file.write(f'\n    ],\n    "record_count": {self._count}\n  }}\n}}\n')


class CsvDocument:
    def __init__(self, file: TextIO, transaction: Transaction, config: CsvConfig) -> None:
        self._writer = csv.writer(file, delimiter=config.delimiter)
        self._status = transaction.status
        self._context = (
            transaction.txid,
            0,
            _user(transaction.uid),
            _time(transaction.started, _ISO),
            _time(transaction.committed, _ISO),
            f"{transaction.begin_lsn:#x}",
            f"{transaction.commit_lsn:#x}",
        )
        if config.include_header:
            self._writer.writerow(CSV_COLUMNS)

    def add(self, record: Record) -> None:
        lsn, op, owner, table, sql = record
        self._writer.writerow((*self._context, f"{lsn:#x}", op, owner, table, self._status, sql))

    def end(self) -> None:
        """The last row ends the file."""


Document = SqlDocument | JsonDocument | CsvDocument
"""Making one writes its head."""


def _time(seconds: int, form: str) -> str:
    return time.strftime(form, time.gmtime(seconds)) if seconds else ""


def _user(uid: int) -> str:
    return "" if uid < 0 else user_name(uid) or str(uid)
