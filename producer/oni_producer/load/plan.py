"""Which tables a load has yet to copy, and for whom. One group is loaded at a time."""

from dataclasses import replace

from oni_producer.model.control import Request
from oni_producer.model.position import Load, Position
from oni_shared.record import EVERY_GROUP
from oni_shared.schema_change import SchemaChange


def is_over(load: Load, position: Position) -> bool:
    """Whether every commit that its rows can show has been delivered."""
    return not load.tables and max(position.restart_lsn, position.commit_lsn) >= load.overlap_until


def rotated(load: Load, count: int = 1) -> Load:
    """The first tables go last, and start again."""
    return replace(load, tables=(*load.tables[count:], *load.tables[:count]), token=None)


def with_request(position: Position, request: Request, tables: list[str]) -> Load | None:
    """None if the request is being served, or must wait for another group's load."""
    load = position.load
    if load and load.requests.get(request.id) == request.modified:
        return None
    if load is None or (is_over(load, position) and not load.requests):
        load = Load(request.group, ())
    if load.group != request.group:
        return None
    # The rows that have been sent may be the very ones that are wanted again.
    starts_again = bool(load.tables) and load.tables[0] in tables
    return replace(
        load,
        tables=tuple(dict.fromkeys((*load.tables, *tables))),
        from_export=False,
        token=None if starts_again else load.token,
        requests=load.requests | {request.id: request.modified},
    )


def with_new_tables(position: Position, names: list[str]) -> Load | None:
    """Every group needs a new table, so a load for one group becomes a load for all."""
    load = position.load
    if not names:
        return load
    if load is None or is_over(load, position):
        return Load(EVERY_GROUP, tuple(names), requests=load.requests if load else {})
    if load.group != EVERY_GROUP:
        # The other groups cannot pass over changes that only that group's rows hold.
        again = (*load.tables, *load.cuts)
        load = replace(load, group=EVERY_GROUP, tables=again, token=None, cuts={})
    return replace(load, tables=tuple(dict.fromkeys((*load.tables, *names))))


def after_changes(position: Position, changes: dict[str, SchemaChange]) -> Load | None:
    """With the tables that these `ddl` records promise a load of, by their full names."""
    load, names = position.load, []
    for name, change in changes.items():
        old = change.old_name
        was_loading = old and load and f"{old.owner}.{old.name}" in load.tables
        if change.reload or was_loading:
            names.append(name)
    if not names or not (load := with_new_tables(position, names)):
        return load
    token = None if load.tables[0] in names else load.token
    stale = tuple(dict.fromkeys((*load.stale, *names)))
    return replace(load, token=token, starts_after=None, stale=stale)
