import json
import logging
import struct

import pytest

from oni_producer.model.events import Progress
from oni_producer.model.position import Position
from oni_producer.pipeline import open_source
from oni_shared.config import Config
from oni_shared.errors import ConfigError, DataError
from tests.producer.cdc.reading import START, ids, new_rows, transactions
from tests.support import cdc_records as records
from tests.support.capture import Capture
from tests.support.records import events_in


def source_of(folder, **settings):
    return open_source(Config.model_validate({"source": {"replay": folder, **settings}}))


def replay(folder, position=START, **settings):
    return list(events_in(source_of(folder, **settings).read(position)))


@pytest.fixture
def shop(tmp_path):
    """A capture that holds one committed row."""
    capture = Capture(tmp_path / "capture")
    capture.insert(capture.table("t", {"id": "integer"}, key=["id"]), [1])
    capture.save()
    return capture


def test_the_recorded_capture_replays(shared_data):
    delivered = transactions(replay(shared_data / "capture"))
    changes = [change for each in delivered for change in each.changes]
    assert [(change.op, change.after["d"]) for change in changes] == [
        ("insert", "12345.678"),
        ("update", "-0.500"),
        ("insert", None),
    ]
    assert changes[1].before == changes[0].after


def test_a_replay_cannot_be_recorded(tmp_path):
    with pytest.raises(ConfigError, match=r"source\.replay"):
        open_source(Config.model_validate({"source": {"replay": tmp_path}}), tmp_path)


def test_a_read_can_be_abandoned_and_started_again_from_either_position(shop):
    shop.insert(shop.tables["t"], *([number] for number in range(10_000)))
    source = source_of(shop.save(), spill_after_bytes=1000)
    abandoned = events_in(source.read(START))
    first = next(abandoned)
    abandoned.close()
    assert ids(list(events_in(source.read(first.before)))) == [[1], list(range(10_000))]
    events = list(events_in(source.read(first.after)))
    assert ids(events) == [list(range(10_000))]
    assert events[-1] == Progress(Position(shop.lsn, shop.lsn), shop.time)


def test_a_start_lsn_inside_a_transaction_delivers_it_whole(shop):
    with shop.begin() as tx:
        tx.insert(shop.tables["t"], [2])
        inside = tx.insert(shop.tables["t"], [3])
    source = source_of(shop.save())
    for start_lsn in (inside, shop.lsn):
        assert ids(list(events_in(source.read(source.first_position(start_lsn))))) == [[2, 3]]


@pytest.mark.parametrize(("tail", "cause"), [(b"\0\0", "cut"), (b"x" * 40, "packet scheme")])
def test_all_before_a_fault_is_delivered_and_the_fault_is_located(shop, tail, cause):
    offset = len(shop.stream)
    shop.append(tail)
    events = []
    with pytest.raises(DataError, match=rf"stream\.cdc, byte {offset}: .*{cause}"):
        events.extend(events_in(source_of(shop.save()).read(START)))
    assert ids(events) == [[1]]


def test_a_capture_behind_the_position_is_refused(shop):
    assert ids(replay(shop.folder, Position(shop.lsn, shop.lsn))) == []
    with pytest.raises(DataError, match="behind the checkpoint"):
        replay(shop.folder, Position(shop.lsn, shop.lsn + 1))


def test_an_open_transaction_waits_for_the_capture_that_holds_all_of_it(shop, caplog):
    table = shop.tables["t"]
    tx = shop.begin()
    tx.insert(table, [2])
    with caplog.at_level(logging.INFO):
        events = replay(shop.save())
    assert ids(events) == [[1]]
    assert "1 open transaction" in caplog.text
    length = len(shop.stream)
    tx.commit()
    assert ids(replay(shop.save(), events[-1].position)) == [[2]]
    del shop.stream[:length]
    with pytest.raises(DataError, match="beginning is not in the stream"):
        replay(shop.save(), events[-1].position)


@pytest.mark.parametrize(("encoding", "text"), [("", "\x80ñ"), ("cp1252", "€ñ")])
def test_text_follows_the_locale_unless_an_encoding_is_set(tmp_path, encoding, text):
    capture = Capture(tmp_path, locale="en_US.819")
    capture.insert(capture.table("t", {"note": "varchar(9,0)"}), [b"\x80\xf1"])
    assert new_rows(replay(capture.save(), encoding=encoding)) == [{"note": text}]


def test_a_blob_is_absent_from_a_replay_with_a_warning(shop, caplog):
    shop.catalog["tables"][0]["columns"].insert(0, {"name": "photo", "type": "blob"})
    fields = struct.pack(">5I", 1, 0, 80, 2, 0)
    shop.stream[:] = records.record(records.TABSCHEMA, fields, b"photo blob, id integer")
    with shop.begin() as tx:
        tx.raw(records.INSERT, 1, bytes(76) + struct.pack(">i", 5))
    assert new_rows(replay(shop.save())) == [{"id": 5}]
    assert "column photo: a capture folder lacks the values" in caplog.text
    tables = [{"name": "t", "columns": ["!photo"]}]
    assert new_rows(replay(shop.folder, tables=tables)) == [{"id": 5}]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_catalog_saved_on_windows_with_optional_fields_is_read(shop, encoding):
    entry = shop.catalog["tables"][0]
    entry |= {"unique": [["id"]], "comment": "ignored"}
    entry["columns"][0]["nullable"] = False
    shop.catalog_path.write_text(json.dumps(shop.catalog, indent=1), encoding, newline="\r\n")
    (table,) = source_of(shop.folder, database="STORES").tables
    assert (table.primary_key, table.unique) == (("id",), (("id",),))
    assert not table.columns[0].nullable


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda catalog: catalog.update(version=2), "version 2"),
        (lambda catalog: catalog.pop("version"), "with a version"),
        (lambda catalog: catalog.pop("locale"), "locale: Field required"),
        (lambda catalog: catalog["tables"].clear(), "no table"),
        (lambda catalog: catalog["tables"].extend(catalog["tables"]), "same id"),
        (lambda catalog: catalog["tables"][0].update(key=["num"]), "no column 'num'"),
        (lambda catalog: catalog["tables"][0].update(id="x"), r"tables\.0\.id"),
    ],
)
def test_a_wrong_catalog_is_refused_with_its_cause(shop, damage, cause):
    damage(shop.catalog)
    with pytest.raises(DataError, match=rf"catalog\.json.*{cause}"):
        source_of(shop.save())


@pytest.mark.parametrize("content", [b"", b"{,}", b"[]", b'{"a": "\xff"}'])
def test_a_catalog_that_is_no_json_object_is_refused(shop, content):
    shop.catalog_path.write_bytes(content)
    with pytest.raises(DataError, match=r"catalog\.json: "):
        source_of(shop.folder)


@pytest.mark.parametrize("name", ["catalog.json", "stream.cdc"])
def test_a_missing_file_is_named_before_anything_is_read(shop, name):
    (shop.folder / name).unlink()
    with pytest.raises(ConfigError, match=f"{name} cannot be read"):
        source_of(shop.folder)


def test_a_capture_of_another_database_is_refused(shop):
    with pytest.raises(ConfigError, match=r"'books'.*'stores'"):
        source_of(shop.folder, database="books")
