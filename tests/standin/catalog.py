"""The system tables, with the vendor's names and codes. Each is filled when a query reads it."""

import re
from functools import cache

from tests.standin import cdc, locks
from tests.standin.datatypes import CODES, EXTENDED_IDS, declared
from tests.standin.log import PAGES
from tests.standin.schema import encoding_of
from tests.standin.tokens import SqlError

FULL_ROW_LOGGING = 0x04000000
_TABLES = {}
_FIRST_CHECK = 1_000_000
_EMPTY = (0, 0, 0, 0, 1, 2048)
_SHORTHAND = {"": "integer", "name": "varchar(128)", "user": "char(32)", "letter": "char(1)"}
_PARTS = " ".join(f"part{n}:smallint" for n in range(1, 17))


def _system(columns, database=None):
    """Register a function that yields a table's rows. Columns are name[:type]."""

    def register(rows):
        _TABLES[rows.__name__] = (database, columns, rows)
        return rows

    return register


@cache
def _columns(text):
    pairs = (column.partition(":")[::2] for column in text.split())
    return [(n, declared(_SHORTHAND.get(t, t)), f"c{at}") for at, (n, t) in enumerate(pairs)]


def load(session, database, owner, name, fill):
    """The SQLite table and the columns of a system table, or None if there is no such table."""
    home, text, rows = _TABLES.get(name, ("", "", None))
    if home not in (None, database.name):
        return None
    if session.database.ansi and (owner or session.user) != "informix":
        return None
    if home != "sysmaster" and not session.may_open(database):
        raise SqlError(-23197)
    if home == "syscdcv1" and session.user not in session.engine.cdc_users:
        raise SqlError(-272, name)
    engine, columns, table = session.engine, _columns(text), f"{name}{database.partnum}"
    if fill:
        slots = ", ".join(f"{slot} collate {type_.collation}" for _, type_, slot in columns)
        engine.query(f"create table if not exists {table} ({slots})")
        engine.query(f"delete from {table}")
        engine.insert(table, list(rows(engine) if home else rows(database, engine.traits)))
        for slot in (slot for column, _, slot in columns if column == "tabid"):
            engine.query(f"create index if not exists by_tabid_{table} on {table} ({slot})")
            table = locks.readable_catalog(session, database, table, slot)
    return table, columns


def _each(database, part):
    return [(table, item) for table in database.tables.values() for item in getattr(table, part)]


@_system(
    "tabname:name owner:user partnum tabid:serial rowsize:smallint ncols:smallint"
    " nindexes:smallint nrows:float version tabtype:letter locklevel:letter flags:smallint"
    " site:name dbname:name"
)
def systables(database, _):
    own = [(name, tabid) for tabid, name in enumerate(_TABLES, 1) if not _TABLES[name][0]]
    for name, tabid in own:
        yield name, "informix", 0, tabid, 0, 0, 0, 0.0, 65537, "T", "R", 0, None, None
    for name, tabid in ((" GL_COLLATE", 90), (" GL_CTYPE", 91), (" VERSION", 99)):
        site = database.locale if tabid < 99 else None
        yield name, "informix", 0, tabid, 0, 0, 0, 0.0, 0, "", "", 0, site, None
    for t in database.tables.values():
        size = min(
            sum(column.type.width or column.type.length % 256 for column in t.columns), 32767
        )
        yield (
            *(t.name, t.owner, 0 if t.fragments or t.view else t.partnum, t.tabid, size),
            *(len(t.columns), len(t.indexes), 0.0, t.version, "V" if t.view else "T", "R"),
            *(0x10 * t.raw, None, None),
        )
    for s in database.sequences.values():
        yield s.name, s.owner, s.partnum, s.tabid, 10, 1, 0, 0.0, 65537, "Q", "R", 0, None, None


def _pieces(text, width, database):
    """Cut by bytes, wherever that falls."""
    stored = text.encode(encoding_of(database.locale))
    return enumerate(stored[at : at + width] for at in range(0, len(stored), width))


@_system("tabid seqno:smallint viewtext:char(256)")
def sysviews(database, _):
    for t in (table for table in database.tables.values() if table.view):
        names = ",".join(column.name for column in t.columns)
        text = f'create view "{t.owner}".{t.name} ({names}) as {t.view};'
        yield from ((t.tabid, *piece) for piece in _pieces(text, 256, database))


@_system(
    "seqid:serial tabid start_val:int8 inc_val:int8 min_val:int8 max_val:int8 cycle:letter cache"
)
def syssequences(database, _):
    for n, s in enumerate(database.sequences.values(), 1):
        yield n, s.tabid, s.start, s.step, s.lowest, s.highest, str(int(s.cycles)), s.cache


@_system("procname:name owner:user procid:serial mode:letter isproc:letter")
def sysprocedures(database, _):
    yield "ifx_allow_newline", "informix", 1, "d", "t"
    for number, (name, (owner, is_procedure)) in enumerate(database.routines.items(), 2):
        yield name, owner, number, "O", "ft"[is_procedure]


@_system("grantor:user grantee:user tabid tabauth:char(9)")
def systabauth(database, _):
    return [(t.owner, user, t.tabid, "su-idx---") for t, user in _each(database, "grantees")]


@_system(
    "colname:name tabid colno:smallint coltype:smallint collength:smallint extended_id"
    " colattr:smallint"
)
def syscolumns(database, _):
    for table in database.tables.values():
        for number, column in enumerate(table.columns, 1):
            type_ = column.type
            code, extended = CODES[type_.name] | column.not_null << 8, EXTENDED_IDS.get(type_.name)
            yield column.name, table.tabid, number, code, type_.length, extended or 0, 0


@_system("extended_id:serial mode:letter owner:user name:name type:smallint source")
def sysxtdtypes(*_):
    for name, number in EXTENDED_IDS.items():
        if number < 2048:
            yield number, "B", "informix", name, CODES[name], 0
        else:
            yield number, "R" if name == "row" else "C", "informix", "", CODES[name], 0


@_system("constrid:serial constrname:name owner:user tabid constrtype:letter idxname:name")
def sysconstraints(database, _):
    for table, key in _each(database, "constraints"):
        yield key.number, key.name, table.owner, table.tabid, key.kind, key.index.name
    for number, table, name in _checks(database):
        yield number, name, table.owner, table.tabid, "C", None


def _checks(database):
    return [(n, *each) for n, each in enumerate(_each(database, "checks"), _FIRST_CHECK)]


@_system("constrid type:letter seqno:smallint checktext:char(32)")
def syschecks(database, _):
    for number, table, name in _checks(database):
        yield number, "B", 0, "AAAAAQAAAAMAAAAB"
        yield from ((number, "T", *p) for p in _pieces(table.checks[name][2], 32, database))


@_system("constrid tabid colno:smallint")
def syscoldepend(database, _):
    for number, table, name in _checks(database):
        for place, column in enumerate(table.columns, 1):
            if re.search(rf"s1\.{column.slot}\b", table.checks[name][0]):
                yield number, table.tabid, place


@_system(f"idxname:name owner:user tabid idxtype:letter clustered:letter {_PARTS}")
def sysindexes(database, traits):
    for table, index in _each(database, "indexes"):
        parts = [
            (table.columns.index(column) + 1) * (-1 if column.slot in index.descending else 1)
            for column in index.columns
        ]
        for place in () if traits.function_part_is_its_argument else index.functions:
            parts[place] = 0
        parts += [0] * (16 - len(parts))
        yield index.name, table.owner, table.tabid, "U" if index.unique else "D", "", *parts


@_system("idxname:name owner:user tabid idxtype:letter indexkeys:lvarchar(2048)")
def sysindices(database, _):
    for table, index in _each(database, "indexes"):
        keys = []
        for place, column in enumerate(index.columns):
            arguments = index.functions.get(place, [column])
            key = ", ".join(str(table.columns.index(each) + 1) for each in arguments)
            keys.append(f"<574>({key}) [1]" if place in index.functions else f"{key} [1]")
        yield index.name, table.owner, table.tabid, "U" if index.unique else "D", ", ".join(keys)


@_system("objtype:letter owner:user name:name tabid state:letter")
def sysobjstate(database, _):
    for table, index in _each(database, "indexes"):
        yield "I", table.owner, index.name, table.tabid, "E"


@_system("constrid primary ptabid updrule:letter delrule:letter matchtype:letter pendant:letter")
def sysreferences(database, _):
    for _, key in _each(database, "constraints"):
        if key.parent:
            rule = "C" if key.cascades else "R"
            yield key.number, key.parent_key.number, key.parent.tabid, "R", rule, "N", "N"


def _default_text(column):
    """Any but a text or a BOOLEAN follows its value in a code of six bits a letter."""
    text = column.default
    if text[0] in "'\"":
        text = text[1:-1].replace(text[0] * 2, text[0])
    elif "(" in text:
        text = text.partition("(")[2].partition(")")[0]
    return text if column.type.family in ("string", "boolean") else f"AAAAAQ {text}"


@_system("tabid colno:smallint type:letter default:char(256) class:letter")
def sysdefaults(database, _):
    kinds = {"user": "U", "current": "C", "null": "N", "today": "T", "dbservername": "S"}
    for table, column in _each(database, "columns"):
        if column.default:
            kind = kinds.get(column.default.split()[0].lower(), "L")
            text = _default_text(column) if kind == "L" else None
            yield table.tabid, table.columns.index(column) + 1, kind, text, "T"


@_system(
    "fragtype:letter tabid indexname:name partn strategy:letter evalpos dbspace:name partition:name"
)
def sysfragments(database, _):
    for table in database.tables.values():
        for place, (name, partnum) in enumerate(table.fragments.items()):
            strategy = "N" if table.interval else "E"
            yield "T", table.tabid, None, partnum, strategy, place, "rootdbs", name


@_system("trigid:serial trigname:name owner:user tabid event:letter")
def systriggers(database, _):
    for number, (table, name) in enumerate(_each(database, "triggers"), 1):
        yield number, name, table.owner, table.tabid, table.triggers[name]


@_system("name:char(128) partnum owner:user is_logging is_buff_log is_ansi is_nls", "sysmaster")
def sysdatabases(engine):
    for each in engine.databases.values():
        yield (
            each.name,
            each.partnum,
            each.owner,
            *map(int, (each.logged, each.buffered, each.ansi)),
            0,
        )


@_system("dbs_dbsname:char(128) dbs_collate:char(36)", "sysmaster")
def sysdbslocale(engine):
    return [(database.name, database.locale) for database in engine.databases.values()]


@_system(
    "number:smallint uniqid size used is_used is_current is_backed_up is_new is_archived is_temp",
    "sysmaster",
)
def syslogs(engine):
    log = engine.log
    kept = {(uniqid - 1) % log.files: uniqid for uniqid in range(log.oldest, log.current + 1)}
    for file in range(log.files):
        uniqid = kept.get(file, 0)
        used = uniqid and log.used(uniqid, engine.traits.lists_unflushed_pages)
        filled, current = int(uniqid > 0), int(uniqid == log.current)
        yield file + 1, uniqid, PAGES, used, filled, current, filled - current, 1 - filled, 0, 0


def _partitions(engine):
    return [(t, n) for t in engine.tables() for n in t.partitions]


@_system(
    "partnum flags lockid ncols created nrows ninserts nupdates ndeletes npused pagesize serialv"
    " cur_serial8:int8 cur_bigserial:bigint",
    "sysmaster",
)
def sysptnhdr(engine):
    for database in engine.databases.values():
        yield database.partnum, 0x802, database.partnum, 0, database.created, *_EMPTY, 1, 1, 1
        for s in database.sequences.values():
            yield s.partnum, 0x802, s.partnum, 1, 0, *_EMPTY, 1, s.following + s.cached * s.step, 1
    for table, partnum in _partitions(engine):
        flags = 0x802 | FULL_ROW_LOGGING * table.is_fully_logged(partnum)
        writes, created = table.writes[partnum], table.created.get(partnum, 0)
        new, changed, gone = (writes[k] for k in ((False, True), (True, True), (True, False)))
        serials = {c.type.name: table.serials.get(c.slot, 1) for c in table.columns}
        serials = serials if partnum == table.partitions[0] else {}
        yield (
            *(partnum, flags, table.partnum, len(table.columns), created),
            *(new - gone, new, changed, gone, 1 + new // 20, 2048),
            min(serials.get("serial", 1), 2**31 - 1),
            *(min(serials.get(kind, 1), 2**63 - 1) for kind in ("serial8", "bigserial")),
        )


@_system("dbsname:char(128) tabname:char(128) rowidlk keynum type:varchar(4) owner", "sysmaster")
def syslocks(engine):
    for session in (session for session in engine.sessions if session.database):
        yield "sysmaster", "sysdatabases", 513, 0, "S", session.id
    for each in engine.transactions:
        for kind, tables in (("IX", each.written), ("S", each.locked), ("X", each.exclusive)):
            yield from ((t.database.name, t.name, 0, 0, kind, each.session.id) for t in tables)


@_system("partnum dbsname:char(128) owner:user tabname:char(128) collate:char(36)", "sysmaster")
def systabnames(engine):
    for table, partnum in _partitions(engine):
        yield partnum, table.database.name, table.owner, table.name, table.database.locale


@_system("type:char(50) state:char(50) name:char(128) intvl timeout", "sysmaster")
def sysdri(engine):
    paired = engine.role in ("primary", "secondary")
    kind = engine.role.title() if paired else "Not Initialized"
    yield kind, "On" if paired else "Off", engine.partner, 30, 30


@_system("ha_type ha_primary:varchar(128)", "sysmaster")
def sysha_type(engine):
    yield ("standard", "primary", "secondary", "sds", "rss").index(engine.role), engine.partner


@_system("tx_id tx_addr:int8 tx_owner:int8 tx_logbeg tx_loguniq tx_logpos tx_longtx", "sysmaster")
def systrans(engine):
    for each in engine.transactions:
        last = max((step.position or 0 for step in each.steps), default=0)
        began = (each.began or 0) >> 32
        yield each.id, each.number, each.session.id, began, last >> 32, last & 0xFFFFFFFF, 0


@_system("indx address:int8 owner:int8 logbeg loguniq logpos longtx", "sysmaster")
def systxptab(engine):
    return systrans(engine)


@_system("sid username:user pid hostname:char(256)", "sysmaster")
def syssessions(engine):
    return [(session.id, session.user, session.pid, "localhost") for session in engine.sessions]


@_system("env_id env_name:char(128) env_value:char(512)", "sysmaster")
def sysenv(engine):
    yield 1, "INFORMIXSERVER", engine.name


@_system("dummy:letter", "sysmaster")
def sysdual(_):
    yield ("X",)


@_system("errcode errname:varchar(32) errdesc:varchar(127)", "syscdcv1")
def syscdcerrcodes(_):
    return [(code, f"CDC_E_{name}", text) for name, (code, text) in cdc.ERRORS.items()]


@_system("majvers minvers", "syscdcv1")
def syscdcvers(_):
    yield 1, 1


@_system(
    "sessid majvers minvers seqnum:bigint timeout createtime:bigint flags status errcode"
    " errutc:bigint",
    "syscdcv1",
)
def syscdcsess(engine):
    for each in engine.captures.values():
        yield each.id, 1, 1, each.last_seen, each.timeout, each.created, 0, 0, 0, 0


@_system(
    "sessid dbname:name tabname:name owner:user seqnum:bigint startutc:bigint userdata fixedbytes"
    " numfixed fixedcols:lvarchar(16000) numvar varcols:lvarchar(16000) flags status",
    "syscdcv1",
)
def syscdctabs(engine):
    for session in engine.captures.values():
        for table, captured in session.tables.items():
            fixed, variable = (
                (len(columns), ",".join(column.name for column in columns))
                for columns in (captured.fixed, captured.variable)
            )
            yield (
                *(session.id, table.database.name, table.name, table.owner, 0, session.created),
                *(captured.user_data, captured.fixed_bytes, *fixed, *variable, 0, 0),
            )
