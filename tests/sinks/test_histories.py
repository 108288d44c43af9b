"""Legal histories in which rows move, meet and part, each at its smallest."""

import pytest

from oni_sinks.writing.refusals import RefusedChangeError
from tests.support.fixtures import on, on_every_target, on_real_engines
from tests.support.scripted import source_table

T = source_table("t", "id integer, n integer", ["id"])
DOCS = source_table("t", "id integer, doc clob", ["id"])
CODED = source_table("t", "id integer, n integer", ["id"], [["n"]])


@on_real_engines
def test_a_row_that_a_load_read_between_its_insert_and_its_delete_is_gone(scripted):
    scripted.load(T, (7, 0))
    scripted.commit((T, None, (7, 0)), overlaps=True)
    scripted.commit((T, (7, 0), None), overlaps=True)
    scripted.apply()
    assert scripted.rows("t") == []


@on_real_engines
@pytest.mark.parametrize("apply", ["batched", "statements"])
def test_large_objects_follow_a_shift_also_when_it_is_reprocessed(scripted, apply):
    scripted.sink["apply"] = apply
    scripted.insert(DOCS, (1, "A"), (2, "B"))
    scripted.apply()
    scripted.commit((DOCS, (1,), (2, "A")), (DOCS, (2,), (3, "B")))
    for batch, again_from in ((1000, None), (1000, 0), (1, 0), (1, 1)):
        scripted.apply(batch, again_from)
        assert scripted.rows("t") == [(2, "A"), (3, "B")]


@on_real_engines
def test_the_same_changes_can_be_one_row_that_moves_twice(scripted):
    scripted.insert(DOCS, (1, "A"))
    scripted.apply()
    scripted.commit((DOCS, (1,), (2,)), (DOCS, (2,), (3, "A")))
    for again_from in (None, 0, 1):
        scripted.apply(1, again_from)
        assert scripted.rows("t") == [(3, "A")]


@on_every_target
@pytest.mark.parametrize("column", [0, 1], ids=["key", "second key"])
def test_a_shift_outlasts_its_batches_and_keeps_the_targets_own_column(scripted, column):
    scripted.kafka["batch_records"] = scripted.sink["batch_records"] = 7
    scripted.query("CREATE TABLE t (id INT NOT NULL PRIMARY KEY, n INT NOT NULL UNIQUE, own INT)")
    scripted.insert(CODED, *((n, n) for n in range(50)))
    scripted.apply()
    scripted.query("UPDATE t SET own = id")
    shifted = [(n + 1 - column, n + column) for n in range(50)]
    scripted.commit(*((CODED, (n, n), row) for n, row in enumerate(shifted)))
    scripted.apply()
    assert set(scripted.rows("t")) == {(*row, n) for n, row in enumerate(shifted)}


@on("postgres", "mariadb")
@pytest.mark.parametrize(
    ("source", "column", "one", "other"),
    [
        ("integer", "INT CHECK (k BETWEEN 1 AND 5)", 1, 2),
        ("bigint", "SMALLINT", "1", "2"),
        ("char(1)", "CHAR(1)", "a", "b"),
        ("decimal(3,2)", "DECIMAL(3,2)", "1.00", "1.10"),
        ("float", "DOUBLE PRECISION", 1.0, 2.0),
        ("date", "DATE", "2024-02-29", "2024-03-01"),
        ("datetime hour to second", "TIME", "23:59:59", "00:00:00"),
    ],
)
def test_rows_swap_keys_of_any_type(scripted, source, column, one, other):
    table = source_table("t", f"k {source}, n integer", ["k"])
    scripted.query(f"CREATE TABLE t (k {column}, n INT, own INT, PRIMARY KEY (k))")
    scripted.insert(table, (one, 1), (other, 2))
    scripted.apply()
    scripted.query("UPDATE t SET own = n")
    keys = [key for (key,) in scripted.query("SELECT k FROM t ORDER BY n")]
    scripted.commit((table, (one, 1), (other, 1)), (table, (other, 2), (one, 2)))
    scripted.apply()
    assert scripted.query("SELECT k, own FROM t ORDER BY n") == [(keys[1], 1), (keys[0], 2)]


@pytest.mark.parametrize("own", ["", ", own INT"])
def test_a_swap_with_no_spare_value_takes_a_copy_or_stops_with_the_remedy(scripted, own):
    scripted.query(f"CREATE TABLE t (id INT PRIMARY KEY CHECK (id IN (1, 2)), n INT{own})")
    scripted.insert(T, (1, 1), (2, 2))
    scripted.apply()
    scripted.commit((T, (1, 1), (2, 1)), (T, (2, 2), (1, 2)))
    if own:
        with pytest.raises(RefusedChangeError, match=r"\(id = 1\) to \(id = 2\).*one more value"):
            scripted.apply()
        scripted.query("ALTER TABLE t DROP CONSTRAINT t_id_check")
    scripted.apply()
    assert scripted.rows("t", "id, n") == [(1, 2), (2, 1)]


@on_real_engines
def test_a_load_displaces_no_row_by_a_key_that_only_the_target_has(scripted):
    scripted.query("CREATE TABLE t (id INT PRIMARY KEY, c INT)")
    scripted.load(source_table("t", "id integer, c integer", ["id", "c"]), (1, 1), (1, 2), (1, 3))
    with pytest.raises(RefusedChangeError, match=r"\(id = 1, c = 2\).*Only the target has"):
        scripted.apply()
    assert scripted.rows("t") == []


@on_real_engines
def test_a_chunk_that_shows_one_unique_value_twice_converges(scripted):
    scripted.query("CREATE TABLE t (id INT PRIMARY KEY, n INT UNIQUE)")
    scripted.load(CODED, (1, 5), (2, 5))
    scripted.commit((CODED, (1, 5), (1, 6)), (CODED, (2, 6), (2, 5)), overlaps=True)
    scripted.apply()
    assert scripted.rows("t") == [(1, 6), (2, 5)]


@on("mariadb")
def test_equal_rows_without_a_key_go_in_one_statement(scripted):
    table = source_table("t", "n integer")
    scripted.insert(table, *[(1,)] * 1001)
    scripted.apply()
    scripted.commit(*[(table, (1,), None)] * 1000)
    with scripted.serving():
        sink = scripted.start_sink()
        sink.drain()
        [(_, deletes)] = sink.target.query("SHOW SESSION STATUS LIKE 'Com_delete'")
        sink.close()
    assert (scripted.rows("t"), int(deletes)) == ([(1,)], 1)
