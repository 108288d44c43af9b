"""What a cut-over found and did. The fields are those of `--json`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class FinalPosition:
    commit_lsn: str
    transactions: int
    mark: int
    offsets: dict[int, int]


@dataclass
class Report:
    target: str
    is_preview: bool
    is_done: bool = False
    obstacles: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    """Done, or in a preview to be done."""
    left_to_you: list[str] = field(default_factory=list)
    tables: list[dict[str, Any]] = field(default_factory=list)
    """As `oni verify --json` gives them."""
    position: FinalPosition | None = None
    seconds: float = 0
    version: int = 1

    def closing_lines(self) -> Iterator[str]:
        for heading, items in (("Left to you", self.left_to_you), ("In the way", self.obstacles)):
            if items:
                yield f"{heading}:"
                yield from (f"  {line}" for item in items for line in item.splitlines())
        if self.is_preview:
            yield "This was a preview. Stop the source's writers, and add --execute."
        elif (position := self.position) is None:
            yield "The cut-over is not done. Put that right, and run it again."
        else:
            offsets = ", ".join(f"{p}:{offset}" for p, offset in position.offsets.items())
            yield (
                f"Final position: LSN {position.commit_lsn}, transaction {position.transactions}, "
                f"mark {position.mark}, offsets {offsets}."
            )
            yield (
                f"Done in {self.seconds:.1f} s. Stop the sink and the producer, and point the "
                f"applications at {self.target}."
            )
