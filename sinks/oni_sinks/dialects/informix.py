"""Informix 12.10 and later, with DELIMIDENT set."""

from oni_shared.informix.coltypes import spell_type
from oni_shared.schema import Table
from oni_shared.types import ColumnType, Family, Kind, parse_type
from oni_sinks.dialects.base import PARAM, CatalogQueries, Dialect
from oni_sinks.dialects.informix_values import NULL_OBJECT, InformixStorage, adapter_for, storage_of
from oni_sinks.dialects.storage import UNKNOWN, Converter, Storage

_TABLE = "(SELECT tabid FROM informix.systables WHERE owner = ? AND tabname = ?)"
_INDEX_PARTS = ", ".join(f"ABS(i.part{number})" for number in range(1, 17))
_PAIRED_PARTS = " OR ".join(
    f"(cc.colno = ABS(ci.part{n}) AND pc.colno = ABS(pi.part{n}))" for n in range(1, 17)
)
_LONGEST_ROW = 32767
_LONGEST_VARCHAR = 255
_LONGEST_DECIMAL = 170
_LONGEST_LVARCHAR = 32739


class Informix(Dialect):
    name = "informix"
    catalog = CatalogQueries(
        default_schema="SELECT USER FROM informix.systables WHERE tabid = 1",
        columns=f"""
            SELECT colname, coltype || ' ' || collength || ' ' || extended_id,
              CASE WHEN MOD(coltype, 256) IN (6, 18, 53) THEN 1 ELSE 0 END, 0
            FROM informix.syscolumns WHERE tabid = {_TABLE} ORDER BY colno""",
        unique_keys=f"""
            SELECT i.idxname, c.colname FROM informix.sysindexes i
            JOIN informix.syscolumns c ON c.tabid = i.tabid
            WHERE i.tabid = {_TABLE} AND i.idxtype = 'U' AND c.colno IN ({_INDEX_PARTS})
              AND NOT EXISTS (SELECT 1 FROM informix.sysindices f WHERE f.tabid = i.tabid
                AND f.idxname = i.idxname AND f.indexkeys::LVARCHAR LIKE '%(%')
              AND NOT EXISTS (SELECT 1 FROM informix.sysobjstate s WHERE s.tabid = i.tabid
                AND s.objtype = 'I' AND s.name = i.idxname AND s.state = 'D')""",
        foreign_keys=f"""
            SELECT k.constrid, TRIM(ct.owner), ct.tabname, TRIM(pt.owner), pt.tabname,
              CASE WHEN r.delrule = 'C' THEN 'CASCADE' ELSE 'NO ACTION' END, 'NO ACTION',
              pc.colname, cc.colname
            FROM informix.sysreferences r
            JOIN informix.sysconstraints k ON k.constrid = r.constrid
            JOIN informix.sysconstraints p ON p.constrid = r.primary
            JOIN informix.systables ct ON ct.tabid = k.tabid
            JOIN informix.systables pt ON pt.tabid = p.tabid
            JOIN informix.sysindexes ci ON ci.tabid = k.tabid AND ci.idxname = k.idxname
            JOIN informix.sysindexes pi ON pi.tabid = p.tabid AND pi.idxname = p.idxname
            JOIN informix.syscolumns cc ON cc.tabid = k.tabid
            JOIN informix.syscolumns pc ON pc.tabid = p.tabid WHERE {_PAIRED_PARTS}""",
        unsafe_storage=f"""
            SELECT 'RAW' FROM informix.systables
            WHERE tabid = {_TABLE} AND MOD(flags, 32) >= 16""",
        triggers=f"SELECT 1 FROM informix.systriggers WHERE event <> 'S' AND tabid = {_TABLE}",
        attributes=f"""
            SELECT '', CASE WHEN MOD(c.coltype, 512) >= 256 THEN 1 ELSE 0 END, '', CASE
              WHEN EXISTS (SELECT 1 FROM informix.sysdefaults d
                WHERE d.tabid = c.tabid AND d.colno = c.colno) THEN 'its default'
              WHEN EXISTS (SELECT 1 FROM informix.syscoldepend d
                JOIN informix.sysconstraints k ON k.constrid = d.constrid
                WHERE d.tabid = c.tabid AND d.colno = c.colno AND k.constrtype = 'C')
                THEN 'its check constraint'
              WHEN EXISTS (SELECT 1 FROM informix.sysconstraints k
                JOIN informix.sysindexes i ON i.tabid = k.tabid AND i.idxname = k.idxname
                WHERE k.tabid = c.tabid AND ABS(i.part1) = c.colno AND i.part2 = 0)
                THEN 'its key constraint'
              ELSE '' END
            FROM informix.syscolumns c WHERE c.tabid = {_TABLE} AND c.colname = ?""",
    )

    # A NUL ends a CHAR value.
    holds_nul = False
    null_object = NULL_OBJECT
    # On 2 KB pages, in the release that allows least.
    longest_key = 380
    # The default is a lock on the whole page, which would make sinks wait for each other.
    table_options = "LOCK MODE ROW"

    literals = {
        "true": "'t'",
        "false": "'f'",
        "float32": "CAST({number} AS SMALLFLOAT)",
        "float64": "{number}",
        "date": "DATE(DATETIME ({date}) YEAR TO DAY)",
        # Bare text would have to show exactly the column's fields.
        "timestamp": "CAST('{date} {time}' AS DATETIME YEAR TO FRACTION(5))",
        "time": "CAST('{time}' AS DATETIME HOUR TO FRACTION(5))",
        "mdy": "MDY({month}, {day}, {year})",
        "today": "TODAY",
        "current": "CURRENT",
    }
    longest_literal = _LONGEST_LVARCHAR
    # MODIFY also drops the column's default and its own constraints.
    alterations = {
        "add": "ALTER TABLE {table} ADD ({column} {type})",
        "drop": "ALTER TABLE {table} DROP ({column})",
        "retype": "ALTER TABLE {table} MODIFY ({column} {type}{null})",
        "allow null": "ALTER TABLE {table} MODIFY ({column} {type})",
        "rename": "RENAME COLUMN {table}.{column} TO {new_name}",
        "require": "ALTER TABLE {table} MODIFY ({column} {type} NOT NULL)",
        "add primary key": "ALTER TABLE {table} ADD CONSTRAINT PRIMARY KEY ({columns})",
        "add key": "ALTER TABLE {table} ADD CONSTRAINT UNIQUE ({columns})",
        "rename table": "RENAME TABLE {table} TO {new_name}",
        "drop table": Dialect.alterations["drop table"],
    }

    session = (
        "SET LOCK MODE TO WAIT 30",
        "SET ISOLATION TO COMMITTED READ",
        "EXECUTE PROCEDURE IFX_ALLOW_NEWLINE('T')",
    )
    first_row = "SELECT FIRST 1 1 FROM {table} WHERE {where}"
    just_one = "ROWID = (SELECT MIN(ROWID) FROM {table} WHERE {where})"

    def __init__(self) -> None:
        self.encoding = "utf-8"
        """Of the database. A target sets it, and `is_ansi`, when it connects."""
        self.is_ansi = False

    def column_type(self, type_: ColumnType) -> str:
        return str(self._widened(type_).plain).upper()

    def column_types(self, table: Table) -> dict[str, str]:
        """Where a key or the row has no room for wider text, the longest stay as they are."""
        types = {name: self._widened(type_) for name, type_ in table.types.items()}
        limits = (
            (table.primary_key, self.longest_key),
            (table.key, self.longest_key),
            (tuple(types), _LONGEST_ROW),
        )
        for names, limit in limits:
            for name in sorted(names, key=lambda name: -types[name].length):
                if sum(_most_bytes(types[each]) for each in names) <= limit:
                    break
                if table.types[name].length:
                    types[name] = table.types[name]
        return {name: str(type_.plain).upper() for name, type_ in types.items()}

    def _widened(self, type_: ColumnType) -> ColumnType:
        """Lengths count bytes, and Latin-1 text can double in UTF-8."""
        if self.is_ansi and type_.kind is Kind.DECIMAL and type_.scale is None:
            # There DECIMAL(p) has no fraction.
            return ColumnType(Kind.VARCHAR, _LONGEST_DECIMAL)
        if self.encoding != "utf-8" or not type_.length:
            return type_
        length = max(type_.length, min(2 * type_.length, _LONGEST_LVARCHAR))
        outgrown = type_.kind in (Kind.VARCHAR, Kind.NVARCHAR) and length > _LONGEST_VARCHAR
        return ColumnType(Kind.LVARCHAR if outgrown else type_.kind, length)

    def listed_type(self, listed: str) -> str:
        coltype, collength, extended_id = map(int, listed.split())
        return spell_type(coltype, collength, extended_id, ansi=self.is_ansi)

    def storage(self, spelling: str) -> Storage:
        try:
            return storage_of(parse_type(spelling), self.encoding)
        except ValueError:
            return UNKNOWN

    def adapter(self, source: ColumnType, storage: Storage) -> Converter | None:
        if not isinstance(storage, InformixStorage):
            return None
        return adapter_for(source, storage.column, self.encoding)

    def interval_literal(self, text: str, type_: ColumnType) -> str:
        return f"INTERVAL ({text}) {type_.qualifier.upper()}"

    def exactly_equals(self, column: str, storage: Storage) -> str | None:
        if storage.is_large:
            return None
        equal = self.matching([column])
        if storage.family is not Family.TEXT or storage.padded:
            return equal
        # Equality overlooks trailing blanks.
        ended = f"CAST({{}} AS LVARCHAR({storage.length})) || '.'".format
        return f"{equal} AND {ended(self.quote(column))} = {ended(PARAM)}"


def _most_bytes(type_: ColumnType) -> int:
    """No less than the column takes in a row or a key."""
    if type_.length:
        return type_.length + 3
    return {Family.TEXT: 76, Family.BINARY: 76, Family.DECIMAL: 18}.get(type_.family, 12)
