"""Classes an ODBC error by its SQLSTATE and, where that says too little, the engine's own code."""

import re

from oni_sinks.drivers.base import Fault, TargetError
from oni_sinks.drivers.mysql_errors import FOREIGN_KEY_ERRORS, LOGIN_ERRORS, MYSQL_FAULTS, TLS_ERROR
from oni_sinks.drivers.sqlstates import (
    FOREIGN_KEY_STATES,
    POSTGRES_FAULTS,
    POSTGRES_REFUSED_LOGIN,
    fault_of_sqlstate,
)

# psqlODBC passes on those of PostgreSQL.
_STATES = POSTGRES_FAULTS | dict.fromkeys(("HYT00", "HYT01"), Fault.OFFLINE)
# A database that is refused, and a handshake that is not tried twice here.
_MYSQL = MYSQL_FAULTS | dict.fromkeys((1044, 1049, TLS_ERROR), Fault.CONFIGURATION)
# FreeTDS calls most server errors 42000. From 20000 to 20100 the numbers are its own.
_MSSQL = {
    Fault.OFFLINE: (
        596, 922, 976, 983, 3906, 6005, 9002, 18401, 40197, 40501, 40613,
        20003, 20004, 20006, 20009, 20017, 20047,
    ),
    Fault.TRANSIENT: (1205, 1222, 3960),
    Fault.DATA: (
        220, 232, 241, 242, 245, 511, 515, 547, 1946, 2601, 2627, 2628, 8102, 8114, 8115, 8152,
    ),
    Fault.CONFIGURATION: (4060, 18456),
}  # fmt: skip
_NATIVE = {"mysql": _MYSQL, "mariadb": _MYSQL}
_NATIVE["mssql"] = {code: fault for fault, codes in _MSSQL.items() for code in codes}
# SQL Server's is also that of a CHECK constraint.
_FOREIGN_KEY_CODES = {"mysql": FOREIGN_KEY_ERRORS, "mariadb": FOREIGN_KEY_ERRORS, "mssql": (547,)}

_FIRST_THROWN = 50000
_MSSQL_LOGIN_ERRORS = (18452, 18456, 18470, 18486, 18487, 18488)
_LOGIN_CODES = {"mysql": LOGIN_ERRORS, "mariadb": LOGIN_ERRORS, "mssql": _MSSQL_LOGIN_ERRORS}
# SQL Server also fails a login while its database is not yet open.
_NO_DATABASE = "(4060)"

# As pyodbc's errors.cpp puts it together.
_RECORD = re.compile(r"(?:\[[^]]*\] ?)*(.*) \((-?\d+)\) \(SQL\w+(?:\(.*?\))?\)", re.DOTALL)
_VALUES = re.compile(
    r"\nDETAIL:.*|\nCONTEXT:.*|(?<=Duplicate entry )'.*'(?= for key)|(?<=key value is )\(.*"
    r"|(?<=value: )'.*'(?= for column)|(?<=value: )'.*|(?<=value )['\"].*['\"]|(?<=: )\".*",
    re.DOTALL,
)
# psqlODBC gives 08001 for every failure to connect, so only the text tells them apart.
_REFUSED = re.compile(r"FATAL|SSL|certificate|password|pqopt")
_PASSING = re.compile(r"database system is|too many|connection slots|SYSCALL|terminating")
_LOST = re.compile(r"server closed the connection|no connection to the server")
_LOGIN_HINT = "Check target.odbc, tls and the DSN; `isql -v DSN USER` tries the login alone"
_DRIVER_HINT = "Install the driver, or mend the DSN's Driver; `odbcinst -q -d` lists the drivers"


def native_code(error: Exception) -> int:
    record = _RECORD.match(str(error.args[-1]))
    return int(record[2]) if record else 0


def is_refused_login(error: Exception, engine: str) -> bool:
    state, text = str(error.args[0]), str(error.args[-1])
    if codes := _LOGIN_CODES.get(engine):
        return any(f"({code})" in text for code in codes) and _NO_DATABASE not in text
    return state == "28000" or (engine == "postgres" and bool(POSTGRES_REFUSED_LOGIN.search(text)))


def classify(error: Exception, engine: str, *, connecting: bool = False) -> TargetError:
    if len(error.args) != 2:
        # pyodbc's own complaint.
        closed = "closed" in str(error)
        return TargetError(Fault.OFFLINE if closed else Fault.CONFIGURATION, str(error))
    state, text = map(str, error.args)
    code = native_code(error)
    message = record[1] if (record := _RECORD.match(text)) else text
    fault = _NATIVE.get(engine, {}).get(code) or _STATES.get(state) or fault_of_sqlstate(state)
    if engine == "mssql" and code >= _FIRST_THROWN:
        fault = Fault.DATA
    if connecting and state == "08001" and _REFUSED.search(text) and not _PASSING.search(text):
        fault = Fault.CONFIGURATION
    if state == "HY000" and _LOST.search(text):
        fault = Fault.OFFLINE
    if not connecting:
        message = _VALUES.sub("", message.removesuffix(";\nError while executing the query"))
    codes = f"SQLSTATE {state}" + (f", error {code}" if engine != "postgres" and code else "")
    hint = ""
    if connecting and fault is Fault.CONFIGURATION:
        hint = _DRIVER_HINT if "[Driver Manager]" in text else _LOGIN_HINT
    is_foreign_key = state in FOREIGN_KEY_STATES or code in _FOREIGN_KEY_CODES.get(engine, ())
    return TargetError(fault, f"{message.strip()} ({codes}). {hint}", is_foreign_key)
