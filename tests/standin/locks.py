"""Who waits for whom. A reader meets a lock on each row that its way through a table touches."""

from tests.standin.tokens import SqlError


class Locked(SqlError):
    """Another transaction is in the way. The statement may wait and try again."""


def others(engine, own):
    return [other for other in engine.transactions if other is not own]


def unlocked(is_locked, code):
    """SQLite calls this before any condition that no index has served."""
    if is_locked:
        raise Locked(code, "", -107)
    return True


def _writers(session, table):
    rivals = others(session.engine, session.transaction)
    return ",".join(str(other.number) for other in rivals if table in other.written)


def last_committed_rows(session, table):
    """SQL for a table without the changes of other open transactions."""
    if not (numbers := _writers(session, table)):
        return table.rows
    return (
        f"(select * from {table.rows} where writer not in ({numbers})"
        f" union all select * from {table.replaced} where writer in ({numbers}))"
    )


def readable_rows(session, table):
    """SQL for a table as a query sees it, at the session's isolation level."""
    if session.isolation == "dirty":
        return table.rows
    if any(table in other.exclusive for other in others(session.engine, session.transaction)):
        raise Locked(-244, table.name, -113)
    if session.reads_last_committed or not (numbers := _writers(session, table)):
        return last_committed_rows(session, table)
    passes = f"unlocked(writer in ({numbers}), -244)"
    return (
        f"(select * from {table.rows} where {passes}"
        f" union all select * from {table.replaced} where not {passes})"
    )


def readable_catalog(session, database, rows, tabid):
    """SQL for a catalog table, whose column `tabid` tells which table a row is about."""
    if session.isolation == "dirty":
        return rows
    share_catalog(session, database)
    rivals = others(session.engine, session.transaction)
    if any(table.database is database for other in rivals for table in other.dropped):
        raise Locked(-211, "systables", -107)
    held = [t.tabid for other in rivals for t in other.catalog_rows if t.database is database]
    if not held:
        return rows
    return f"(select * from {rows} where unlocked({tabid} in ({','.join(map(str, held))}), -211))"


def share_catalog(session, database):
    if session.transaction and session.isolation == "repeatable":
        session.transaction.shared_catalogs.add(database)


def share_rows(session, tables):
    """Stricter than Informix, which locks the rows that it has read and not their table."""
    if not session.transaction or session.isolation not in ("repeatable", "cursor"):
        return
    session.engine.ever_locked |= tables
    if session.isolation == "repeatable":
        session.transaction.locked |= tables
    else:
        session.transaction.under_cursor = set(tables)


def lock_catalog_rows(session, table):
    for other in others(session.engine, session.transaction):
        if table.database in other.shared_catalogs or table in other.catalog_rows:
            raise Locked(-211, "systables", -107)
    if session.transaction:
        session.transaction.catalog_rows.add(table)


def require_unused(session, table):
    for other in others(session.engine, session.transaction):
        if table in other.written | other.locked | other.under_cursor:
            raise Locked(-242, table.name, -106)
