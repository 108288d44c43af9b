"""Replays a folder in this process, and writes archives as the Log Ripper's manual shows them."""

import csv
import io
import json
from itertools import count

from oni_shared.config import Config
from oni_shared.sql.ddl import read_ddl_files
from oni_sinks.drivers import make_target
from oni_sinks.replay.archive import Encodings
from oni_sinks.replay.run import replay_folder

FORMATS = ("sql", "json", "csv")
_CSV_HEADER = (
    "txid,worker_id,user,started,committed,begin_lsn,commit_lsn,lsn,op,owner,table,status,sql"
)


class Replaying:
    def __init__(self, parent, target):
        self.target = target
        self.folder = parent / "archives"
        self.folder.mkdir()
        self.ddl = None
        self.sink = {}
        self._stamps = count(1)

    def sink_target(self):
        config = Config(sink=self.sink, target={self.target.name: self.target.settings})
        return make_target(self.target.name, config)

    def run(self, takes_late=False, accepts_gaps=False, **reading):
        schemas = []
        if self.ddl:
            schemas.append(self.folder.parent / "schema.sql")
            schemas[0].write_text(self.ddl)
        schema = read_ddl_files(schemas, reading.get("encoding") or "utf-8", False)
        options = {"takes_late": takes_late, "accepts_gaps": accepts_gaps}
        return replay_folder(
            self.sink_target(), "g", self.folder, Encodings(**reading), schema, **options
        )

    def rows(self, columns="*", table="t"):
        return self.target.query(f"SELECT {columns} FROM {table} ORDER BY 1")

    def write(self, lsn, *statements, form="sql", txid=32, worker=0, suffix="", codec="utf-8"):
        """A statement is its text, or (its LSN, its text)."""
        records = [s if isinstance(s, tuple) else (n, s) for n, s in enumerate(statements, 1)]
        records = [(n, sql.encode(codec).decode("latin-1")) for n, sql in records]
        stamp = f"20260426_193232_{next(self._stamps):06}"
        path = self.folder / f"{stamp}_w{worker}_tx_{txid}{suffix}.{form}"
        path.write_bytes(_WRITERS[form](txid, lsn, records).encode("latin-1"))
        return path


def _sql(txid, lsn, records):
    return (
        f"-- Transaction {txid} (worker 0)\n-- Status:     complete\n-- Commit LSN: {lsn:x}\n"
        f"-- Records:    {len(records)}\n\nBEGIN WORK;\n\n"
        + "".join(f"-- LSN: {n:x}\n{sql};\n\n" for n, sql in records)
        + "COMMIT WORK;\n"
    )


def _json(txid, lsn, records):
    transaction = {
        "txid": txid,
        "commit_lsn": f"{lsn:x}",
        "status": "complete",
        "records": [{"lsn": f"{n:x}", "owner": "informix", "sql": sql} for n, sql in records],
        "record_count": len(records),
    }
    return json.dumps({"transaction": transaction}, indent=2) + "\n"


def _csv(txid, lsn, records):
    text = io.StringIO()
    text.write(_CSV_HEADER + "\n")
    csv.writer(text, lineterminator="\n").writerows(
        (txid, 0, "informix", "", "", "0x1", hex(lsn), hex(n), "", "informix", "t", "complete", sql)
        for n, sql in records
    )
    return text.getvalue()


_WRITERS = {"sql": _sql, "json": _json, "csv": _csv}
