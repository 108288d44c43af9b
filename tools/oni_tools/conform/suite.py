"""The checks. Each raises OniError for a target that fails it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from oni_shared.schema import Column
from oni_shared.schema_change import Add
from oni_shared.types import LARGE_OBJECTS, parse_type
from oni_sinks.state.checkpoint import Checkpoint, FencedError
from oni_sinks.writing.refusals import RefusedChangeError
from oni_tools.conform.rig import NonconformanceError, Pair, Rig, Values
from oni_tools.doctor.extremes import EXTREMES, OBJECTS


def _inserts(*rows: Values) -> list[Pair]:
    return [(None, row) for row in rows]


@contextmanager
def _refused(what: str, kind: type[Exception] = RefusedChangeError) -> Iterator[None]:
    try:
        yield
    except kind:
        return
    raise NonconformanceError(f"It took {what}.")


def _values(spelling: str, values: tuple[Any, ...], rig: Rig) -> None:
    is_large = parse_type(spelling).kind in LARGE_OBJECTS
    table, held = rig.table(["n"] * is_large, n="integer", v=spelling), []
    for row in enumerate((*values, None)):
        try:
            rig.apply(table, _inserts(row))
            held.append(row)
        except RefusedChangeError as error:
            if row[1] is None or "column v" not in error.reason.lower():
                raise
    rig.expect(table, *held)
    # Without a key, each row is found by its value.
    rig.apply(table, [((n, v), (n + 100, v)) for n, v in held])
    rig.expect(table, *((n + 100, v) for n, v in held))


def _keys_are_exact(rig: Rig) -> None:
    table = rig.table(["k"], k="varchar(9)", n="integer")
    rig.apply(table, _inserts(("a", 1), ("A", 2), ("á", 3)))
    rig.apply(table, [(("A", 2), None), (("á", 3), ("á", 4))])
    rig.expect(table, ("a", 1), ("á", 4))


def _keys_move(rig: Rig) -> None:
    table = rig.table(["id"], id="integer", v="char(1)")
    rig.apply(table, _inserts((1, "a"), (2, "b"), (3, "c")))
    shift: list[Pair] = [((n, v), (n + 1, v)) for n, v in enumerate("abc", 1)]
    rig.apply(table, shift, [((2, "a"), (4, "a")), ((4, "c"), (2, "c"))])
    rig.expect(table, (2, "c"), (3, "b"), (4, "a"))


def _equal_rows_count(rig: Rig) -> None:
    table = rig.table(n="integer", v="varchar(4)")
    rig.apply(table, _inserts(*[(1, None)] * 3, (1, "a"), (1, "a ")))
    rig.apply(table, [((1, None), None), ((1, None), (2, None)), ((1, "a "), None)])
    rig.expect(table, (1, None), (2, None), (1, "a"))


def _drift_is_refused(rig: Rig) -> None:
    table = rig.table(["id"], id="integer", n="integer")
    rig.apply(table, _inserts((1, 1)))
    with _refused("a second row with one key"):
        rig.apply(table, _inserts((1, 2)))
    with _refused("an update of a row that is not there"):
        rig.apply(table, [((2, 1), (2, 2))])
    rig.apply(table, [((1, 1), (1, 1))])
    rig.expect(table, (1, 1))


def _a_failure_undoes_all(rig: Rig) -> None:
    table = rig.table(["id"], id="integer")
    rig.apply(table, _inserts((1,)))
    with _refused("a delete of a row that is not there"):
        rig.apply(table, [(None, None)], _inserts((2,)), [((3,), None)])
    rig.expect(table, (1,))
    rig.apply(table, [(None, None)], _inserts((2,)))
    rig.expect(table, (2,))


def _repeats_converge(rig: Rig) -> None:
    table = rig.table(["id"], id="integer", n="integer")
    history: list[list[Pair]] = [_inserts((1, 1), (2, 2)), [((1, 1), (3, 5)), ((2, 2), None)]]
    for overlap in (False, True):
        rig.apply(table, *history, overlap=overlap)
        rig.expect(table, (3, 5))


def _a_column_is_added(rig: Rig) -> None:
    table, added = rig.table(["id"], id="integer"), Column("n", parse_type("integer"))
    rig.apply(table, _inserts((1,)))
    rig.alter(table := replace(table, columns=(*table.columns, added)), Add(added, 7))
    rig.apply(table, _inserts((2, None)))
    rig.expect(table, (1, 7), (2, None))


def _a_successor_fences(rig: Rig) -> None:
    table = rig.table(["id"], id="integer")
    with rig.target.aside() as other:
        other.begin()
        Checkpoint(other, rig.name, [0]).claim()
    with _refused("a write from a process that was replaced", FencedError):
        rig.apply(table, _inserts((1,)))
    rig.claim()
    rig.expect(table)


CHECKS: dict[str, Callable[[Rig], None]] = {
    **{
        f"Each {spelling} arrives exactly, or is refused by name": partial(
            _values, spelling, values
        )
        for spelling, values in (EXTREMES | OBJECTS).items()
    },
    "Keys tell case and accents apart": _keys_are_exact,
    "Rows shift and swap their keys": _keys_move,
    "A change takes one of several equal rows": _equal_rows_count,
    "A duplicate or a missing row is refused": _drift_is_refused,
    "A failure undoes its whole batch, with a TRUNCATE": _a_failure_undoes_all,
    "Changes that come again converge": _repeats_converge,
    "An added column is followed": _a_column_is_added,
    "A successor fences the process before it": _a_successor_fences,
}
