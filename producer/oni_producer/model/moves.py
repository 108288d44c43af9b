"""What a start with `-l` or `-R` must remember of the tables."""

from dataclasses import replace

from oni_producer.model.position import Position


def carried_over(old: Position, new: Position) -> Position:
    """The new position, with the columns that the targets have.

    The log lacks what an ALTER did to the rows, and what was written while a table was released.
    So reading it again from before that would leave older values in the targets.
    """
    was, notes = old.notes, new.notes
    if was is None or notes is None:
        return new
    # The others are new to the capture or suspended, and the schema tracker takes those.
    present = {n: each for n, each in notes.tables.items() if n in was.tables or n in was.released}
    unsure = {*was.unsure, *was.released}
    if new.commit_lsn < old.commit_lsn:
        unsure |= {name for name, lsn in was.altered_at.items() if lsn > new.commit_lsn}
    notes = replace(
        notes,
        tables=was.tables | present,
        shapes=notes.shapes | was.shapes,
        altered_at=was.altered_at,
        unsure=tuple(sorted(unsure & present.keys())),
        released={n: each for n, each in was.released.items() if n not in present},
        absent={n: each for n, each in was.absent.items() if n not in present},
        last_tabid=was.last_tabid,
    )
    known = notes.tables.keys() | was.shapes.keys()
    shapes = {name: shape for name, shape in notes.shapes.items() if name in known}
    return replace(new, notes=replace(notes, shapes=shapes))
