"""What the standard's error states mean, and PostgreSQL's own."""

import re

from oni_sinks.drivers.base import Fault

FOREIGN_KEY_STATES = ("23001", "23503", "23504")
# https://www.postgresql.org/docs/current/errcodes-appendix.html
POSTGRES_FAULTS = {
    # Shutdowns, idle time-outs, a standby after a failover, and a server short of resources.
    **dict.fromkeys(("57P01", "57P02", "57P03", "57P05", "25P03", "25006"), Fault.OFFLINE),
    **dict.fromkeys(("53100", "53200", "53300"), Fault.OFFLINE),
    # A lock's time-out, and a statement that somebody cancelled.
    **dict.fromkeys(("55P03", "57014"), Fault.TRANSIENT),
    # A row too large for an index, a trigger's RAISE, a change to an identity column.
    **dict.fromkeys(("54000", "P0001", "428C9"), Fault.DATA),
}
# libpq gives no SQLSTATE for a failed login, and the server's words may be in its own language.
POSTGRES_REFUSED_LOGIN = re.compile(r'FATAL:(?!.*timeout)[^"]*auth?enti', re.IGNORECASE)


def fault_of_sqlstate(sqlstate: str) -> Fault:
    if sqlstate.startswith("08") or sqlstate == "40003":
        return Fault.OFFLINE
    if sqlstate.startswith(("21", "22", "23", "27", "44")) or sqlstate == "40002":
        return Fault.DATA
    return Fault.TRANSIENT if sqlstate.startswith("40") else Fault.CONFIGURATION
