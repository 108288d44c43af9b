"""Moves a row out of another's way, where rows exchange the values of a unique key."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice
from random import Random
from string import ascii_lowercase, digits
from typing import Any

from oni_shared.core.image import AnyRow
from oni_shared.schema import Key
from oni_shared.types import INTEGER_BITS, ColumnType, Family
from oni_sinks.drivers.base import DataFaultError, Fault, Target, TargetError
from oni_sinks.planning.steps import Park, Verb, Write, verb_of
from oni_sinks.writing.finding import has_row
from oni_sinks.writing.replica import Replica, replica_of

_MOST_SPARES = 80


class Parking:
    def __init__(self, target: Target, write: Callable[[Write], None]) -> None:
        self._target = target
        self._write = write
        self._parked: dict[tuple[Any, ...], AnyRow | None] = {}
        """The spare values that each row has now. None if it was taken out of its table."""
        self._served: dict[tuple[Replica, Key], AnyRow] = {}

    def park(self, step: Park) -> None:
        table, (old, new, n) = replica_of(step.table), step.row
        if (earlier := self._parked.get(identity := _identity(table, old), {})) is None:
            return
        at, linked = old | earlier, {name for link in table.references for name in link.columns}
        free = sorted(
            table.writable(step.key),
            key=lambda name: (table.is_referenced((name,)), name in table.key),
        )
        served = filter(None, [self._served.get((table, step.key))])
        spares: Iterator[AnyRow] = chain(
            served, _spares(table, at, [name for name in free if name not in linked])
        )
        spare, reason = self._first_taken(step, at, spares)
        if spare is None and _is_whole_in_image(table, new):
            self._write(Write(Verb.DELETE, table, [(at, None, n)]))
            self._parked[identity] = None
            return
        if spare is None and not linked.isdisjoint(free):
            spares = _spares(table, at, [name for name in free if name in linked])
            spare, reason = self._first_taken(step, at, spares)
        if spare is None:
            raise TargetError(
                Fault.DATA,
                f"rows exchange their ({', '.join(step.key)}), and one must hold a spare value "
                f"meanwhile, but {reason}. Let one of those columns take NULL or one more value",
            )
        self._parked[identity] = earlier | spare
        self._served[table, step.key] = spare

    def resume(self, step: Write) -> None:
        """Writes parked rows from where they are."""
        table = replica_of(step.table)
        for old, new, n in step.rows:
            if (spare := self._parked.pop(_identity(table, old), {})) is None:
                at = None
            else:
                at, new = old | spare, new and {name: old[name] for name in spare} | new
            if at or new:
                self._write(step._replace(verb=verb_of(at, new), rows=[(at, new, n)]))

    def _first_taken(
        self, step: Park, at: AnyRow, spares: Iterator[AnyRow]
    ) -> tuple[AnyRow | None, str]:
        table, reason, blocked = replica_of(step.table), "there is none", set[Key]()
        for spare in spares:
            keys = [key for key in table.unique_keys if not spare.keys().isdisjoint(key)]
            if tuple(spare) in blocked or any(step.is_wanted(key, at | spare) for key in keys):
                continue
            try:
                with self._target.savepoint("oni_spare"):
                    # A deferred or missing index would not refuse a value that is taken.
                    if table.claim(step.key, at | spare) and has_row(
                        self._target, table, at | spare, step.key
                    ):
                        continue
                    row = at, spare, step.row[2]
                    self._write(Write(Verb.UPDATE, table, [row], True, True, True))
                return spare, ""
            except DataFaultError as error:
                reason = f"the target takes none: {error}"
                if error.is_foreign_key:
                    blocked.add(tuple(spare))
        return None, reason


def _identity(table: Replica, old: AnyRow) -> tuple[Any, ...]:
    return table, table.key_of(old) if table.key else tuple(old.items())


def _is_whole_in_image(table: Replica, new: AnyRow | None) -> bool:
    is_alone = table.is_anonymous and not table.layout.referrers
    return is_alone and (new is None or len(new) == table.width)


def _spares(table: Replica, row: AnyRow, columns: list[str]) -> Iterator[AnyRow]:
    for name in columns:
        # Children would follow it into NULL, and stay there.
        if name not in table.key and not table.is_referenced((name,)):
            yield {name: None}
        values = _like(table.source.types[name], row[name])
        yield from ({name: value} for value in islice(values, _MOST_SPARES))


def _like(type_: ColumnType, value: Any) -> Iterator[Any]:
    """Values of the same type, the unlikeliest first, and then some near this one."""
    steps = [sign * 2**power for power in range(32) for sign in (1, -1)]
    if type_.family is Family.INTEGER:
        most = 2 ** (INTEGER_BITS[type_.kind] - 1) - 1
        numbers = (most, most - 1, -most, 32767, 0, *(int(value or 0) + step for step in steps))
        yield from (str(n) if most > 2**31 else n for n in numbers if abs(n) <= most)
    elif type_.family is Family.TEXT:
        chance, longest = Random(0), min(type_.length or 16, 16)
        for length in (longest, len(value or "-"), 1):
            for letters in (ascii_lowercase, digits, ascii_lowercase.upper()):
                yield from ("".join(chance.choices(letters, k=length)) for _ in range(8))
    elif type_.family is Family.BOOLEAN:
        yield not value
    elif type_.family is Family.FLOAT:
        with suppress(ValueError):
            yield from (float(value or 0) + step for step in steps)
    elif isinstance(value, str):
        places = [place for place, character in enumerate(value) if character.isdigit()]
        yield from (value[:p] + d + value[p + 1 :] for d in "123456789" for p in places)
