import csv
import json
import re
import tracemalloc
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from oni_producer.model import events
from oni_producer.outputs.archives import formats
from oni_shared.archive_schemas import ArchiveSchemas
from oni_shared.errors import ConfigError, DataError
from tests.support import cdc_records as records
from tests.support.archives import write_archives
from tests.support.capture import Capture

INSERT = (
    "INSERT INTO t_customer (cust_id, fname, lname, email, phone, status) "
    "VALUES (236, 'Mixed_ondyomnpvzscj', 'Test_1', 'mixed_1@test', '555-0000', 1)"
)
SQL = f"""\
-- Transaction 32 (worker 0)
-- Status:     complete
-- Worker:     0
-- User:       informix
-- Started:    2026-04-26 19:32:32
-- Committed:  2026-04-26 19:32:32
-- Begin LSN:  380002e018
-- Commit LSN: 380002e214
-- Records:    1

BEGIN WORK;

-- LSN: 380002e080
{INSERT};

COMMIT WORK;
"""
JSON = f"""\
{{
  "transaction": {{
    "txid":      32,
    "worker_id": 0,
    "user":      "informix",
    "uid":       1001,
    "started":   "2026-04-26T19:32:32Z",
    "committed": "2026-04-26T19:32:32Z",
    "begin_lsn": "380002e018",
    "commit_lsn":"380002e214",
    "status":    "complete",
    "records":   [
      {{
        "lsn":   "380002e080",
        "op":    "INSERT",
        "owner": "informix",
        "table": "t_customer",
        "sql":   "{INSERT}"
      }}
    ],
    "record_count": 1
  }}
}}
"""
CSV = (
    "txid,worker_id,user,started,committed,begin_lsn,commit_lsn,lsn,op,owner,table,status,sql\r\n"
    "32,0,informix,2026-04-26T19:32:32Z,2026-04-26T19:32:32Z,0x380002e018,0x380002e214,"
    f'0x380002e080,INSERT,informix,t_customer,complete,"{INSERT}"\r\n'
)


def only(folder, extension):
    (path,) = folder.rglob(f"*.{extension}")
    return path


def test_the_rippers_example_comes_out_to_the_byte(capture, folder, monkeypatch):
    users = SimpleNamespace(getpwuid={1001: SimpleNamespace(pw_name="informix")}.get)
    monkeypatch.setattr(events, "pwd", users)
    monkeypatch.setattr(formats, "user_name", events.user_name.__wrapped__)
    texts = dict.fromkeys(("fname", "lname", "email", "phone"), "varchar(40,0)")
    table = capture.table("t_customer", {"cust_id": "serial", **texts, "status": "smallint"})
    row = 236, "Mixed_ondyomnpvzscj", "Test_1", "mixed_1@test", "555-0000", 1
    when = int(datetime(2026, 4, 26, 19, 32, 32, tzinfo=UTC).timestamp())
    image = records.row_image(table.columns, row, "utf-8")
    capture.append(records.begin(0x380002E018, 32, when, 1001))
    capture.append(records.row(records.INSERT, 0x380002E080, 32, table.id, *image))
    capture.append(records.commit(0x380002E214, 32, when))

    write_archives(capture, folder)

    for extension, text in {"sql": SQL, "json": JSON, "csv": CSV}.items():
        path = only(folder, extension)
        assert re.fullmatch(r"\d{8}_\d{6}_\d{6}_w0_tx_32", path.stem)
        assert path.read_bytes() == text.encode()


@pytest.mark.parametrize(
    ("locale", "text"),
    [
        ("en_US.819", "café \x80 ÿ"),
        ("en_US.utf8", "é 東京 \N{GRINNING FACE}"),
        ("ja_jp.932", "表示ソ"),
        ("en_US.utf8", 'a "b", c\\d\r\ne\tf\x01'),
    ],
)
def test_sql_and_csv_keep_the_sources_bytes_and_json_is_ascii(tmp_path, folder, locale, text):
    capture = Capture(tmp_path / "capture", locale=locale)
    capture.insert(capture.table("t", {"s": "varchar(60,0)"}), (text,))
    statement = f"INSERT INTO t (s) VALUES ('{text}')"

    write_archives(capture, folder)

    assert f"\n{statement};\n".encode(capture.encoding) in only(folder, "sql").read_bytes()
    document = json.loads(only(folder, "json").read_bytes().decode("ascii"))
    assert document["transaction"]["records"][0]["sql"] == statement
    with only(folder, "csv").open(encoding=capture.encoding, newline="") as file:
        assert [row["sql"] for row in csv.DictReader(file)] == [statement]


def test_csv_takes_a_delimiter_and_quotes_only_what_needs_it(capture, people, folder):
    with capture.begin() as tx:
        tx.insert(people, (1, "a,b"))
        tx.update(people, (1, "a,b"), (1, "a|b"))
        tx.delete(people, (1, None))
        tx.truncate(people)
    write_archives(capture, folder, csv={"delimiter": "|", "include_header": False})
    assert [line.split("|", 8)[8] for line in only(folder, "csv").read_text().splitlines()] == [
        "INSERT|informix|people|complete|INSERT INTO people (id, name) VALUES (1, 'a,b')",
        "UPDATE|informix|people|complete|\"UPDATE people SET id = 1, name = 'a|b' "
        "WHERE id = 1 AND name = 'a,b'\"",
        "DELETE|informix|people|complete|DELETE FROM people WHERE id = 1 AND name IS NULL",
        "TRUNCATE|informix|people|complete|TRUNCATE TABLE people",
    ]


@pytest.mark.usefixtures("people")
@pytest.mark.parametrize("delimiter", ['"', "\n", "§"])
def test_a_delimiter_that_cannot_work_is_refused(capture, folder, delimiter):
    with pytest.raises(ConfigError, match=r"csv\.delimiter"):
        write_archives(capture, folder, csv={"delimiter": delimiter})


def test_a_character_outside_the_sources_encoding_stops_and_leaves_no_file(tmp_path, folder):
    capture = Capture(tmp_path / "capture", locale="en_US.819")
    capture.insert(capture.table("t", {"s": "varchar(9,0)"}), ("a",))
    tables = [{"name": "t", "transform": [{"column": "s", "op": "redact", "value": "'東'"}]}]
    with pytest.raises(DataError, match=r"informix\.t, LSN 0x\w+: a character does not exist"):
        write_archives(capture, folder, source={"tables": tables})
    assert not list(folder.rglob("*_tx_*"))


def test_the_folder_says_which_schema_held_at_each_commit(capture, people, folder):
    first = capture.insert(people, (1, "a"))
    write_archives(capture, folder)
    second = capture.insert(people, (2, "b"))
    write_archives(capture, folder)
    third = capture.insert(people, (3, "c"))
    write_archives(capture, folder, source={"tables": [{"name": "people", "columns": ["id"]}]})

    schemas = ArchiveSchemas.read(folder)
    entries = [schemas.at("informix.people", lsn) for lsn in (first, second, third)]
    assert [(e.from_lsn, list(e.table.types), e.encoding) for e in entries] == [
        (first, ["id", "name"], "utf-8"),
        (first, ["id", "name"], "utf-8"),
        (third, ["id"], "utf-8"),
    ]


def test_memory_does_not_follow_a_transactions_size(capture, folder):
    table = capture.table("t", {"s": "lvarchar(8000)"})
    capture.insert(table, *[("x" * 8000,)] * 2000)
    capture.save()
    tracemalloc.start()
    write_archives(capture, folder, source={"spill_after_bytes": 2**20})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert only(folder, "json").stat().st_size > 16e6
    assert peak < 6e6
