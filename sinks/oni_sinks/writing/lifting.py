"""Takes a table's foreign keys off for one step, as their owner may on PostgreSQL.

They are back within the transaction, so no other session finds them missing. They come back
NOT VALID, which still checks each new change. A mark in their comment has them validated later.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from oni_sinks.dialects.base import PARAM, TableName
from oni_sinks.drivers.base import DataFaultError, Target

log = logging.getLogger(__name__)

_MARK = "oni will validate this. "
_ALTER = "'ALTER TABLE ' || CAST(conrelid AS regclass)"
_COMMENT = "obj_description(k.oid, 'pg_constraint')"
_COMMENT_ON = (
    "'COMMENT ON CONSTRAINT ' || quote_ident(conname) || ' ON ' || CAST(conrelid AS regclass) "
    "|| ' IS '"
)
_KEYS = "FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid WHERE contype = 'f'"
_IS_OURS = "pg_has_role(relowner, 'USAGE')"
# A partitioned table takes no foreign key that is NOT VALID.
_OF_TABLE = f"""
    SELECT {_IS_OURS} AND has_table_privilege(confrelid, 'REFERENCES')
        AND relkind = 'r' AND conparentid = 0,
      {_ALTER} || ' DROP CONSTRAINT ' || quote_ident(conname),
      {_ALTER} || ' ADD CONSTRAINT ' || quote_ident(conname) || ' ' || pg_get_constraintdef(k.oid)
        || CASE WHEN convalidated THEN ' NOT VALID' ELSE '' END,
      {_COMMENT_ON} || quote_nullable(
        CASE WHEN convalidated THEN concat('{_MARK}', {_COMMENT}) ELSE {_COMMENT} END)
    {_KEYS} AND CAST({PARAM} AS regclass) IN (conrelid, confrelid) ORDER BY k.oid"""
_MARKED = f"""
    SELECT conname, {_ALTER} || ' VALIDATE CONSTRAINT ' || quote_ident(conname),
      {_COMMENT_ON} || quote_nullable(NULLIF(substr({_COMMENT}, {len(_MARK) + 1}), ''))
    {_KEYS} AND NOT convalidated AND {_IS_OURS} AND starts_with({_COMMENT}, '{_MARK}')"""


def can_lift(target: Target, table: TableName) -> bool:
    dialect = target.dialect
    return dialect.lifts_foreign_keys and all(
        is_possible for is_possible, *_ in target.query(_OF_TABLE, [dialect.qualify(table)])
    )


@contextmanager
def lifted(target: Target, table: TableName) -> Iterator[None]:
    """After an error, the rollback brings them back."""
    keys = target.query(_OF_TABLE, [target.dialect.qualify(table)])
    # No table with a check outstanding can be altered.
    target.check_deferred()
    for _, drop, *_ in keys:
        target.execute(drop)
    yield
    target.check_deferred()
    for _, _, *restoring in keys:
        for statement in restoring:
            target.execute(statement)


def validate_lifted(target: Target) -> list[str]:
    """Call between transactions. Returns the names of those that rows still break."""
    if not target.dialect.lifts_foreign_keys:
        return []
    with target.transaction():
        marked = target.query(_MARKED)
    broken = []
    for name, *statements in marked:
        try:
            with target.transaction():
                for statement in statements:
                    target.execute(statement)
            log.info("The foreign key %s is valid again.", name)
        except DataFaultError:
            target.rollback()
            broken.append(name)
    return broken
