"""`oni_verified`: the place in the topic from which each table was last found equal."""

import logging
from collections.abc import Mapping
from hashlib import blake2b
from typing import NamedTuple

import orjson

from oni_producer.stages.transforms import TableTransform
from oni_sinks.dialects.base import TableName
from oni_sinks.drivers.base import Fault, TargetError
from oni_sinks.state.ledger import Ledger, ledger_table
from oni_tools.verify.pipeline import Pipeline, SinkRows
from oni_tools.verify.sources import identity_of

log = logging.getLogger(__name__)

TABLE = ledger_table(
    "oni_verified",
    {"target_table": "lvarchar(260)"},
    {
        "fingerprint": "varchar(32)",
        "stream_id": "varchar(64)",
        "offsets": "lvarchar(8000)",
        "last_mark": "bigint",
        "row_count": "bigint",
    },
)


class Proof(NamedTuple):
    """Each row that no record from these offsets on touches is equal."""

    offsets: Mapping[int, int]
    mark: int
    rows: int
    """When it was last read whole."""
    fingerprint: str
    stream: str


class Proofs:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._target = pipeline, pipeline.target
        self._ledger = Ledger(self._target, TABLE, pipeline.group)
        self._is_writable = True
        self._stored = {
            row["target_table"]: Proof(
                dict(orjson.loads(row["offsets"])),
                row["last_mark"],
                row["row_count"],
                row["fingerprint"],
                row["stream_id"],
            )
            for row in (self._ledger.select() if self._ledger.exists() else ())
        }
        self._target.rollback()

    def find(self, transform: TableTransform, name: TableName, sinks: SinkRows) -> Proof | None:
        """One that still holds."""
        proof = self._stored.get(str(name))
        return proof if proof and proof.fingerprint == self._fingerprint(transform, sinks) else None

    def note(self, transform: TableTransform, name: TableName, sinks: SinkRows, rows: int) -> None:
        """`sinks` are from before the table was read."""
        if 0 in sinks and sinks[0]["stream_id"]:
            fields = {
                "fingerprint": self._fingerprint(transform, sinks),
                "offsets": orjson.dumps(
                    [(p, row["next_offset"]) for p, row in sinks.items()]
                ).decode(),
                "last_mark": min(row["last_mark"] for row in sinks.values()),
                "stream_id": sinks[0]["stream_id"],
                "row_count": rows,
            }
            self._replace(name, [{"target_table": str(name), **fields}])

    def revoke(self, name: TableName) -> None:
        if str(name) in self._stored:
            self._replace(name, [])

    def _replace(self, name: TableName, rows: list[dict[str, object]]) -> None:
        if not self._is_writable:
            return
        try:
            with self._target.transaction():
                self._ledger.ensure()
                self._ledger.delete([{"target_table": str(name)}])
                self._ledger.insert(rows, may_race=True)
        except TargetError as error:
            self._target.connect()
            self._is_writable = error.fault is Fault.TRANSIENT
            log.warning(
                "Cannot write %s (%s). --since-last will not know of this.", TABLE.name, error
            )

    def _fingerprint(self, transform: TableTransform, sinks: SinkRows) -> str:
        """Changes with what a row should be, and when the sink is moved."""
        sink = self._target.config.sink
        rules = {n: [(r.op, r.to, r.when) for r in own] for n, own in transform.rules.items()}
        facts = (
            identity_of(self._pipeline.source, transform.source),
            transform.table.full_name,
            transform.table.to_json(),
            (rules, sink.nul, sink.empty_string),
            [(row["stream_id"], row["converge_until"]) for row in sinks.values()],
        )
        return blake2b(orjson.dumps(facts), digest_size=16).hexdigest()
