"""Finds the rows that have changed since each table was proved equal, in one read of the topic."""

import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing

import orjson

from oni_producer.outputs.kafka.checkpoint import Checkpoint as Published
from oni_shared.core.image import Row
from oni_shared.kafka.reader import TopicReader
from oni_shared.schema import Table
from oni_tools.verify.pipeline import Pipeline, UnsettledError, reading_kafka
from oni_tools.verify.proofs import Proof
from oni_tools.verify.walk import Seen, Walk

# Finding a row by its key costs about as much as scanning so many.
_ROWS_A_KEY = 25
_FEW_KEYS = 2000
_SCHEMA = """
    PRAGMA temp_store = FILE;
    PRAGMA journal_mode = OFF;
    CREATE TABLE changed (name, key, PRIMARY KEY (name, key)) WITHOUT ROWID;
"""


class Changed:
    def __init__(self, proved: Mapping[Table, Proof]) -> None:
        """The tables are as they are published."""
        self.why_whole: dict[str, str] = {}
        """For the tables of which the topic cannot tell, by their names."""
        self._proved = {table.full_name.encode(): (table, p) for table, p in proved.items()}
        self._counts = Counter[bytes]()
        self._db = sqlite3.connect("")
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def count(self, table: Table) -> int:
        return self._counts[table.full_name.encode()]

    def keys(self, table: Table) -> Iterator[Row]:
        query = "SELECT key FROM changed WHERE name = ?"
        return (orjson.loads(key) for (key,) in self._db.execute(query, [table.full_name.encode()]))

    def read(self, pipeline: Pipeline, published: Published | None) -> None:
        """Up to that checkpoint, or else all that the source committed. Raises UnsettledError."""
        if not self._proved:
            return
        with reading_kafka(), closing(TopicReader(pipeline.target.config.kafka)) as reader:
            if (published := published or pipeline.published_past_reads()) is None:
                raise UnsettledError("Nothing is published on target.kafka.topic.")
            self._rule_out(published, {p: reader.bounds(p) for p in range(len(published.since))})
            if not (proofs := [proof for _, proof in self._proved.values()]):
                return
            offsets = {p: min(proof.offsets[p] for proof in proofs) for p in proofs[0].offsets}
            marks = dict.fromkeys(offsets, min(proof.mark for proof in proofs))
            walk = Walk(reader.starting(offsets), marks, self._proved)

            def reaches_mark() -> bool:
                for seen in walk.to_end():
                    self._note(seen)
                return min(walk.marks.values()) >= published.mark

            if not pipeline.waits("topic", reaches_mark):
                raise UnsettledError(f"{reader.topic} could not be read to its end in time.")

    def _rule_out(self, published: Published, bounds: Mapping[int, tuple[int, int]]) -> None:
        notes, load = published.position.notes, published.position.load
        away = {*(notes.absences if notes else ()), *(load.tables if load else ())}
        for name, (table, proof) in list(self._proved.items()):
            if table.full_name in away or (notes and table.full_name not in notes.tables):
                self._give_up(name, "it is not streaming")
            elif proof.stream != published.stream or proof.offsets.keys() != bounds.keys():
                self._give_up(name, "the topic is not the one that it was verified on")
            elif any(not low <= proof.offsets[p] <= high for p, (low, high) in bounds.items()):
                self._give_up(name, "the topic no longer has all of its changes")

    def _note(self, seen: Seen) -> None:
        for name in list(self._proved) if seen.table is None else [seen.table]:
            table, proof = self._proved[name]
            if seen.offset < proof.offsets[seen.partition]:
                continue
            if seen.moves_all:
                self._give_up(name, f"the topic has a {seen.record.op} record for it")
            elif seen.images and not (
                table.key and all(n in i for i in seen.images for n in table.key)
            ):
                self._give_up(name, "it has changed, and has no key")
            else:
                self._add(name, [{n: image[n] for n in table.key} for image in seen.images])

    def _add(self, name: bytes, keys: list[Row]) -> None:
        rows = [(name, text) for text in {*map(orjson.dumps, keys)}]
        adding = "INSERT OR IGNORE INTO changed VALUES (?, ?)"
        self._counts[name] += self._db.executemany(adding, rows).rowcount if rows else 0
        if self._counts[name] > max(_FEW_KEYS, self._proved[name][1].rows // _ROWS_A_KEY):
            self._give_up(name, "so many of its rows have changed that this is quicker")

    def _give_up(self, name: bytes, why: str) -> None:
        self.why_whole[self._proved.pop(name)[0].full_name] = why
