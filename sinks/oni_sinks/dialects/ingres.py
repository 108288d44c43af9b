"""Actian Ingres 11 and later, in a Unicode database. Not run on one.

The catalog's names agree with Actian's SQLAlchemy dialect. What cites nothing is unverified.
"""

from dataclasses import replace

from oni_shared.schema import Table
from oni_shared.temporal import interval_amount
from oni_shared.types import ColumnType, Family, Unit
from oni_sinks.dialects import storage as stored
from oni_sinks.dialects.base import PARAM, CatalogQueries, Dialect
from oni_sinks.dialects.intervals import DAY, standard_interval
from oni_sinks.dialects.storage import Converter, MisfitError, Storage

_MOST_MONTHS, _MOST_DAYS = 9999 * 12 + 11, 3_652_047


class Ingres(Dialect):
    name = "ingres"
    catalog = CatalogQueries(
        default_schema="SELECT DBMSINFO('username')",
        # Names are padded, and every integer is an INTEGER of so many bytes.
        columns="""
            SELECT TRIM(column_name),
              LOWERCASE(TRIM(column_datatype)) || CASE
                WHEN column_datatype IN ('INTEGER', 'FLOAT') THEN VARCHAR(column_length)
                WHEN column_datatype = 'DECIMAL'
                  THEN '(' || VARCHAR(column_length) || ',' || VARCHAR(column_scale) || ')'
                WHEN column_datatype LIKE 'TIME%' OR column_datatype LIKE '%TO SECOND%'
                  THEN '(' || VARCHAR(column_scale) || ')'
                WHEN column_datatype IN
                  ('C', 'CHAR', 'VARCHAR', 'TEXT', 'NCHAR', 'NVARCHAR', 'BYTE', 'BYTE VARYING')
                  THEN '(' || VARCHAR(column_length) || ')'
                ELSE '' END,
              CASE WHEN column_always_ident = 'Y' THEN 1 ELSE 0 END, 0
            FROM iicolumns WHERE table_owner = ? AND table_name = ? ORDER BY column_sequence""",
        unique_keys="""
            SELECT TRIM(i.index_name), TRIM(c.column_name) FROM iiindexes i
            JOIN iiindex_columns c ON c.index_name = i.index_name AND c.index_owner = i.index_owner
            WHERE i.base_owner = ? AND i.base_name = ? AND i.unique_rule = 'U'""",
        # Only a constraint's text has its rules, so any of them is taken to cascade.
        foreign_keys="""
            SELECT r.ref_constraint_name, TRIM(c.schema_name), TRIM(c.table_name),
              TRIM(p.schema_name), TRIM(p.table_name), 'CASCADE', 'CASCADE',
              TRIM(p.column_name), TRIM(c.column_name)
            FROM iiref_constraints r
            JOIN iikeys c ON c.schema_name = r.ref_schema_name
              AND c.constraint_name = r.ref_constraint_name
            JOIN iikeys p ON p.schema_name = r.unique_schema_name
              AND p.constraint_name = r.unique_constraint_name
              AND p.key_position = c.key_position""",
        attributes="""
            SELECT '', CASE WHEN column_nulls = 'N' THEN 1 ELSE 0 END,
              CASE WHEN column_has_default = 'Y' THEN ' DEFAULT ' || column_default_val END, ''
            FROM iicolumns WHERE table_owner = ? AND table_name = ? AND column_name = ?""",
        triggers="SELECT 1 FROM iirules WHERE rule_owner = ? AND table_name = ?",
    )

    longest_name = 256
    # A B-tree key has 1,000 bytes on the default page, and an NVARCHAR takes two a character.
    longest_key = 500
    types = {
        **Dialect.types,
        "float32": "FLOAT4",
        "float64": "FLOAT8",
        # No numeric type spans its range.
        "floating decimal": "VARCHAR(170)",
        # Plain DATE may mean INGRESDATE, which starts in 1582.
        "date": "ANSIDATE",
        "month interval": "INTERVAL YEAR TO MONTH",
        "day interval": "INTERVAL DAY TO SECOND({scale})",
        "text": "NVARCHAR({length})",
        "large text": "LONG NVARCHAR",
        "binary": "LONG BYTE",
    }
    longest_text = 16000
    storages = {
        **stored.STANDARD_TYPES,
        **{f"integer{size}": replace(stored.INTEGER, precision=size * 8) for size in (1, 2, 4, 8)},
        **dict.fromkeys(("long varchar", "long nvarchar"), stored.LARGE_TEXT),
        **dict.fromkeys(("varchar", "text"), replace(stored.TEXT, counts_in="utf-8")),
        **dict.fromkeys(("char", "c"), replace(stored.PADDED_TEXT, counts_in="utf-8")),
        "float4": stored.SINGLE,
        "float8": stored.DOUBLE,
        "money": replace(stored.DECIMAL, precision=14, scale=2),
        "ansidate": stored.DATE,
        "ingresdate": replace(stored.TIMESTAMP, scale=0),
        "byte": stored.BINARY,
        "long byte": replace(stored.BINARY, is_large=True),
    }

    literals = {
        **Dialect.literals,
        "float32": "FLOAT4({number})",
        "mdy": "ANSIDATE(VARCHAR({year}) || '-' || VARCHAR({month}) || '-' || VARCHAR({day}))",
    }
    longest_literal = 32000
    # Actian's ALTER TABLE page demands RESTRICT or CASCADE, and has no SET DATA TYPE.
    alterations = {
        **{
            name: Dialect.alterations[name]
            for name in ("add", "rename", "rename table", "drop table")
        },
        "drop": "ALTER TABLE {table} DROP COLUMN {column} RESTRICT",
        "retype": "ALTER TABLE {table} ALTER COLUMN {column} {type}{null}{clauses}",
        "allow null": "ALTER TABLE {table} ALTER COLUMN {column} {type} WITH NULL{clauses}",
    }

    # By default it cuts a long string in silence.
    session = ("SET STRING_TRUNCATION FAIL",)
    rollback_to = "ROLLBACK TO {}"
    release = ""
    # `truncate` stays DELETE: TRUNCATE TABLE drops indexes that are not persistent, says its page.
    # No `insert_override`: Ingres refuses the clause on a table without an ALWAYS identity.
    just_one = "tid = (SELECT MIN(tid) FROM {table} WHERE {where})"

    def column_types(self, table: Table) -> dict[str, str]:
        types = super().column_types(table)
        for name in {*table.key, *table.primary_key}:
            if types[name].startswith("NVARCHAR"):
                types[name] += " COLLATE UCS_BASIC"
        return types

    def adapter(self, source: ColumnType, storage: Storage) -> Converter | None:
        if source.family is storage.family is Family.INTERVAL:
            return lambda text: _interval(text, source)
        return None

    def interval_literal(self, text: str, type_: ColumnType) -> str:
        fields = "YEAR TO MONTH" if type_.first <= Unit.MONTH else "DAY TO SECOND"
        return f"INTERVAL '{_interval(text, type_)}' {fields}"

    def exactly_equals(self, column: str, storage: Storage) -> str | None:
        name = self.quote(column)
        if storage.is_large:
            return None
        if storage == stored.SINGLE:
            return f"{name} = FLOAT4({PARAM})"
        if storage.family is Family.TEXT and not storage.padded:
            return f"{name} = {PARAM} AND LENGTH({name}) = LENGTH(NVARCHAR({PARAM}))"
        return self.matching([column])


def _interval(text: str, type_: ColumnType) -> str:
    amount, is_months = abs(interval_amount(text, type_)), type_.first <= Unit.MONTH
    if is_months and amount > _MOST_MONTHS:
        raise MisfitError("ends at 9,999 years")
    if not is_months and amount // DAY > _MOST_DAYS:
        raise MisfitError("ends at 3,652,047 days")
    return standard_interval(text, type_)
