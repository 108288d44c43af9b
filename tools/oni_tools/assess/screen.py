"""The summary on the terminal."""

from collections.abc import Iterator

from oni_tools.assess.model import Assessment, Fate

HEADINGS = {
    Fate.BLOCKED: "Needs a decision first",
    Fate.TO_PORT: "Left to port",
    Fate.DIFFERS: "Carried with a difference",
    Fate.CARRIED: "Carried as it is",
}
_MOST_NAMED = 4
_MOST_REASONS = 15


def lines(assessment: Assessment) -> Iterator[str]:
    yield f"{assessment.source} to {assessment.dialect}: {assessment.extent}."
    yield ""
    tally = assessment.tally()
    width = max(map(len, tally), default=0)
    yield " " * width + "".join(f"{fate:>10}" for fate in reversed(Fate))
    for kind, counts in tally.items():
        yield f"{kind:{width}}" + "".join(f"{counts[fate] or '-':>10}" for fate in reversed(Fate))
    for fate in Fate:
        if groups := list(assessment.grouped(fate).items()):
            yield from ("", f"{HEADINGS[fate]}:")
        shown = groups if fate is Fate.BLOCKED else groups[:_MOST_REASONS]
        for reason, found in shown:
            more = f" and {len(found) - _MOST_NAMED:,} more" * (len(found) > _MOST_NAMED)
            yield f"  {reason}"
            yield f"    {', '.join(f'{f.kind} {f.name}' for f in found[:_MOST_NAMED])}{more}"
        if len(groups) > len(shown):
            yield f"  There are {len(groups) - len(shown):,} more reasons."
    yield from ("", f"{assessment.verdict} --json and --html name every object.")
