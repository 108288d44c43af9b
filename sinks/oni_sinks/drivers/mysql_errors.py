"""The errors of MySQL and MariaDB, by number. Their SQLSTATE is too often HY000 to go by."""

import re

from oni_sinks.drivers.base import Fault, TargetError

TLS_ERROR = 2026
# A wrong password or an expired one; a locked account or a blocked host.
LOGIN_ERRORS = (1045, 1698, 1820, 1862, 1129, 3118, 3955, 4150, 4151)

# The server's own words for these quote a value.
_QUOTING = {
    **dict.fromkeys((1062, 1586, 1761, 1762, 1859), "duplicate entry"),
    **dict.fromkeys((1292, 1300, 1366, 1367, 1411, 1525, 1977, 3140, 3854), "incorrect value"),
    **dict.fromkeys((1690, 1916), "value out of range"),
    1526: "no partition takes the value",
}
FOREIGN_KEY_ERRORS = (1216, 1217, 1451, 1452)
_SYNTAX_ERROR = 1064
_PLACE = re.compile(r".*'( for key '[^']*'$| for column \S+(?= at row \d+$))", re.DOTALL)

MYSQL_FAULTS = {
    # The connection is refused or lost.
    **dict.fromkeys((2002, 2003, 2005, 2006, 2013, 2055, TLS_ERROR), Fault.OFFLINE),
    **dict.fromkeys((1053, 1152, 1158, 1159, 1160, 1161, 1927, 3169, 4031), Fault.OFFLINE),
    # A server short of resources, or one that a failover has made read-only.
    **dict.fromkeys((1021, 1037, 1040, 1041, 1114, 1203, 1047, 1290, 1836), Fault.OFFLINE),
    # Locks, a killed statement, a table altered meanwhile, a cluster's conflict.
    **dict.fromkeys((1020, 1205, 1213, 1317, 1412, 3101), Fault.TRANSIENT),
    **dict.fromkeys(_QUOTING, Fault.DATA),
    # NULL, size, foreign keys, CHECK, a trigger's SIGNAL.
    **dict.fromkeys((1022, 1048, 1118, 1263, 1264, 1265, 1364, 1406), Fault.DATA),
    **dict.fromkeys((*FOREIGN_KEY_ERRORS, 3819, 4025, 1644), Fault.DATA),
    # Text that its column's character set lacks, met in a comparison.
    **dict.fromkeys((1267, 1270, 1271, 3988), Fault.DATA),
}


def error_of(number: int, message: str) -> TargetError:
    if number in _QUOTING:
        place = _PLACE.match(message)
        message = _QUOTING[number] + (place[1] if place else "")
    elif number == _SYNTAX_ERROR:
        message = "the server could not parse a statement"
    fault = MYSQL_FAULTS.get(number, Fault.CONFIGURATION)
    return TargetError(fault, f"{message} (error {number})", number in FOREIGN_KEY_ERRORS)
