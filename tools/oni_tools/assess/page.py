"""The assessment as one page that needs no other file."""

from collections.abc import Iterable, Iterator
from html import escape
from importlib.resources import files

from oni_tools.assess.model import Assessment, Fate, Finding, size_text
from oni_tools.assess.screen import HEADINGS

_MEANINGS = {
    Fate.BLOCKED: "The move cannot start until each of these is settled, usually by a setting.",
    Fate.TO_PORT: "Someone must rewrite these for the target, or decide to go without.",
    Fate.DIFFERS: "These move with every value intact. Check the applications that use them.",
    Fate.CARRIED: "These need no work.",
}
_LARGEST_SHOWN = 10


def page(assessment: Assessment) -> str:
    title = escape(f"Moving {assessment.source} to {assessment.dialect}")
    style = files(__package__).joinpath("page.css").read_text()
    body = "\n".join(_body(assessment))
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title}</title>\n<style>\n{style}</style>\n<main>\n<h1>{title}</h1>\n{body}\n</main>\n"
    )


def _body(assessment: Assessment) -> Iterator[str]:
    yield f'<p class="verdict">{escape(assessment.verdict)}</p>'
    yield f"<p>{escape(assessment.extent)}.</p>"
    yield '<nav class="cards">'
    for fate in reversed(Fate):
        count = assessment.count(fate)
        link = f' href="#{fate.name}"' * bool(count)
        yield f'<a class="{fate.name}"{link}><b>{count:,}</b>{HEADINGS[fate]}</a>'
    yield "</nav>"
    rows = (
        (
            kind.capitalize(),
            *(f"{counts[fate]:,}" if counts[fate] else "" for fate in reversed(Fate)),
        )
        for kind, counts in assessment.tally().items()
    )
    yield _table(("Object", *(fate.capitalize() for fate in reversed(Fate))), rows)
    for fate in (fate for fate in Fate if assessment.count(fate)):
        yield f'<h2 id="{fate.name}" class="{fate.name}">{HEADINGS[fate]}</h2>'
        yield f"<p>{_MEANINGS[fate]}</p>"
        groups = assessment.grouped(fate)
        for each in assessment.objects if fate is Fate.CARRIED else ():
            if each.fate is fate:
                groups.setdefault(each.kind.capitalize(), []).append(each)
        yield from (_group(reason, found, fate is Fate.BLOCKED) for reason, found in groups.items())
    yield from _sizes(assessment)


def _group(reason: str, found: list[Finding], is_open: bool) -> str:
    items = "".join(f"<li><i>{escape(f.kind)}</i> {escape(f.name)}</li>" for f in found)
    return (
        f"<details{' open' * is_open}><summary><b>{len(found):,}</b> {escape(reason)}</summary>"
        f"<ul>{items}</ul></details>"
    )


def _sizes(assessment: Assessment) -> Iterator[str]:
    head = ("Table", "Rows", "Size", "Columns", "Key")
    rows = [
        (
            table.name,
            "unknown" if table.rows is None else f"{table.rows:,}",
            "unknown" if table.bytes is None else size_text(table.bytes),
            str(table.columns),
            "yes" if table.has_key else "none",
        )
        for table in assessment.tables
    ]
    yield f"<h2>Tables, the largest first</h2>{_table(head, rows[:_LARGEST_SHOWN])}"
    if rest := rows[_LARGEST_SHOWN:]:
        yield f"<details><summary><b>{len(rest):,}</b> More</summary>{_table(head, rest)}</details>"


def _table(head: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    def row(tag: str, cells: Iterable[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    return f"<table>{row('th', head)}{''.join(row('td', cells) for cells in rows)}</table>"
