"""A replay applies each archived transaction once, whole and in commit order."""

import shutil
import tracemalloc
from contextlib import closing

import pytest

from oni_shared.errors import OniError
from oni_shared.sql.ddl import Schema
from oni_sinks.replay.archive import Encodings
from oni_sinks.replay.folder import ReplayFolder
from oni_sinks.replay.replayer import Replayer
from tests.support.archives import MODES, write_archives
from tests.support.fixtures import on
from tests.support.replaying import FORMATS, Replaying
from tests.support.workload import Workload

on_both = on("postgres", "mariadb")
every_format = pytest.mark.parametrize("form", FORMATS)
KEYED = "CREATE TABLE t (id INTEGER PRIMARY KEY, v VARCHAR(20));"
KEYLESS = "CREATE TABLE t (id INTEGER, v VARCHAR(20));"


@pytest.fixture
def replaying(tmp_path, target):
    replaying = Replaying(tmp_path, target)
    replaying.ddl = KEYLESS
    return replaying


def insert(number, text="a"):
    return f"INSERT INTO t (id, v) VALUES ({number}, '{text}')"


def count_statements(path):
    with closing(ReplayFolder(path, Encodings())) as folder:
        folder.scan()
        return sum(1 for _ in folder.statements(next(folder.transactions())))


@on_both
def test_each_format_replays_to_the_rows_that_came_through_kafka(pipeline, replaying):
    target = pipeline.target
    workload = Workload(pipeline.capture, 5, tables=12, holds=target.holds)
    workload.run(700)
    pipeline.replicate()
    through_kafka = {table: target.rows(table) for table in workload.tables}
    assert through_kafka == workload.expected()
    assert sum(rows.total() for rows in through_kafka.values()) > 30
    replaying.ddl = None
    for mode in MODES:
        for name in target.table_names():
            target.query(f"DROP TABLE {name}")
        replaying.folder = write_archives(pipeline.capture, pipeline.folder / mode, [mode])
        replaying.run(crlf="keep")
        assert {table: target.rows(table) for table in workload.tables} == through_kafka, mode


@on_both
@pytest.mark.parametrize("apply", ["batched", "statements"])
def test_the_targets_tables_give_the_types_when_nothing_else_does(direct, replaying, apply):
    workload = Workload(direct.capture, 7, tables=15, holds=direct.target.holds)
    workload.run(700)
    direct.apply()
    for name in direct.target.table_names():
        direct.target.query(f"DELETE FROM {name}")
    write_archives(direct.capture, replaying.folder, ["file"])
    shutil.rmtree(replaying.folder / ".oni")
    replaying.ddl, replaying.sink["apply"] = None, apply
    replaying.run(encoding="utf-8")
    direct.assert_replicated(workload)


@on_both
def test_a_killed_command_resumes_without_a_kafka_section(pipeline):
    table = pipeline.capture.table("t", {"id": "integer"})
    pipeline.capture.insert(table, (1,), (1,))
    folder = write_archives(pipeline.capture, pipeline.folder / "archives")
    pipeline.config["target"].pop("kafka")
    command = ("oni-sink", pipeline.target.name, "replay", folder)
    pipeline.start(*command, failpoint="replay.before_commit").is_killed()
    pipeline.assert_rows(table)
    assert "Applied 2 change(s)" in pipeline.start(*command).succeeds().output
    pipeline.assert_rows(table, (1,), (1,))


def test_commit_order_outranks_names_and_a_second_run_applies_only_what_is_new(replaying):
    replaying.write(0x100, "UPDATE t SET id = 1, v = 'b' WHERE id = 1 AND v = 'a'", form="csv")
    for form in FORMATS:
        replaying.write(0xFF, insert(1), insert(1), form=form)
    assert "3 change(s) in 2 transaction(s)" in replaying.run()
    replaying.write(0x101, insert(2))
    assert "1 transaction(s). 2 were applied before" in replaying.run()
    assert sorted(replaying.rows()) == [(1, "a"), (1, "b"), (2, "a")]


def test_the_files_of_several_workers_are_one_transaction(replaying):
    replaying.write(9, (1, insert(1)), (3, "DELETE FROM t WHERE id = 2 AND v = 'a'"))
    replaying.write(9, (1, insert(1)), (2, insert(2)), worker=1)
    assert "3 change(s) in 1 transaction(s)" in replaying.run()
    assert replaying.rows() == [(1, "a")]


def test_a_workers_file_that_comes_after_the_others_is_late_too(replaying):
    replaying.write(9, (1, insert(1)), worker=1)
    replaying.run()
    replaying.write(9, (1, insert(1)), (2, insert(2)))
    with pytest.raises(OniError, match="--apply-late"):
        replaying.run()
    replaying.run(takes_late=True)
    assert replaying.rows("id") == [(1,), (2,)]


def test_a_late_file_is_reported_and_applied_only_on_request(replaying, caplog):
    replaying.write(10, insert(1))
    replaying.write(30, insert(3))
    replaying.run()
    late = replaying.write(20, insert(2))
    replaying.write(40, insert(4))
    with pytest.raises(OniError, match="--apply-late"):
        replaying.run()
    assert late.name in caplog.text
    assert replaying.rows("id") == [(1,), (3,)]
    replaying.run(takes_late=True)
    replaying.run()
    assert replaying.rows("id") == [(1,), (2,), (3,), (4,)]


@on_both
def test_of_two_replays_at_once_one_stops(replaying):
    replaying.write(10, insert(1))
    with (
        closing(replaying.sink_target()) as target,
        closing(ReplayFolder(replaying.folder, Encodings())) as folder,
    ):
        folder.scan()
        target.connect()
        slow = Replayer(target, "g", folder, Schema())
        replaying.run()
        with pytest.raises(OniError, match="Another replay"):
            slow.run()
    assert replaying.rows() == [(1, "a")]


def test_incomplete_files_are_left_out_with_a_notice(replaying, caplog):
    suffixes = ("_NO_BEGIN", "_NO_COMMIT", "_FRAGMENT")
    left = [replaying.write(9, insert(2), suffix=suffix) for suffix in suffixes]
    replaying.write(10, insert(1))
    assert "3 incomplete" in replaying.run()
    assert all(path.name in caplog.text for path in left)
    assert replaying.rows() == [(1, "a")]


@pytest.mark.parametrize(
    ("statement", "why"),
    [
        ("DROP TABLE t", "expected INSERT"),
        ("DELETE FROM t WHERE id = 1 OR id = 2", "found 'OR'"),
        ("DELETE FROM t WHERE v = 'a'", "does not give id"),
        ("DELETE FROM t WHERE id = 7", "no such row"),
        (insert(1), "duplicate key"),
        (insert(3, "x" * 20 + " "), "would be cut"),
        ("INSERT INTO t (id, v) VALUES (3, X'41' /* truncated */)", "truncated"),
        ("INSERT INTO u (id) VALUES (3)", "--schema"),
    ],
)
def test_a_bad_statement_stops_it_after_the_transaction_before(replaying, statement, why):
    replaying.ddl, replaying.sink["batch_records"] = KEYED, 1
    replaying.write(10, insert(1))
    bad = replaying.write(20, insert(2), insert(4), statement)
    with pytest.raises(OniError, match=f"{bad.name}, line 15: .*{why}"):
        replaying.run()
    assert replaying.rows() == [(1, "a")]


def test_keys_that_shift_over_rows_told_apart_only_by_a_large_object_lose_no_row(replaying):
    replaying.ddl = "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT);"
    replaying.write(10, insert(1, "a"), insert(2, "b"))
    replaying.run()
    shift = "UPDATE t SET id = {}, v = '{}' WHERE id = {}".format
    replaying.write(20, shift(2, "a", 1), shift(3, "b", 2))
    replaying.run()
    assert replaying.rows() == [(2, "a"), (3, "b")]


@on_both
@pytest.mark.parametrize("lsn", [0, 10])
def test_alter_table_is_applied_in_its_place_and_remembered_on_resuming(replaying, lsn):
    replaying.write(10, insert(1))
    replaying.write(lsn, "ALTER TABLE t ADD (n DECIMAL(5,2)), MODIFY (v VARCHAR(30))", txid=-1)
    replaying.write(lsn, "RENAME COLUMN t.v TO w", txid=-1)
    replaying.write(lsn, "ALTER TABLE t DROP (id)", txid=-1)
    replaying.run()
    replaying.write(20, f"INSERT INTO t (w, n) VALUES ('{'b' * 30}', 1.5)")
    replaying.run()
    assert replaying.rows() == [("a", None), ("b" * 30, 1.5)]


@on("mariadb")
@pytest.mark.parametrize(
    ("statement", "why"),
    [
        ("ALTER TABLE t DROP (v)", "rename"),
        ("ALTER TABLE t MODIFY (v VARCHAR(2))", "merely widen"),
        ("ALTER TABLE t ADD (d DATE DEFAULT TODAY)", "filled d"),
        ("DROP TABLE t", "expected ALTER TABLE"),
    ],
)
def test_an_alteration_that_could_lose_values_stops_it_before_any_ddl(replaying, statement, why):
    replaying.write(10, insert(1))
    replaying.write(0, "ALTER TABLE t ADD (w INTEGER)", statement, txid=-1)
    with pytest.raises(OniError, match=rf"tx_-1\.sql, line \d+: .*{why}"):
        replaying.run()
    assert replaying.rows() == [(1, "a")]


@on("sqlite")
class TestFilesAsPeopleKeepThem:
    @every_format
    @pytest.mark.parametrize("codec", ["utf-8", "cp1252", "shift_jis"])
    def test_text_beyond_ascii_needs_its_encoding(self, replaying, form, codec):
        text = "表ポ" if codec == "shift_jis" else "é€"
        replaying.write(10, insert(1, text), form=form, codec=codec)
        with pytest.raises(OniError, match="--encoding"):
            replaying.run()
        replaying.run(encoding=codec)
        assert replaying.rows() == [(1, text)]

    @every_format
    @pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16"])
    def test_a_byte_order_mark_and_crlf_change_nothing(self, replaying, form, codec):
        path = replaying.write(10, insert(1, "é;--''{"), insert(2), form=form)
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode(codec))
        replaying.run(encoding="utf-8")
        assert replaying.rows() == [(1, "é;--'{"), (2, "a")]

    @pytest.mark.parametrize("form", ["sql", "csv"])
    @pytest.mark.parametrize(("crlf", "text"), [("lf", "a\nb"), ("keep", "a\r\nb")])
    def test_crlf_inside_a_value_is_not_guessed_at(self, replaying, form, crlf, text):
        path = replaying.write(10, insert(1, "a\nb"), form=form)
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
        with pytest.raises(OniError, match="--crlf"):
            replaying.run()
        replaying.run(crlf=crlf)
        assert replaying.rows() == [(1, text)]

    @pytest.mark.parametrize("delimiter", [";", "\t", "|"])
    @pytest.mark.parametrize("header", [True, False])
    def test_a_csv_shows_its_own_delimiter_and_header(self, direct, replaying, delimiter, header):
        table = direct.capture.table("t", {"id": "integer", "v": "varchar(20,0)"})
        direct.capture.insert(table, (1, ';|\t"é\n'))
        settings = {"delimiter": delimiter, "include_header": header}
        write_archives(direct.capture, replaying.folder, ["csv"], csv=settings)
        replaying.run()
        direct.assert_rows(table, (1, ';|\t"é\n'))

    @every_format
    def test_a_file_cut_anywhere_is_refused(self, replaying, form):
        path = replaying.write(10, "DELETE FROM t WHERE id = 12", form=form)
        whole = path.read_bytes().rstrip()
        for length in range(len(whole)):
            path.write_bytes(whole[:length])
            with pytest.raises(OniError, match=rf"{path.name}, line \d"):
                count_statements(replaying.folder)

    @every_format
    def test_a_huge_file_is_not_held_in_memory(self, replaying, form):
        path = replaying.write(10, *(insert(n, "x" * 4000) for n in range(2000)), form=form)
        tracemalloc.start()
        count = count_statements(replaying.folder)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert count == 2000
        assert peak < path.stat().st_size / 10
