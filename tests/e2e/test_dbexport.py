"""Exports through both commands and real Kafka. The server is the stand-in, not Informix."""

from contextlib import closing
from datetime import date
from decimal import Decimal

import pytest

from oni_producer.informix.log import LogicalLog, start_of
from oni_producer.pipeline import open_source
from oni_shared.errors import ConfigError
from tests.support.exports import write_export
from tests.support.fixtures import on

KEYED = "id int not null, s varchar(20), primary key (id)"


def use(pipeline, folder, **settings):
    pipeline.source.clear()
    pipeline.source.update(dbexport=str(folder), **settings)


def reads(pipeline):
    return sum(record["op"] == "read" for record in pipeline.topic.records())


@on("postgres", "mysql", "mariadb")
def test_a_real_export_lands_whole(pipeline, shared_data):
    use(pipeline, shared_data / "informix/powdemo.exp", dbdate="DMY4.", dbmoney=",")
    pipeline.replicate()

    query = pipeline.target.query
    names = [name for name in pipeline.target.table_names() if not name.startswith("oni_")]
    assert len(names) == 9
    assert sum(query(f"SELECT COUNT(*) FROM {name}")[0][0] for name in names) == 47
    assert query("SELECT dat, amount FROM acctran ORDER BY atrnr") == [
        (date(1994, 12, 10), Decimal("1000.00")),
        (date(1994, 12, 20), Decimal("-872.00")),
        (date(1994, 12, 5), Decimal("4000.00")),
        (date(1994, 12, 10), Decimal("-1000.00")),
    ]
    assert query("SELECT address2, address3 FROM bank") == [("and elsewhere", None)]


def test_a_load_survives_kills_and_happens_once(pipeline, tmp_path):
    keyed, keyless = [(n, f"a|\n{n}") for n in range(600)], [(n % 7,) for n in range(600)]
    folder = write_export(tmp_path, t=(KEYED, keyed), u=("n int", keyless), v=("n int", []))
    renamed = {"name": "t", "transform": [{"column": "s", "op": "rename", "rename": "note"}]}
    use(pipeline, folder, snapshot_chunk_rows=100, tables=[renamed, "u"])
    pipeline.kafka["batch_records"] = 110
    pipeline.produce("producer.before_commit:3").is_killed()
    assert 0 < reads(pipeline) < 600
    pipeline.produce("producer.after_commit:6").is_killed()
    assert 600 < reads(pipeline) < 1200

    original = (folder / "t.unl").read_bytes()
    (folder / "t.unl").write_bytes(original.replace(b"a", b"b", 1))
    pipeline.produce().fails("t.unl", "has changed")
    (folder / "t.unl").write_bytes(original)
    pipeline.produce().succeeds()
    assert "Published 0 changes" in pipeline.produce().succeeds().log
    pipeline.source["tables"].append("v")
    pipeline.replicate()

    assert reads(pipeline) == 1200
    assert pipeline.target.query("SELECT id, note FROM t ORDER BY id") == keyed
    assert pipeline.target.query("SELECT n FROM u ORDER BY n") == sorted(keyless)
    assert pipeline.target.query("SELECT n FROM v") == []


def test_a_changed_clob_file_stops_a_load_that_resumes(pipeline, tmp_path):
    folder = write_export(tmp_path, t=("id int, c clob", [(1, "0,1,clob3f.1a")]))
    (folder / "clob3f.1a").write_text("a")
    pipeline.config["source"] = {"dbexport": str(folder)}
    pipeline.start("oni-producer").succeeds()
    (folder / "clob3f.1a").write_text("b")
    pipeline.start("oni-producer").fails("BLOB or CLOB file", "has changed")


def test_a_wrong_setting_is_found_before_any_row_is_published(pipeline, tmp_path):
    folder = write_export(tmp_path, t=("d date", [("01/02/2020",), ("01/13/2020",)]))
    use(pipeline, folder, dbdate="DMY4/", snapshot_chunk_rows=1)
    pipeline.start("oni-producer", "-t", "auto").fails("t.unl, line 2, column d", "source.dbdate")
    pipeline.produce().fails("t.unl, line 2, column d", "source.dbdate")
    assert reads(pipeline) == 0
    pipeline.source["dbdate"] = "MDY4/"
    pipeline.replicate()
    days = pipeline.target.query("SELECT d FROM t ORDER BY d")
    assert days == [(date(2020, 1, 2),), (date(2020, 1, 13),)]


@pytest.mark.parametrize("loads_alone_first", [False, True])
def test_the_server_goes_on_from_the_export(
    pipeline, tmp_path, standin, private_informix, loads_alone_first
):
    shop = private_informix
    shop.execute(f"CREATE TABLE t ({KEYED})")
    shop.execute("CREATE TABLE u (n int)")
    shop.execute("INSERT INTO t VALUES (1, 'old')")
    shop.execute("INSERT INTO u VALUES (7)")
    server = pipeline.source
    server.clear()
    server.update(shop.settings)
    pipeline.start("oni-producer", "--full-row-logging", "on").succeeds()
    folder = write_export(tmp_path, shop.name, t=(KEYED, [(1, "old")]), u=("n int", [(7,)]))
    standin.switch_log()
    start_lsn = start_of(LogicalLog.read(shop.connection).current)
    shop.execute("UPDATE t SET s = 'new'")
    shop.execute("INSERT INTO u VALUES (7)")
    if loads_alone_first:
        use(pipeline, folder)
        pipeline.replicate()
        pipeline.config["source"] = shop.settings | {"start_lsn": start_lsn}
        pipeline.produce().fails("Keep source.dbexport", code=2)
    pipeline.config["source"] = shop.settings | {"start_lsn": start_lsn, "dbexport": str(folder)}
    pipeline.start("oni-producer", "-t", "auto").succeeds()

    def stream_until(count):
        def logged():
            return [r for r in pipeline.topic.records() if r["op"] in ("insert", "update")]

        run = pipeline.produce()
        run.wait_until(lambda: len(logged()) >= count, f"{count} changes")
        run.stop()

    stream_until(2)
    folder.rename(tmp_path / "gone")
    shop.execute("INSERT INTO t VALUES (2, 'later')")
    stream_until(3)
    pipeline.catch_up().succeeds()

    assert reads(pipeline) == 2
    assert pipeline.target.query("SELECT id, s FROM t ORDER BY id") == [(1, "new"), (2, "later")]
    assert pipeline.target.query("SELECT n FROM u") == [(7,), (7,)]


def test_a_server_needs_a_position_and_the_same_columns(tmp_path, private_informix):
    shop = private_informix
    shop.execute(f"CREATE TABLE t ({KEYED})")
    folder = write_export(tmp_path, shop.name, t=(KEYED.replace("20", "10"), []))
    with pytest.raises(ConfigError, match=r"source\.start_lsn is not"):
        open_source(shop.config(dbexport=folder))
    with (
        closing(open_source(shop.config(dbexport=folder, start_lsn=1))) as source,
        pytest.raises(ConfigError, match=r"s is varchar\(10,0\) in the export"),
    ):
        source.first_position(1)
