"""What a target would change, drop or lose without a word is refused, by key and column."""

import logging
from contextlib import closing
from unittest.mock import Mock

import pytest

from oni_shared.errors import OniError
from oni_sinks.dead_letters.retry import Outcome, Retrier
from oni_sinks.dead_letters.store import LetterStore
from oni_sinks.drivers.base import Fault, TargetError
from oni_sinks.writing.refusals import RefusedChangeError
from tests.support.fixtures import on, on_real_engines
from tests.support.scripted import source_table

T = source_table("t", "id integer, v lvarchar", ["id"])
BAG = source_table("t", "id integer, v lvarchar")


def retry_all(scripted):
    with scripted.connected() as target:
        due = dict.fromkeys((row["stream_id"], row["seq"]) for row in letters(scripted))
        return dict(Retrier(target, "group").retry_each(due))


def letters(scripted):
    with scripted.connected() as target:
        return LetterStore(target, "group").listed()


def assert_kept_or_refused(scripted, source, column, sound, unsound):
    table = source_table("t", f"id integer, v {source}", ["id"])
    scripted.sink["on_error"] = "skip_statement"
    scripted.query(f"CREATE TABLE t (id INT PRIMARY KEY, v {column})")
    scripted.insert(table, *enumerate([*sound, *unsound]))
    scripted.apply()
    assert len(scripted.rows("t")) == len(sound)
    reasons = [letter["error_text"].partition(" is ")[0] for letter in letters(scripted)]
    assert reasons == [f"row (id = {len(sound) + n}): column v" for n in range(len(unsound))]


@pytest.mark.parametrize(
    ("zone", "source", "sound", "unsound"),
    [
        (
            *("Europe/Berlin", "datetime year to minute"),
            *(["2024-03-31 01:59", "2024-03-31 03:00", "2024-10-27 02:30"], ["2024-03-31 02:30"]),
        ),
        ("America/Sao_Paulo", "date", ["2018-11-03", "0001-01-01"], ["2018-11-04"]),
        ("UTC+3", "datetime year to minute", ["2024-03-31 02:30"], []),
    ],
)
def test_a_time_that_the_zone_skips(scripted, unique_name, zone, source, sound, unsound):
    scripted.query(f"ALTER DATABASE {unique_name} SET timezone = '{zone}'")
    assert_kept_or_refused(scripted, source, "timestamptz", sound, unsound)


@on("mysql", "mariadb")
@pytest.mark.parametrize(
    ("source", "column", "sound", "unsound"),
    [
        ("smallint", "YEAR", [0, 1901, 2024], [24, 99, 2156]),
        ("varchar(9)", "ENUM('a', 'it''s', 'B')", ["a", "it's", "B"], ["A", "a ", "2", ""]),
        ("smallint", "ENUM('7', '1')", [1, 7], [2]),
        ("varchar(9)", "SET('a', 'b')", ["", "a", "a,b"], ["b,a", "a,a", "A"]),
    ],
)
def test_a_value_that_mysql_would_take_for_another(scripted, source, column, sound, unsound):
    assert_kept_or_refused(scripted, source, column, sound, unsound)


@pytest.mark.parametrize(
    "definition",
    [
        "CREATE UNLOGGED TABLE t (id INT, v TEXT)",
        "CREATE TABLE t (id INT, v TEXT) PARTITION BY LIST (id); "
        "CREATE UNLOGGED TABLE rest PARTITION OF t DEFAULT",
    ],
)
def test_an_unlogged_table(scripted, definition):
    scripted.query(definition)
    scripted.insert(T, (1, "a"))
    with pytest.raises(OniError, match=r"public\.t is UNLOGGED.*SET LOGGED"):
        scripted.apply()


def test_an_insert_that_a_trigger_drops(scripted):
    scripted.query(
        "CREATE TABLE t (id INT, v TEXT); CREATE FUNCTION sift() RETURNS trigger LANGUAGE plpgsql "
        "AS $$ BEGIN RETURN CASE WHEN new.id <> 2 THEN new END; END $$; "
        "CREATE TRIGGER sift BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION sift()"
    )
    scripted.load(T, (1, "a"), (2, "b"))
    with pytest.raises(RefusedChangeError, match=r"\(id = 2\).*inserted 0 of 1"):
        scripted.apply()


@on_real_engines
def test_the_delete_of_a_key_that_was_set_aside_spares_the_one_that_folds_to_it(scripted):
    table = source_table("t", "k varchar(9)", ["k"])
    blind = {"sqlite": "TEXT COLLATE NOCASE", "postgres": "citext"}
    if scripted.target.name == "postgres":
        scripted.query("CREATE EXTENSION citext")
    column = blind.get(scripted.target.name, "VARCHAR(9) COLLATE utf8mb4_general_ci")
    scripted.query(f"CREATE TABLE t (k {column} PRIMARY KEY)")
    scripted.sink["on_error"] = "dead_letter"
    scripted.insert(table, ("a",))
    scripted.insert(table, ("A",))
    scripted.commit((table, ("A",), None))
    scripted.apply(1)
    assert retry_all(scripted) == {2: (0, 1)}
    assert scripted.rows("t") == [("a",)]


@pytest.mark.parametrize("table", [T, BAG], ids=["with a key", "without"])
@pytest.mark.parametrize("first", [None, (1, "sound")], ids=["inserted", "updated"])
def test_the_correction_of_a_nul_is_applied(scripted, table, first):
    scripted.sink["on_error"] = "dead_letter"
    if first:
        scripted.insert(table, first)
    scripted.commit((table, first, (1, "a\0")))
    scripted.commit((table, (1, "a\0"), (1, "a")))
    scripted.apply(1)
    assert scripted.rows("t") == [(1, "a")]
    assert all(outcome == (0, 1) for outcome in retry_all(scripted).values())
    assert (scripted.rows("t"), letters(scripted)) == ([(1, "a")], [])


def test_a_retry_does_not_owe_itself_a_row_without_a_key(scripted):
    blocker = source_table("blocker", "id integer", ["id"])
    scripted.sink["on_error"] = "dead_letter"
    scripted.query("CREATE TABLE blocker (id INT PRIMARY KEY)")
    scripted.query("INSERT INTO blocker VALUES (1), (2)")
    old, new = (1, "old"), (1, "new")
    scripted.commit((blocker, None, (1,)), (BAG, None, old), (BAG, None, old))
    moves = [(BAG, old, new)] * 2
    scripted.commit((blocker, None, (2,)), (BAG, old, None), (BAG, None, old), *moves)
    scripted.apply()
    scripted.query("DELETE FROM blocker WHERE id = 2")
    assert retry_all(scripted)[2] == (5, 0)
    scripted.query("DELETE FROM blocker WHERE id = 1")
    retry_all(scripted)
    assert (scripted.rows("t"), letters(scripted)) == ([new, new], [])


@pytest.mark.parametrize("table", [T, BAG], ids=["with a key", "without"])
def test_a_truncate_is_not_retried_past_newer_rows(scripted, table):
    scripted.sink["on_error"] = "dead_letter"
    scripted.query("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)")
    scripted.insert(table, (1, "old"))
    scripted.apply()
    scripted.query("CREATE TABLE own (up INT REFERENCES t); INSERT INTO own VALUES (1)")
    scripted.commit((table, None, None))
    scripted.insert(table, (2, "new"))
    scripted.apply()
    scripted.query("DROP TABLE own")
    assert "newer rows" in retry_all(scripted)[2].reason
    scripted.load(table, (2, "new"))
    scripted.apply()
    assert retry_all(scripted) == {2: (0, 1)}
    assert scripted.rows("t") == [(2, "new")]


@on("mariadb")
def test_a_letter_too_large_for_a_statement_is_kept_in_pieces(scripted):
    table = source_table("t", "id integer, doc clob", ["id"])
    [(packet,)] = scripted.query("SELECT @@max_allowed_packet")
    scripted.sink["on_error"] = "dead_letter"
    scripted.insert(table, (1, "x" * packet))
    scripted.insert(table, (2, "y"))
    scripted.apply()
    assert scripted.rows("t") == [(2, "y")]
    assert "max_allowed_packet" in retry_all(scripted)[1].reason
    with scripted.connected() as target:
        assert "x" * packet in LetterStore(target, "group").read()[0]["record_json"]


@on("sqlite")
def test_each_retry_costs_the_same_however_many_letters_wait(scripted, monkeypatch):
    scripted.sink["on_error"] = "dead_letter"
    scripted.query("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)")
    scripted.query("CREATE TRIGGER no BEFORE INSERT ON t BEGIN SELECT RAISE(ABORT, 'no'); END")
    for n in range(60):
        scripted.insert(T, (n, "a"))
    scripted.apply()
    scripted.query("DROP TRIGGER no")
    read, listed = [], LetterStore.listed
    monkeypatch.setattr(
        LetterStore, "listed", lambda *a, **k: read.extend(found := listed(*a, **k)) or found
    )
    assert set(retry_all(scripted).values()) == {Outcome(1, 0)}
    assert len(read) <= 3 * 60


def test_thousands_of_new_tables_in_one_batch_do_not_fill_the_lock_table(scripted):
    """With their TOAST tables and indexes, they would take more locks than the server has."""
    scripted.commit(
        *(
            (source_table(f"t{n}", "id integer, doc clob", ["id"]), None, (1, "a"))
            for n in range(2600)
        )
    )
    scripted.apply()
    assert scripted.rows("t2599") == [(1, "a")]


@on("sqlite")
def test_health_means_progress(scripted, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    scripted.insert(T, (1, "a"))
    with scripted.serving(), closing(scripted.start_sink()) as sink:
        insert_rows, seen = sink.target.insert_rows, []

        def failing(*arguments):
            seen.append(not sink.health.status.problems)
            if len(seen) < 5:
                raise TargetError(Fault.OFFLINE, "the disk is full")
            return insert_rows(*arguments)

        monkeypatch.setattr(sink.target, "insert_rows", failing)
        sink.drain()
        assert (seen, not sink.health.status.problems) == ([True, True, False, False, False], True)
        assert caplog.text.count("Healthy again") == 2

        sink.health.watch_statements(lambda: 31, 30, Mock(wait=Mock(side_effect=[False, True])))
        assert "waits for a lock" in sink.health.status.problems[0]
