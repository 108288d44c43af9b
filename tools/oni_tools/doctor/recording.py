"""`--record`: the scratch tables' bytes as a capture folder, with nothing of anyone else's."""

from pathlib import Path
from struct import Struct

import orjson

from oni_shared.core import framing as kinds
from oni_shared.core.framing import Framer, StreamError
from oni_shared.errors import ConfigError, file_errors

_unpack_txid = Struct(">24xI").unpack_from
_ENDS = (kinds.COMMTX, kinds.RBTX)


def prepare(folder: Path) -> None:
    with file_errors(f"--record cannot use {folder}", "Name a new folder that you may create."):
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise ConfigError(f"--record: {folder} is not empty. Name a new folder.")


def save(recorded: Path, folder: Path, report: str) -> bool:
    """From the scratch producer's recording. False if it did not get as far as to make one."""
    with file_errors(f"--record cannot write to {folder}", "Name a folder with room."):
        (folder / "report.txt").write_text(report)
        if not (recorded / "stream.cdc").exists():
            return False
        catalog = orjson.loads((recorded / "catalog.json").read_bytes())
        tables = [table | {"owner": "informix"} for table in catalog["tables"]]
        catalog |= {"database": "doctor", "tables": tables}
        (folder / "catalog.json").write_bytes(orjson.dumps(catalog, option=orjson.OPT_INDENT_2))
        (folder / "stream.cdc").write_bytes(_own_records((recorded / "stream.cdc").read_bytes()))
    return True


def _own_records(stream: bytes) -> bytes:
    """A session also tells when every other transaction began and ended, and whose it was."""
    records, framer = list[bytes](), Framer()
    beginnings, own = dict[int, tuple[int, bytes]](), set[int]()
    try:
        for kind, record in framer.records(stream):
            if kind in (kinds.TABSCHEMA, kinds.TIMEOUT, kinds.ERROR):
                records.append(record)
                continue
            (txid,) = _unpack_txid(record)
            if kind == kinds.BEGINTX:
                # It keeps its place, and is filled in if a row follows.
                beginnings[txid] = len(records), record
                records.append(b"")
            elif kind not in (*_ENDS, kinds.DISCARD):
                own.add(txid)
                if txid in beginnings:
                    place, records[place] = beginnings.pop(txid)
            if txid in own and kind != kinds.BEGINTX:
                records.append(record)
            if kind in _ENDS:
                own.discard(txid)
                beginnings.pop(txid, None)
    except StreamError:
        # What we cannot read is what we most need to see.
        records.append(framer.remainder[: kinds.ROW_HEADER_BYTES])
    return b"".join(records)
