"""What was found in each table, as text or as JSON."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from oni_tools.verify.pairing import Pairing
from oni_tools.verify.spill import Kind, Suspect

VERSION = 1
UNSETTLED, REPAIRED = "unsettled", "repaired"
UNSEEN = (
    "Only rows with a change in the topic were read. So this cannot see a write made directly "
    "to the target, or a change to the source that was never captured."
)
_LONGEST_VALUE = 200
_HIDDEN = "(hidden)"


@dataclass
class TableReport:
    table: str
    target_table: str
    source_rows: int = 0
    target_rows: int = 0
    faults: list[str] = field(default_factory=list)
    """Of the table as a whole, whose rows are then not compared."""
    counts: Counter[str] = field(default_factory=Counter)
    rows: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_whole: bool = False
    """If not, the rows that are counted are those which have changed since the last time."""

    @property
    def agrees(self) -> bool:
        left = sum(self.counts[kind] for kind in Kind) - self.counts[REPAIRED]
        return not (self.faults or left or self.counts[UNSETTLED])

    def add(self, pairing: Pairing, suspect: Suspect, is_unsettled: bool, limit: int) -> None:
        copies = abs(sum(suspect.source.values()) - sum(suspect.target.values())) or 1
        state = UNSETTLED if is_unsettled else suspect.kind.value
        self.counts[state] += copies
        self.counts[REPAIRED] += copies * suspect.is_repaired
        if len(self.rows) >= limit:
            return
        source, target = (
            pairing.row(next(iter(s))) if s else {} for s in (suspect.source, suspect.target)
        )
        differing = [n for n in source if target and source[n] != target[n]]
        # The target may hold a value that was copied before its column had a transform.
        target |= {name: _HIDDEN for name in pairing.hidden if target.get(name) is not None}
        row, key = source or target, pairing.table.key
        self.rows.append(
            {
                "state": state,
                "difference": suspect.kind.value,
                "key": {name: _excerpt(row[name]) for name in key or row},
                "copies": copies,
                "columns": {name: _both(source[name], target[name]) for name in differing},
                "repaired": suspect.is_repaired,
                "refusal": suspect.refusal,
            }
        )

    def lines(self) -> Iterator[str]:
        states = (*Kind, UNSETTLED, REPAIRED)
        found = ", ".join(f"{self.counts[s]:,} {s}" for s in states if self.counts[s])
        head = f"{self.table} -> {self.target_table}"
        if self.faults:
            yield f"{head}: {'; '.join(self.faults)}"
            return
        rows = "row(s)" if self.is_whole else "changed row(s)"
        yield f"{head}: {self.source_rows:,} {rows}, {found or 'equal'}"
        for row in self.rows:
            key = ", ".join(f"{name} = {_shown(value)}" for name, value in row["key"].items())
            remarks = [f"{row['copies']} copies"] * (row["copies"] > 1)
            remarks += [f"seen as {row['difference']}"] * (row["state"] == UNSETTLED)
            remarks += [REPAIRED] * row["repaired"]
            remarks += [f"not repaired: {row['refusal']}"] * bool(row["refusal"])
            yield f"  {row['state']:9} {key}" + "".join(f" ({remark})" for remark in remarks)
            for name, both in row["columns"].items():
                yield f"    {name}: " + ", ".join(f"{side} {_shown(v)}" for side, v in both.items())
        total = sum(self.counts[state] for state in (*Kind, UNSETTLED))
        if hidden := total - sum(row["copies"] for row in self.rows):
            yield f"  and {hidden:,} more; --limit shows them"
        yield from (f"  {note}" for note in self.notes)

    def to_json(self) -> dict[str, Any]:
        counts = {str(state): self.counts[state] for state in (*Kind, UNSETTLED, REPAIRED)}
        return vars(self) | {"agrees": self.agrees, "counts": counts}


def summary(reports: Sequence[TableReport]) -> str:
    if others := sum(not report.agrees for report in reports):
        return f"{others} of {len(reports)} table(s) do not agree."
    rows = sum(report.source_rows for report in reports)
    repaired = sum(report.counts[REPAIRED] for report in reports)
    after = f", after {repaired:,} were repaired" if repaired else ""
    unseen = "" if all(report.is_whole for report in reports) else f"\n{UNSEEN}"
    return f"All {len(reports)} table(s) agree: {rows:,} row(s){after}.{unseen}"


def as_json(reports: Sequence[TableReport]) -> str:
    agrees, tables = all(r.agrees for r in reports), [r.to_json() for r in reports]
    return json.dumps({"version": VERSION, "agrees": agrees, "tables": tables}, indent=2)


def _both(source: Any, target: Any) -> dict[str, Any]:
    alike = 0
    if isinstance(source, str) and isinstance(target, str):
        differing = (n for n, (a, b) in enumerate(zip(source, target, strict=False)) if a != b)
        alike = next(differing, min(len(source), len(target)))
    return {"source": _excerpt(source, alike), "target": _excerpt(target, alike)}


def _excerpt(value: Any, around: int = 0) -> Any:
    if not isinstance(value, str) or len(value) <= _LONGEST_VALUE:
        return value
    start = max(0, around - _LONGEST_VALUE // 2)
    end = start + _LONGEST_VALUE
    return "…" * (start > 0) + value[start:end] + "…" * (end < len(value))


def _shown(value: Any) -> str:
    """Python's escapes show a trailing blank or a control character for what it is."""
    return "NULL" if value is None else repr(value)
