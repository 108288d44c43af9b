"""Applies made-up transactions to a target's scratch tables, by the sink's own path."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from oni_shared.core.image import Row
from oni_shared.errors import OniError
from oni_shared.record import FORMAT_VERSION, Body, Header, Op, json_text
from oni_shared.schema import Column, Table
from oni_shared.schema_change import SchemaChange, Step
from oni_shared.types import parse_type
from oni_sinks.dialects.base import TableName
from oni_sinks.drivers import catalog
from oni_sinks.drivers.base import Target
from oni_sinks.intake.intake import Intake
from oni_sinks.intake.tables import Tables
from oni_sinks.reading.merge import Entry, ResumePoint
from oni_sinks.state.checkpoint import Checkpoint
from oni_sinks.writing.replica import Replica
from oni_sinks.writing.transaction import TargetTransaction
from oni_tools.verify.reading import TargetRows
from oni_tools.verify.values import source_speller

Values = Sequence[Any]
Pair = tuple[Values | None, Values | None]
"""A row before and after. With neither, it is a TRUNCATE."""


class NonconformanceError(OniError):
    pass


class Rig:
    def __init__(self, target: Target, name: str) -> None:
        """`name` is that of the group, and begins those of the tables."""
        self.target, self.name = target, name
        self.tables: dict[str, Table] = {}
        self._seq = 0
        self.checkpoint = Checkpoint(target, name, [0])

    def claim(self) -> None:
        with self.target.transaction():
            self.checkpoint.ledger.ensure()
            self.checkpoint.claim()
            self.checkpoint.load()

    def table(self, key: Sequence[str] = (), **types: str) -> Table:
        columns = tuple(
            Column(name, parse_type(type_), name not in key) for name, type_ in types.items()
        )
        table = Table("informix", f"{self.name}_{len(self.tables)}", columns, tuple(key))
        self.tables[table.name] = table
        return table

    def apply(self, table: Table, *transactions: Iterable[Pair], overlap: bool = False) -> None:
        """In one batch."""
        entries = []
        for pairs in transactions:
            rows = (
                [dict(zip(table.types, r, strict=True)) if r else None for r in p] for p in pairs
            )
            changes = [(_op(old, new), old, new) for old, new in rows]
            entries += self._entries(table, changes, overlap)
        self._commit(entries)

    def alter(self, table: Table, *steps: Step) -> None:
        """`table` is as they leave it."""
        [entry] = self._entries(table, [(Op.DDL, None, None)], False)
        entry.detail = json_text(SchemaChange(steps).to_json(table.name))
        self._commit([entry])

    def expect(self, table: Table, *rows: Values) -> None:
        layout = catalog.describe(self.target, self.name_of(table))
        replica = layout and Replica(self.target.dialect, table, layout)
        found = Counter(map(tuple, TargetRows(self.target, replica).scan() if replica else ()))
        self.target.rollback()
        spellers = [source_speller(type_) or (lambda v: v) for type_ in table.types.values()]
        wanted = Counter(
            tuple(v if v is None else spell(v) for spell, v in zip(spellers, row, strict=True))
            for row in rows
        )
        if found != wanted:
            lacks, has = (ascii(list(a - b))[:200] for a, b in ((wanted, found), (found, wanted)))
            raise NonconformanceError(f"The table lacks {lacks}, and should not have {has}.")

    def name_of(self, table: Table) -> TableName:
        return TableName(self.checkpoint.ledger.name.schema, self.target.dialect.fold(table.name))

    def _entries(
        self, table: Table, changes: Sequence[tuple[Op, Row | None, Row | None]], overlap: bool
    ) -> list[Entry]:
        self._seq += 1
        header = Header(FORMAT_VERSION, "conform", 1, self._seq, len(changes), overlap=overlap)
        entries = []
        for index, (op, before, after) in enumerate(changes):
            old, new = (None if row is None else json_text(row) for row in (before, after))
            body = Body(
                index=index,
                lsn=None,
                op=op.value,
                owner=table.owner,
                table=table.name,
                before=old,
                after=new,
                schema=json_text(table.to_json()),
                detail=None,
                sql=None,
            )
            entries.append(Entry.of(header, body, 0, self._seq, self._seq))
        return entries

    def _commit(self, entries: list[Entry]) -> None:
        transaction = TargetTransaction(self.target, self.checkpoint.check)
        try:
            transaction.begin()
            tables = Tables(self.target, self.name)
            tables.registry.stream = self.name
            Intake(self.target, tables, transaction).apply(entries)
            transaction.finish()
            tables.save()
            self.checkpoint.save({0: ResumePoint(self._seq, self._seq, self.name)}, None)
            transaction.commit()
        except Exception:
            transaction.rollback()
            raise


def _op(old: object, new: object) -> Op:
    return {(0, 0): Op.TRUNCATE, (0, 1): Op.INSERT, (1, 0): Op.DELETE}.get(
        (bool(old), bool(new)), Op.UPDATE
    )
