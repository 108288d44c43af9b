"""What manuals and other clients tell of real servers, as the stand-in acts it out."""

import time
from contextlib import closing
from threading import Timer

import pytest

from oni_producer.informix.database import SourceDatabase
from oni_producer.pipeline import open_source
from oni_shared.errors import OniError
from tests.support.following import insert, with_table
from tests.support.informix import ANSI, BUFFERED, ScratchDatabase
from tests.support.loading import Loader


@pytest.fixture
def shop(private_informix):
    return with_table(private_informix)


def in_transaction(database, statement):
    connection = database.connect(autocommit=False)
    connection.execute(statement)
    return connection


def for_seconds(seconds):
    end = time.monotonic() + seconds
    return lambda: time.monotonic() >= end


@pytest.mark.parametrize("statement", ["UPDATE STATISTICS FOR TABLE t", "DROP TABLE other"])
def test_changes_flow_while_the_catalog_is_locked(shop, follow, statement):
    shop.execute("CREATE TABLE other (id INTEGER)")
    follower = follow(shop, check_interval=0.05, tables=["t"]).started()
    holder = in_transaction(shop, statement)
    follower.until(for_seconds(1.5))
    insert(shop, 1)
    follower.expects([1])
    holder.rollback()


def test_a_drop_that_is_rolled_back_is_never_seen(shop, follow):
    follower = follow(shop, check_interval=0.05).started()
    holder = in_transaction(shop, "DROP TABLE t")
    follower.until(for_seconds(0.3))
    holder.rollback()
    insert(shop, 1)
    follower.expects([1])


def test_a_start_and_a_new_session_wait_for_the_catalog(shop, follow, caplog):
    Timer(1.3, in_transaction(shop, "UPDATE STATISTICS").commit).start()
    follower = follow(shop)
    holder = in_transaction(shop, "UPDATE STATISTICS")
    follower.until(lambda: "Capture will resume" in caplog.text)
    holder.commit()
    insert(shop, 1)
    follower.expects([1])


def test_a_long_job_on_another_table_does_not_hold_up_a_new_session(shop, follow):
    shop.execute("CREATE TABLE other (id INTEGER)")
    follower = follow(shop, tables=["t"])
    in_transaction(shop, "CREATE INDEX i ON other (id)")
    insert(shop, 1)
    follower.expects([1])


@pytest.mark.parametrize("locale", ["en_US.819", "en_US.utf8"])
def test_an_ansi_database_is_left_with_no_transaction_or_lock(standin, unique_name, locale):
    url = standin.add_user("app", "secret", cdc=True)
    database = ScratchDatabase(url, unique_name, locale, ANSI)
    database.execute('CREATE TABLE "books".t (id INTEGER PRIMARY KEY, notes BLOB)')
    database.execute("CREATE TABLE keyless (a INT, b VARCHAR(5))")
    database.execute('INSERT INTO "books".t (id) VALUES (1)')
    with closing(Loader(database, check_interval=0.05)) as loader:
        loader.finish()
        database.execute('INSERT INTO "books".t (id) VALUES (2)')
        loader.until(lambda: loader.records("insert", "t")).until(for_seconds(0.2))
        database.execute("SET LOCK MODE TO WAIT 2")
        for statement in ('UPDATE "books".t SET id = id + 2', "CREATE TABLE later (id INT)"):
            database.execute(statement)
        loader.until(lambda: not standin.engine.transactions)
    assert [change.after["id"] for change in loader.records("read", "t")] == [1]


@pytest.mark.parametrize("style", ["quoted", "bare", "lower"])
def test_names_that_need_quotes_are_captured(standin, private_informix, follow, style):
    standin.traits.tabschema_names = style
    table = '"Big Boss"."Order.Lines"'
    columns = 'id INT PRIMARY KEY, "Unit Price" MONEY(8,2), "a, b" INT, "say ""x""" VARCHAR(3)'
    private_informix.execute(f"CREATE TABLE {table} ({columns})")
    follower = follow(private_informix)
    private_informix.execute(f"INSERT INTO {table} VALUES (1, 2.5, 3, 'x')")
    assert follower.expects([1]).rows == [
        {"id": 1, "Unit Price": "2.50", "a, b": 3, 'say "x"': "x"}
    ]


@pytest.mark.parametrize("spelling", ['"informix".{}', "udtfixed"])
def test_tabschema_may_spell_a_smart_object_in_any_way(standin, private_informix, follow, spelling):
    standin.traits.smart_object_spelling = spelling
    private_informix.execute("CREATE TABLE t (b BLOB, id INT PRIMARY KEY, c CLOB)")
    follower = follow(private_informix)
    insert(private_informix, 1)
    follower.expects([1])


def test_a_lone_change_in_a_buffered_log_arrives(private_database, follow, caplog):
    shop = with_table(private_database(mode=BUFFERED))
    insert(shop, 1)
    follower = follow(shop, check_interval=0.05).started()
    insert(shop, 2)
    follower.expects([2])
    assert "buffered log" in caplog.text


@pytest.mark.parametrize(("locale", "text"), [("zh_CN.gb", "账簿"), ("fr_FR.8859-15", "œ€")])
def test_a_code_set_is_known_by_its_number(private_database, follow, locale, text):
    database = private_database(locale=locale)
    database.execute("CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(9))")
    follower = follow(database)
    database.execute("INSERT INTO t VALUES (1, ?)", text)
    assert follower.expects([1]).rows == [{"id": 1, "name": text}]


@pytest.mark.parametrize("number", ["scanned", "sent", "zero"])
def test_positions_do_not_rest_on_the_number_in_a_timeout(standin, shop, follow, number):
    standin.traits.timeout_number = number
    insert(shop, 1)
    follower = follow(shop, check_interval=0.05)
    insert(shop, 2)
    follower.expects([2])
    standin.switch_log(4)
    follower.until(lambda: follower.position.restart_lsn >> 32 == standin.position() >> 32)


@pytest.mark.parametrize("has_open_transaction", [False, True])
def test_a_start_passes_the_rows_of_a_partitions_last_table(
    standin, shop, follow, has_open_transaction
):
    standin.traits.reuses_partitions = True
    insert(shop, *range(200))
    shop.execute("DROP TABLE t")
    with_table(shop).execute("CREATE TABLE filler (id INTEGER)")
    for number in range(100 * has_open_transaction):
        shop.execute("INSERT INTO filler VALUES (?)", number)
    held = in_transaction(shop, "INSERT INTO t (id) VALUES (1)")
    if not has_open_transaction:
        held.rollback()
    follower = follow(shop, tables=["t"])
    held.commit()
    insert(shop, 2)
    follower.expects(*[[1]] * has_open_transaction, [2])


def test_a_start_lsn_passes_them_too(standin, shop, follow):
    standin.traits.reuses_partitions = True
    insert(shop, *range(200))
    shop.execute("DROP TABLE t")
    SourceDatabase(with_table(shop).config()).set_full_row_logging(True)
    start = standin.position()
    insert(shop, 1)
    follow(shop, start_lsn=start).expects([1])


@pytest.mark.parametrize("is_exempt", [False, True])
@pytest.mark.parametrize("private_informix", ["en_US.utf8"], indirect=True)
def test_syscdcv1_may_refuse_the_sources_locale(standin, shop, follow, is_exempt):
    standin.traits.syscdcv1_takes_any_locale = is_exempt
    follower = follow(shop)
    insert(shop, 1)
    follower.expects([1])


def test_a_session_that_stalls_is_replaced(standin, shop, follow, caplog):
    follower = follow(shop, check_interval=0.05, read_timeout=0.5).started()
    standin.stall_sessions()
    insert(shop, *range(40))
    follower.until(lambda: "has stalled" in caplog.text)
    assert follower.supervisor.stats.snapshot().is_stalled
    follower.expects(*([number] for number in range(40)))
    follower.until(lambda: not follower.supervisor.stats.snapshot().is_stalled)


def test_a_quiet_server_is_not_written_to_or_taken_for_stalled(standin, shop, follow, caplog):
    standin.traits.timeout_number = "zero"
    follower = follow(shop, check_interval=0.05, read_timeout=0.5).started()
    end = follower.until(for_seconds(0.3)) and standin.position()
    follower.until(for_seconds(1.3))
    assert (standin.position(), "stalled" in caplog.text) == (end, False)


def test_a_beacon_that_cannot_be_written_stops_a_first_start_alone(
    private_database, follow, caplog
):
    shop = with_table(private_database(mode=BUFFERED))
    position = follow(shop, tables=["t"]).stop()
    shop.execute("DROP TABLE oni_beacon")
    shop.execute("CREATE TABLE oni_beacon (flash BIGINT CHECK (flash < 0))")
    with pytest.raises(OniError, match=r"oni_beacon.*CREATE TABLE"):
        follow(shop)
    follower = follow(shop, position, check_interval=0.05)
    follower.until(lambda: "cannot be written" in caplog.text)
    shop.execute("SET LOG")
    insert(shop, 1)
    follower.expects([1])


def test_a_probe_that_was_cut_off_does_not_keep_full_row_logging_on(standin, shop):
    database = SourceDatabase(shop.config())
    database.set_full_row_logging(True)
    with database.probing(database.tables[0]):
        standin.drop_connections()
    database.set_full_row_logging(False)
    assert standin.cdc_sessions() == []


def test_a_server_with_a_lower_limit_on_a_read_is_read(standin, shop, follow):
    standin.traits.most_records = 100
    follower = follow(shop)
    insert(shop, 1)
    follower.expects([1])


def test_a_lone_updaft_stops_capture_and_names_the_apar(standin, private_informix, follow):
    private_informix.execute("CREATE TABLE t (id INT) FRAGMENT BY ROUND ROBIN IN one, two")
    follower = follow(private_informix)
    standin.send_inserts_as_updaft()
    insert(private_informix, 1)
    with pytest.raises(OniError, match=r"informix\.t.*no UPDBEF.*IT07378"):
        follower.runs_to_an_error()


@pytest.mark.parametrize("with_error_record", [True, False])
def test_a_session_that_breaks_is_replaced(standin, shop, follow, caplog, with_error_record):
    follower = follow(shop).started()
    standin.break_sessions(with_error_record)
    insert(shop, 1)
    follower.expects([1])
    assert "IC98843" in caplog.text
    assert standin.cdc_sessions() == [follower.position.notes.session.number]


@pytest.mark.parametrize("role", ["secondary", "sds", "rss"])
def test_no_kind_of_secondary_passes_for_the_primary(standin, shop, role):
    standin.set_role(role)
    with pytest.raises(OniError, match="not the primary"):
        SourceDatabase(shop.config())


def test_full_row_logging_waits_for_a_table_that_it_needs_to_itself(standin, shop, follow):
    standin.traits.logging_needs_exclusive_access = True
    Timer(0.5, in_transaction(shop, "INSERT INTO t (id) VALUES (1)").commit).start()
    follow(shop).started().stop()
    # It is on now, so another start need not wait.
    held = in_transaction(shop, "INSERT INTO t (id) VALUES (2)")
    follower = follow(shop)
    held.commit()
    follower.expects([2])


@pytest.mark.parametrize("shows_argument", [True, False])
def test_a_functional_index_is_no_key(standin, private_informix, shows_argument):
    standin.traits.function_part_is_its_argument = shows_argument
    private_informix.execute("CREATE TABLE t (a INT NOT NULL, b INT NOT NULL, c INT NOT NULL)")
    private_informix.execute("CREATE UNIQUE INDEX i ON t (a, total(b, c))")
    with closing(open_source(private_informix.config())) as source:
        assert [table.key for table in source.tables] == [()]


@pytest.mark.parametrize("inherits", [True, False])
@pytest.mark.parametrize("is_updated_at_once", [True, False])
def test_a_new_interval_loses_no_update(standin, private_informix, inherits, is_updated_at_once):
    standin.traits.new_fragments_are_fully_logged = inherits
    shop = private_informix
    shop.execute(
        "CREATE TABLE t (id INT PRIMARY KEY, n INT) "
        "FRAGMENT BY RANGE (id) INTERVAL (10) PARTITION p0 VALUES < 10 IN rootdbs"
    )
    with closing(Loader(shop, snapshot="never", check_interval=0.3)) as loader:
        first = loader.until(lambda: loader.position.notes.session).position.notes.tables
        shop.execute("INSERT INTO t VALUES (15, 0)")
        if not is_updated_at_once:
            loader.until(lambda: loader.position.notes.tables != first)
        shop.execute("UPDATE t SET n = 1")
        op = "read" if is_updated_at_once and not inherits else "update"
        loader.until(lambda: loader.records(op))
        assert [dict(change.after) for change in loader.records(op)] == [{"id": 15, "n": 1}]
        assert loader.begun() == ["t"] * (op == "read")
