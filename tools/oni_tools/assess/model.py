"""An assessment. The fields are those of `--json`."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum


class Fate(StrEnum):
    """The worst comes first."""

    BLOCKED = "blocked"
    TO_PORT = "to port"
    DIFFERS = "differs"
    CARRIED = "carried"


@dataclass(frozen=True)
class Finding:
    kind: str
    name: str
    fate: Fate
    reasons: tuple[str, ...] = ()


@dataclass(frozen=True)
class TableSize:
    name: str
    rows: int | None
    bytes: int | None
    columns: int
    has_key: bool


@dataclass
class Assessment:
    source: str
    dialect: str
    objects: list[Finding] = field(default_factory=list)
    tables: list[TableSize] = field(default_factory=list)
    """The largest first."""
    version: int = 1

    def tally(self) -> dict[str, Counter[Fate]]:
        """By kind."""
        kinds: dict[str, Counter[Fate]] = {}
        for each in self.objects:
            kinds.setdefault(each.kind, Counter())[each.fate] += 1
        return kinds

    def grouped(self, fate: Fate) -> dict[str, list[Finding]]:
        """By reason, the commonest first."""
        groups: dict[str, list[Finding]] = {}
        for each in self.objects:
            for reason in each.reasons if each.fate is fate else ():
                groups.setdefault(reason, []).append(each)
        return dict(sorted(groups.items(), key=lambda group: -len(group[1])))

    def count(self, fate: Fate) -> int:
        return sum(each.fate is fate for each in self.objects)

    @property
    def verdict(self) -> str:
        if blocked := self.count(Fate.BLOCKED):
            return f"{blocked:,} object(s) need a decision before the move can start."
        if ported := self.count(Fate.TO_PORT):
            return f"The data can move now. {ported:,} object(s) must be ported by hand."
        return "Everything can move now."

    @property
    def extent(self) -> str:
        rows, sizes = (
            [n for table in self.tables if (n := getattr(table, name)) is not None]
            for name in ("rows", "bytes")
        )
        known = [f"{sum(rows):,} row(s)"] * bool(rows) + [size_text(sum(sizes))] * bool(sizes)
        return ", ".join([f"{len(self.tables):,} table(s)", *known])


def size_text(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"
