"""PostgreSQL 12 and later."""

from collections.abc import Mapping
from dataclasses import replace

from oni_shared.schema import Table
from oni_shared.temporal import interval_amount
from oni_shared.types import ColumnType, Family, Unit
from oni_sinks.dialects import storage as stored
from oni_sinks.dialects.base import PARAM, CatalogQueries, Dialect, TableName
from oni_sinks.dialects.intervals import DAY, clock
from oni_sinks.dialects.storage import Converter, MisfitError, Storage

_TABLE = """(SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = ? AND c.relname = ? AND c.relkind IN ('r', 'p', 'v', 'f'))"""
_TREE = f"""WITH root (id) AS {_TABLE},
    tree (id) AS (SELECT id FROM root UNION SELECT relid FROM root, pg_partition_tree(id))"""
_KEYS = f"""SELECT relname, attname FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid
    JOIN pg_attribute ON attrelid = indrelid
      AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
    WHERE indrelid = {_TABLE} AND indisunique AND indisvalid
      AND indpred IS NULL AND indexprs IS NULL"""
_RULES = "WHEN 'c' THEN 'CASCADE' WHEN 'n' THEN 'SET NULL' WHEN 'd' THEN 'SET DEFAULT' END"


class Postgres(Dialect):
    name = "postgres"
    catalog = CatalogQueries(
        default_schema="SELECT current_schema()",
        # A domain holds what its base type does.
        columns=f"""
            WITH RECURSIVE typed AS (
              SELECT attnum, attname, atttypid, atttypmod, attidentity, attgenerated, attcollation
              FROM pg_attribute WHERE attrelid = {_TABLE} AND attnum > 0 AND NOT attisdropped
              UNION ALL
              SELECT attnum, attname, typbasetype, typtypmod, attidentity, attgenerated,
                attcollation
              FROM typed JOIN pg_type ON oid = atttypid AND typtype = 'd')
            SELECT attname, format_type(atttypid, atttypmod)
              || COALESCE((SELECT ' COLLATE ' || collname FROM pg_collation c
                WHERE c.oid = attcollation AND NOT collisdeterministic), '')
              || CASE WHEN typname = 'timestamptz'
                THEN ' IN ' || current_setting('TimeZone') ELSE '' END,
              (attidentity = 'a')::int, (attgenerated <> '')::int
            FROM typed JOIN pg_type ON oid = atttypid AND typtype <> 'd' ORDER BY attnum""",
        unique_keys=_KEYS,
        deferrable_keys=f"{_KEYS} AND NOT indimmediate",
        foreign_keys=f"""
            SELECT k.conname, cs.nspname, c.relname, ps.nspname, p.relname,
              CASE confdeltype {_RULES}, CASE confupdtype {_RULES}, pa.attname, ca.attname
            FROM pg_constraint k
            CROSS JOIN unnest(conkey, confkey) AS pair (own, referenced)
            JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace cs ON cs.oid = c.relnamespace
            JOIN pg_class p ON p.oid = confrelid JOIN pg_namespace ps ON ps.oid = p.relnamespace
            JOIN pg_attribute ca ON ca.attrelid = conrelid AND ca.attnum = own
            JOIN pg_attribute pa ON pa.attrelid = confrelid AND pa.attnum = referenced
            WHERE contype = 'f' AND conparentid = 0""",
        triggers=f"""{_TREE}
            SELECT 1 FROM pg_trigger JOIN tree ON id = tgrelid
            WHERE NOT tgisinternal AND tgenabled <> 'D'
            UNION ALL SELECT 1 FROM pg_rewrite JOIN tree ON id = ev_class""",
        unsafe_storage=f"""{_TREE}
            SELECT 'UNLOGGED' FROM pg_class JOIN tree ON id = oid
            WHERE relkind = 'r' AND relpersistence = 'u'""",
        hiding_policy=f"""
            SELECT 'CREATE POLICY oni_sink ON ' || CAST(oid AS regclass) || ' TO '
              || quote_ident(current_user) || ' USING (true), and drop any restrictive one'
            FROM pg_class c WHERE oid = {_TABLE} AND row_security_active(oid) AND NOT COALESCE((
              SELECT bool_and(polpermissive) AND bool_or(polcmd = '*'
                AND pg_get_expr(polqual, polrelid) = 'true')
              FROM pg_policy WHERE polrelid = c.oid AND EXISTS (SELECT FROM unnest(polroles) r
                WHERE CASE r WHEN 0 THEN true ELSE pg_has_role(r, 'USAGE') END)), false)""",
        attributes=f"""
            SELECT quote_ident(nspname) || '.' || quote_ident(collname), 0, '', ''
            FROM pg_attribute JOIN pg_collation c ON c.oid = attcollation
            JOIN pg_namespace n ON n.oid = collnamespace
            WHERE attrelid = {_TABLE} AND attname = ?""",
    )

    # The server would cut a longer name without an error.
    longest_name = 63
    safe_storage = "Run ALTER TABLE ... SET LOGGED"
    nulls_are_distinct = True
    holds_nul = False
    types = {
        **Dialect.types,
        "decimal": "NUMERIC({precision},{scale})",
        "floating decimal": "NUMERIC",
        "month interval": "INTERVAL",
        "day interval": "INTERVAL",
        "large text": "TEXT",
        "binary": "BYTEA",
    }
    storages = {
        **stored.STANDARD_TYPES,
        # Without a length it keeps trailing blanks, and overlooks them in comparing.
        "bpchar": replace(stored.TEXT, folds=True),
        "bytea": stored.BINARY,
        "citext": replace(stored.TEXT, folds=True),
        "money": replace(stored.DECIMAL, scale=2),
        "name": replace(stored.TEXT, length=63),
        '"char"': replace(stored.TEXT, length=1),
    }

    literals = {
        **Dialect.literals,
        "float64": "CAST({number} AS DOUBLE PRECISION)",
        "binary": "'\\x{hex}'::bytea",
        "mdy": "make_date({year}, {month}, {day})",
    }
    infers_strings = True
    alterations = {
        **Dialect.alterations,
        "retype": Dialect.alterations["retype"] + "{collation} USING CAST({column} AS {type})",
        **dict.fromkeys(
            ("drop primary key", "drop key"),
            "ALTER TABLE {table} DROP CONSTRAINT IF EXISTS {index}\n"
            "DROP INDEX IF EXISTS {qualified_index}",
        ),
    }

    begin = ("SET CONSTRAINTS ALL DEFERRED",)
    check_deferred = ("SET CONSTRAINTS ALL IMMEDIATE", *begin)
    truncate = "TRUNCATE TABLE {}"
    suspend_foreign_keys = (
        "SET LOCAL session_replication_role = replica",
        "SET LOCAL session_replication_role = DEFAULT",
    )
    suspend_needs = (
        "ownership of the child tables, or GRANT SET ON PARAMETER session_replication_role"
    )
    lifts_foreign_keys = True
    suspension_silences_triggers = True
    insert_override = "OVERRIDING SYSTEM VALUE "
    # ctid alone repeats across a table's partitions.
    just_one = "(tableoid, ctid) = (SELECT tableoid, ctid FROM {table} WHERE {where} LIMIT 1)"
    just_some = (
        "(tableoid, ctid) IN (SELECT tableoid, ctid FROM {table} WHERE {where} LIMIT {count:d})"
    )

    def create_table(
        self, name: TableName, table: Table, chosen: Mapping[str, str] | None = None
    ) -> str:
        """In a publication, a table with no replica identity takes no update or delete."""
        statement = super().create_table(name, table, chosen)
        identity = f";\nALTER TABLE {self.qualify(name)} REPLICA IDENTITY FULL"
        return statement if table.primary_key else statement + identity

    def storage(self, spelling: str) -> Storage:
        """The catalog names a collation only if it takes different texts for equal."""
        type_, _, zone = spelling.partition(" IN ")
        type_, _, collation = type_.partition(" COLLATE ")
        storage = super().storage(type_)
        return replace(storage, zone=zone or None, folds=storage.folds or bool(collation))

    def exactly_equals(self, column: str, storage: Storage) -> str:
        # A cast drops the trailing blanks of a bpchar.
        exact = ("CAST({} AS text)" if storage.padded else "concat({})").format(self.quote(column))
        equals = self.matching([column])
        return f'{equals} AND {exact} COLLATE "C" = {PARAM}' if storage.folds else equals

    def adapter(self, source: ColumnType, storage: Storage) -> Converter | None:
        if not (source.family is storage.family is Family.INTERVAL):
            return None
        if source.first <= Unit.MONTH:
            return lambda text: _month_interval(interval_amount(text, source))
        return lambda text: _day_interval(interval_amount(text, source), source)

    def interval_literal(self, text: str, type_: ColumnType) -> str:
        amount = interval_amount(text, type_)
        sign = "-" if amount < 0 else ""
        if type_.first <= Unit.MONTH:
            years, months = divmod(abs(amount), 12)
            return f"INTERVAL '{sign}{years} years {sign}{months:02} mons'"
        return f"INTERVAL '{_day_interval(amount, type_)}'"


def _month_interval(months: int) -> str:
    if abs(months) >= 2**31:
        raise MisfitError("ends at 178 million years")
    return f"{months} mons"


def _day_interval(microseconds: int, source: ColumnType) -> str:
    """Signs each field: PostgreSQL applies a leading minus to the first one only."""
    sign = "-" if microseconds < 0 else ""
    amount = abs(microseconds)
    days, rest = divmod(amount, DAY) if source.first is Unit.DAY else (0, amount)
    return f"{sign}{days} days {sign}{clock(rest)}"
