"""`oni_fillers`: the one pipeline that writes each target table, and whether it wrote all rows."""

import shlex
from typing import Any

from oni_shared.errors import OniError
from oni_sinks.dialects.base import TableName
from oni_sinks.drivers.base import Target
from oni_sinks.state import registry
from oni_sinks.state.ledger import NO_TOPIC, SCOPE, Ledger, ledger_table, topic_of

TABLE = ledger_table(
    "oni_fillers",
    {"target_table": "lvarchar(260)"},
    {**SCOPE, "source_database": "varchar(128)", "has_others_rows": "smallint"},
    is_scoped=False,
)


class Fillers:
    """Lives no longer than a connection's run of commits: a rollback undoes what it remembers."""

    def __init__(self, target: Target, group: str) -> None:
        self.ledger = Ledger(target, TABLE, None)
        self.ours = {"group_id": group, "topic": topic_of(target)}
        self.rows: dict[str, dict[str, Any]] = {}
        """By target table. One that is only in `oni_tables` has no `format_version`."""
        self._target = target
        self._spelled = str.lower if target.dialect.ignores_name_case else str
        registered = Ledger(target, registry.TABLE, None)
        # Before this table existed, all the rows of a registered table counted as the sink's.
        for row in sorted(registered.select() if registered.exists() else (), key=self._is_ours):
            filler = {name: row[name] for name in ("target_table", *SCOPE)}
            self._remember(filler | {"source_database": None, "has_others_rows": 0})
        for row in self.ledger.select() if self.ledger.exists() else ():
            self._remember(row)

    def has(self, name: TableName) -> bool:
        return self._spelled(str(name)) in self.rows

    def check(self, name: TableName, database: str = "") -> None:
        """Raises if another pipeline fills the table."""
        row = self.rows.get(self._spelled(str(name)))
        if row is None:
            return
        is_same_source = not database or row["source_database"] in (None, database)
        if self._is_ours(row) and is_same_source:
            return
        command = f"oni-sink {self._target.name} take-over --from {shlex.quote(row['group_id'])}"
        raise OniError(
            f"{name} is filled by {_described(row, row['source_database'])}, so "
            f"{_described(self.ours, database)} may not write to it: rows would be doubled or "
            "lost. Give this one a table of its own, with sink.schemas or sink.tables.rename. "
            f"Or hand that group's tables over: {command}"
        )

    def claim(self, name: TableName, database: str, is_new: bool) -> None:
        """Call after `check`, and before the first write."""
        row = self.rows.get(self._spelled(str(name)))
        if row is None:
            has_rows = not is_new and self._has_rows(name)
            row = {"target_table": str(name), **self.ours, "has_others_rows": int(has_rows)}
        elif "format_version" in row and (row["source_database"] or not database):
            return
        self.store(row, source_database=database or None)

    def allow_emptying(self, name: TableName) -> None:
        """For a load. From then on, all the table's rows are this pipeline's."""
        row = self.rows[self._spelled(str(name))]
        if row["has_others_rows"]:
            self.check_emptying(name)
            self.store(row, has_others_rows=0)

    def check_emptying(self, name: TableName) -> None:
        row = self.rows.get(self._spelled(str(name)), {"has_others_rows": 1})
        is_free = self._target.config.sink.replace_existing or not row["has_others_rows"]
        if not is_free and self._has_rows(name):
            raise OniError(
                f"A load would empty {name}, which had rows before this pipeline first wrote to "
                "it. Set sink.replace_existing: true to give them up, or empty the table "
                "yourself, or load into another with sink.tables.rename."
            )

    def rename(self, old: TableName, new: TableName) -> None:
        """The old name stays ours, as other processes remember it."""
        row = self.rows.get(self._spelled(str(old)))
        row = next(iter(self.ledger.select(target_table=str(old))), row)
        if row is not None and old != new:
            self.ledger.delete([{"target_table": str(new)}])
            kept = {name: value for name, value in row.items() if name != "format_version"}
            self.store(kept | {"target_table": str(new)})

    def store(self, row: dict[str, Any], **changed: Any) -> None:
        if "format_version" in row:
            self.ledger.update([(changed, {"target_table": row["target_table"]})])
        else:
            self.ledger.insert([row | changed], may_race=True)
        self._remember({"format_version": None} | row | changed)

    def _remember(self, row: dict[str, Any]) -> None:
        self.rows[self._spelled(row["target_table"])] = row

    def _is_ours(self, row: dict[str, Any]) -> bool:
        return self.ours.items() <= row.items()

    def _has_rows(self, name: TableName) -> bool:
        return bool(self._target.query(self._target.dialect.any_row(name)))


def _described(filler: dict[str, Any], database: str | None) -> str:
    origin = "archives" if filler["topic"] == NO_TOPIC else f"topic {filler['topic']}"
    return f"group {filler['group_id']} from {origin}" + (f" of {database}" if database else "")
