"""`sink.on_error`, and retrying what it sets aside."""

import pytest

from oni_shared.errors import OniError
from oni_sinks.dead_letters.retry import Retrier
from oni_sinks.dead_letters.store import LetterStore
from oni_sinks.writing.refusals import RefusedChangeError
from tests.support.fixtures import on, on_every_target

TOO_LONG = "日本語 is too long"


@pytest.fixture
def books(direct):
    """The target's column is narrower than the source's."""
    direct.sink["on_error"] = "dead_letter"
    direct.target.query("CREATE TABLE t (id INTEGER NOT NULL PRIMARY KEY, v VARCHAR(5))")
    return direct.capture.table("t", {"id": "integer", "v": "varchar(40,0)"}, ["id"])


def letters(direct):
    with direct.connected() as target:
        rows = LetterStore(target, "group").listed()
    return [(row["seq"], row["change_index"], bool(row["error_text"])) for row in rows]


def retry(direct, seq):
    with direct.connected() as target:
        return Retrier(target, "group").retry("stream", seq)[seq]


def widen(direct):
    direct.target.query("ALTER TABLE t ALTER v TYPE text")


@on_every_target
@pytest.mark.parametrize("policy", ["dead_letter", "skip_statement"])
def test_what_fails_is_set_aside_and_a_retry_delivers_it(direct, policy):
    direct.sink["on_error"] = policy
    direct.target.query("CREATE TABLE t (id INTEGER NOT NULL PRIMARY KEY, n INTEGER)")
    direct.target.query("INSERT INTO t VALUES (3, 0)")
    table = direct.capture.table("t", {"id": "integer", "n": "integer"}, ["id"])
    log = direct.capture.table("trail", {"note": "varchar(9,0)"})
    direct.capture.insert(table, (1, 1))
    with direct.capture.begin() as transaction:
        transaction.insert(table, (2, 2))
        transaction.insert(table, (3, 3))
        transaction.insert(log, ("日本",))
    direct.capture.insert(table, (4, 4))
    direct.apply()
    if policy == "dead_letter":
        direct.assert_rows(table, (1, 1), (3, 0), (4, 4))
        direct.assert_rows(log)
        assert letters(direct) == [(2, 0, False), (2, 1, True), (2, 2, False)]
    else:
        direct.assert_rows(table, (1, 1), (2, 2), (3, 0), (4, 4))
        assert letters(direct) == [(2, 1, True)]
    with pytest.raises(RefusedChangeError, match="change 2 of 3"):
        retry(direct, 2)
    direct.target.query("DELETE FROM t WHERE id = 3")
    retry(direct, 2)
    direct.assert_rows(table, (1, 1), (2, 2), (3, 3), (4, 4))
    direct.assert_rows(log, ("日本",))
    assert letters(direct) == []


@pytest.mark.parametrize("batch", [1, 1000])
def test_a_retry_leaves_a_newer_row_even_one_that_looks_like_the_old(direct, books, batch):
    direct.capture.insert(books, (1, "a"), (2, "a"))
    with direct.capture.begin() as transaction:
        transaction.update(books, (1, "a"), (1, "b"))
        transaction.update(books, (2, "a"), (2, TOO_LONG))
    with direct.capture.begin() as transaction:
        transaction.update(books, (1, "b"), (1, "a"))
    direct.apply(batch)
    widen(direct)
    assert retry(direct, 2) == (1, 1)
    direct.assert_rows(books, (1, "a"), (2, TOO_LONG))


def test_letters_are_still_marked_after_the_policy_is_back_at_stop(direct, books):
    direct.capture.insert(books, (1, TOO_LONG))
    direct.apply()
    direct.sink["on_error"] = "stop"
    with direct.capture.begin() as transaction:
        transaction.truncate(books)
    direct.apply()
    widen(direct)
    assert retry(direct, 1) == (0, 1)
    direct.assert_rows(books)


def test_half_of_a_move_is_left_when_a_newer_row_has_its_new_key(direct, books):
    direct.sink["on_conflict"] = "converge"
    direct.capture.insert(books, (1, "a"))
    for before, after in (((1, "a"), (2, TOO_LONG)), ((2, TOO_LONG), (2, "b"))):
        with direct.capture.begin() as transaction:
            transaction.update(books, before, after)
        direct.apply()
    retry(direct, 2)
    direct.assert_rows(books, (2, "b"))


def test_a_retry_refuses_a_row_that_was_changed_by_hand(direct, books):
    direct.capture.insert(books, (1, "a"))
    with direct.capture.begin() as transaction:
        transaction.update(books, (1, "a"), (1, TOO_LONG))
    direct.apply(1)
    widen(direct)
    direct.target.query("UPDATE t SET v = 'newer'")
    with pytest.raises(RefusedChangeError, match="not the one that this change saw"):
        retry(direct, 2)
    direct.assert_rows(books, (1, "newer"))


def test_reprocessing_neither_repeats_a_letter_nor_keeps_a_delivered_one(direct, books):
    direct.capture.insert(books, (1, "a"))
    with direct.capture.begin() as transaction:
        transaction.update(books, (1, "a"), (1, TOO_LONG))
    direct.apply(1)
    direct.apply(1, again_from=0)
    assert direct.target.query("SELECT seq, superseded FROM oni_dead_letters") == [(2, 0)]
    widen(direct)
    direct.apply(1, again_from=0)
    assert letters(direct) == []
    direct.assert_rows(books, (1, TOO_LONG))


def test_a_value_that_is_refused_before_any_statement_takes_its_transaction_along(direct, books):
    direct.capture.insert(books, (1, "a"), (2, "a\0b"), (3, "c"))
    direct.apply()
    direct.assert_rows(books)
    direct.sink["nul"] = "strip"
    retry(direct, 1)
    direct.assert_rows(books, (1, "a"), (2, "ab"), (3, "c"))


@pytest.mark.parametrize("policy", ["stop", "dead_letter", "skip_statement"])
def test_a_deferred_constraint_names_its_transaction(direct, policy):
    direct.sink["on_error"] = policy
    direct.target.query("CREATE TABLE t (id int PRIMARY KEY, up int REFERENCES t DEFERRABLE)")
    table = direct.capture.table("t", {"id": "integer", "up": "integer"}, ["id"])
    direct.capture.insert(table, (1, 2), (2, 1))
    direct.capture.insert(table, (3, 9), (4, 1))
    if policy == "stop":
        with pytest.raises(RefusedChangeError, match=r"in transaction 2 .* transaction's end"):
            direct.apply()
    else:
        direct.apply()
        direct.assert_rows(table, (1, 2), (2, 1))
        assert letters(direct) == [(2, 0, False), (2, 1, True)]


@on("sqlite")
def test_too_many_letters_stop_the_sink(direct):
    direct.sink |= {"on_error": "skip_statement", "max_dead_letters": 2}
    table = direct.capture.table("t", {"id": "integer"}, ["id"])
    direct.capture.insert(table, *[(1,)] * 4)
    with pytest.raises(OniError, match="max_dead_letters"):
        direct.apply()
