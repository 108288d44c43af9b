"""Reads what a live catalog has beside tables: views, sequences, and the names of the rest."""

from collections.abc import Mapping

from oni_shared.errors import OniError
from oni_shared.informix.connection import Connection
from oni_shared.sql.ddl import Schema, read_ddl
from oni_shared.sql.ddl_model import NumberSequence, Other, Reference, View
from oni_shared.types import Kind
from oni_tools.ddl.catalog import read_texts
from oni_tools.ddl.partitions import Partition

_OBJECTS = (
    "SELECT tabid, owner, tabname, tabtype FROM informix.systables WHERE tabid >= 100 ORDER BY 1"
)
_VIEWS = "SELECT tabid, viewtext FROM informix.sysviews WHERE tabid >= 100 ORDER BY tabid, seqno"
_SEQUENCES = "SELECT tabid, start_val, inc_val, min_val, max_val, cycle FROM informix.syssequences"
_KINDS = {"S": "synonym", "P": "synonym", "E": "external table"}
# The server's own routines have their mode in lower case.
_ROUTINES = (
    "SELECT owner, procname, isproc FROM informix.sysprocedures "
    "WHERE mode IN ('D', 'O', 'R') AND owner NOT IN ('sqlj', 'sysibm', 'sysproc') ORDER BY procid"
)
_TRIGGERS = "SELECT owner, trigname FROM informix.systriggers ORDER BY trigid"
_GRANTS = "SELECT tabid, grantee FROM informix.systabauth WHERE tabid >= 100 ORDER BY 1, 2"


def read_objects(
    connection: Connection, schema: Schema, partitions: Mapping[Reference, Partition]
) -> None:
    objects = {
        tabid: (Reference(owner.rstrip(), name.rstrip()), kind)
        for tabid, owner, name, kind in connection.query(_OBJECTS)
    }
    texts = read_texts(connection, _VIEWS)
    for tabid, (reference, kind) in objects.items():
        if kind == "V":
            schema.views[reference] = _view(reference, texts.get(tabid, ""))
        elif kind in _KINDS:
            schema.others.append(Other(_KINDS[kind], str(reference)))
    for tabid, start, step, lowest, highest, cycles in connection.query(_SEQUENCES):
        if tabid in objects:
            reference = objects[tabid][0]
            header = partitions.get(reference)
            following = header.counters[Kind.SERIAL8] if header else start
            schema.sequences[reference] = NumberSequence(
                reference, following, step, lowest, highest, cycles == "1"
            )
    for owner, name, is_procedure in connection.query(_ROUTINES):
        kind = "procedure" if is_procedure in ("t", True) else "function"
        schema.others.append(Other(kind, f"{owner.rstrip()}.{name.rstrip()}"))
    for owner, name in connection.query(_TRIGGERS):
        schema.others.append(Other("trigger", f"{owner.rstrip()}.{name.rstrip()}"))
    for tabid, grantee in connection.query(_GRANTS):
        if tabid in objects:
            schema.others.append(Other("grant", f"on {objects[tabid][0]} to {grantee.rstrip()}"))


def _view(reference: Reference, text: str) -> View:
    """One that cannot be read has no definition, and so no translation."""
    try:
        views = read_ddl(text, str(reference)).views.values()
    except OniError:
        return View(reference, "")
    return View(reference, next((view.definition for view in views), ""))
