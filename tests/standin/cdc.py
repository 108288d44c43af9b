"""The functions of syscdcv1. Most report a failure as a negative result."""

import inspect

from tests.standin.locks import require_unused, share_catalog
from tests.standin.stream import LOG_UNAVAILABLE, UNREADABLE, CapturedTable, CaptureSession
from tests.standin.tokens import SqlError, Tokens

ERRORS = {
    "OK": (0, "Operation succeeded."),
    "NOCDCDB": (-83701, "There is no syscdcv1 database."),
    "APIVERS": (-83702, "That version of the API is not supported."),
    "NODB": (-83703, "There is no such database."),
    "DBNOTLOGGED": (-83704, "The database is not logged."),
    "NOTAB": (-83705, "There is no such table."),
    "TABPROPERTIES": (-83706, "The table's properties do not allow capture."),
    "NOCOL": (-83707, "There is no such column."),
    "NOSESS": (-83708, "There is no such session."),
    "NOREOPEN": (-83709, "The session cannot be reopened."),
    "TABCAPTURED": (-83710, "The session already captures the table."),
    "TABNOTCAPTURED": (-83711, "The session does not capture the table."),
    "ARGNULL": (-83712, "An argument is NULL."),
    "LSN": (LOG_UNAVAILABLE, "The log position is not available."),
    "DUPLSESS": (-83715, "The session is already active."),
    "COLTYPE": (-83718, "A column's type cannot be captured."),
    **{f"ARG{n or ''}": (-83720 - n, "An argument is not valid.") for n in range(7)},
    "INTERNAL": (UNREADABLE, "Internal error."),
}


class _Failure(Exception):
    pass


def _require(condition, error):
    if not condition:
        raise _Failure(error)
    return condition


def _parsed(session, text, read):
    """Names are read as in SQL: without quotes, in lower case."""
    try:
        tokens = Tokens(text, session.delimident)
        result = read(tokens)
        tokens.finish()
    except SqlError:
        raise _Failure("ARG") from None
    return result


def _table(session, path):
    name, *table_name = _parsed(session, path, Tokens.qualified)
    database = _require(session.engine.databases.get(name), "NODB")
    _require(database.logged, "DBNOTLOGGED")
    if session.effective_locale != database.locale:
        raise SqlError(-23197)
    share_catalog(session, database)
    table = _require(database.find(*table_name, session.user), "NOTAB")
    _require(not table.view, "TABPROPERTIES")
    return table


def _capture(session, number):
    return _require(session.engine.captures.get(int(number)), "NOSESS")


def _opensess(session, server, number, timeout, max_records, major, minor):
    _require(server.strip() == session.engine.name, "ARG1")
    _require(int(number) == 0, "ARG2")
    _require(1 <= int(max_records) <= session.engine.traits.most_records, "ARG4")
    _require((int(major), int(minor)) == (1, 1), "APIVERS")
    capture = CaptureSession(session.engine, session, int(timeout), int(max_records))
    while capture.id in session.engine.captures:
        capture.id += 1
    session.engine.captures[capture.id] = capture
    return capture.id


def _set_fullrowlogging(session, path, on):
    table = _table(session, path)
    _require(not (table.raw and int(on)), "TABPROPERTIES")
    if not int(on) and any(table in each.tables for each in session.engine.captures.values()):
        raise SqlError(-19816, table.name)
    if session.engine.traits.logging_needs_exclusive_access:
        require_unused(session, table)
    table.full_row_logging, table.partly_logged = bool(int(on)), set()


def _startcapture(session, number, _position, path, names, user_data):
    capture, table = _capture(session, number), _table(session, path)
    _require(table.full_row_logging and not table.raw, "TABPROPERTIES")
    _require(table not in capture.tables, "TABCAPTURED")
    known = {column.name: column for column in table.columns}
    names = _parsed(session, names, lambda tokens: tokens.listed(tokens.name))
    columns = [_require(known.get(name), "NOCOL") for name in names]
    _require(all(column.type.family not in ("simple", "opaque") for column in columns), "COLTYPE")
    capture.tables[table] = CapturedTable(table, columns, int(user_data), session.engine.traits)


def _endcapture(session, number, _position, path):
    _require(_capture(session, number).tables.pop(_table(session, path), None), "TABNOTCAPTURED")


def _activatesess(session, number, position):
    capture, position = _capture(session, number), int(position)
    _require(capture.position is None, "DUPLSESS")
    _require(position == 0 or position >> 32 >= session.engine.log.oldest, "LSN")
    capture.activate(position)


def _deactivatesess(session, number):
    _capture(session, number).position = None


def _closesess(session, number):
    capture = session.engine.captures.pop(_capture(session, number).id)
    return -83792 if capture.is_broken else 0


def _recboundary(session, number):
    _capture(session, number).rewind_to_boundary()


def _errortext(_session, name, _locale):
    if (short := str(name).removeprefix("CDC_E_")) not in ERRORS:
        raise SqlError(-1824)
    return ERRORS[short][1]


_FUNCTIONS = {
    f"cdc{function.__name__}": function
    for function in (
        *(_opensess, _set_fullrowlogging, _startcapture, _endcapture, _activatesess),
        *(_deactivatesess, _closesess, _recboundary, _errortext),
    )
}


def resolve(session, database, name, count):
    """The function of that name for `count` arguments, if this user may call it."""
    function = _FUNCTIONS.get(name)
    visible = database.name == "syscdcv1" and session.user in session.engine.cdc_users
    if not (visible and function and len(inspect.signature(function).parameters) == count + 1):
        raise SqlError(-674, name)

    def call(arguments):
        try:
            _require(function is _errortext or None not in arguments, "ARGNULL")
            return function(session, *arguments) or 0
        except _Failure as failure:
            return ERRORS[failure.args[0]][0]

    return call
