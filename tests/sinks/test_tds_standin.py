"""The real FreeTDS and pyodbc, against a stand-in that fails as SQL Server is documented to."""

from contextlib import closing

import pytest

from oni_shared.errors import LoginError
from oni_sinks.dead_letters.retry import Retrier
from oni_sinks.dead_letters.store import LetterStore
from oni_sinks.writing.refusals import RefusedChangeError
from tests.sinks import test_conformance
from tests.support.fixtures import on
from tests.support.scripted import source_table

pytestmark = on("tds")
T = source_table("t", "id integer, n integer", ["id"])


@pytest.mark.parametrize("name", [n for n in vars(test_conformance) if n.startswith("test_")])
def test_conformance_with_bound_values(direct, name):
    getattr(test_conformance, name)(direct)


def test_large_objects_arrive_whole(scripted):
    table = source_table("docs", "id integer, story text, picture byte", ["id"])
    story = "é😀\0'" * 9000
    scripted.insert(table, (1, story, "AP8A" * 9000), (2, "", ""), (3, None, None))
    scripted.apply()
    assert scripted.rows("docs") == [(1, story, b"\0\xff\0" * 9000), (2, "", b""), (3, None, None)]


@pytest.fixture
def guarded(scripted):
    scripted.query("CREATE TABLE t (id INTEGER NOT NULL PRIMARY KEY, n INTEGER)")
    scripted.target.throw("t", "new.n = 13")
    scripted.insert(T, (1, 0))
    scripted.insert(T, (2, 0), (3, 13), (4, 0))
    scripted.insert(T, (5, 0))
    return scripted


def test_a_throw_is_named_with_its_row(guarded):
    with pytest.raises(RefusedChangeError, match=r"id ?= ?3.*The books are closed.*50001"):
        guarded.apply()
    assert guarded.rows("t") == []


@pytest.mark.parametrize("on_error", ["dead_letter", "skip_statement"])
def test_a_throw_sets_its_transaction_aside(guarded, on_error):
    guarded.sink["on_error"] = on_error
    guarded.apply()
    assert guarded.rows("t") == [(1, 0), (5, 0)]
    with guarded.connected() as target:
        letters = LetterStore(target, "group").listed()
        target.commit()
        due, retrier = [(letters[0]["stream_id"], letters[0]["seq"])], Retrier(target, "group")
        [(_, refusal)] = retrier.retry_each(due)
        assert ("books are closed" in str(refusal), guarded.rows("t", "id")) == (True, [(1,), (5,)])
        guarded.query("DROP TRIGGER throws")
        list(retrier.retry_each(due))
    assert guarded.rows("t", "id") == [(n,) for n in range(1, 6)]


def test_a_duplicate_ends_only_its_statement(scripted):
    scripted.sink["on_error"] = "skip_statement"
    scripted.insert(T, (1, 0))
    scripted.insert(T, (2, 0), (1, 9), (3, 0))
    scripted.apply()
    assert scripted.rows("t") == [(1, 0), (2, 0), (3, 0)]


def test_a_deadlocks_victim_does_its_work_again(scripted):
    scripted.query("CREATE TABLE t (id INTEGER NOT NULL PRIMARY KEY, n INTEGER)")
    scripted.target.throw("t", "new.id = 2", number=1205)
    scripted.insert(T, (1, 0), (2, 0))
    with scripted.serving(), closing(scripted.start_sink()) as sink:
        while not sink.health.status.failing:
            sink.step()
        assert scripted.rows("t") == []
        scripted.query("DROP TRIGGER throws")
        sink.drain()
    assert scripted.rows("t") == [(1, 0), (2, 0)]


def test_a_changed_password_is_tried_once(scripted):
    scripted.insert(T, (1, 0))
    with scripted.serving(), closing(scripted.start_sink()) as sink:
        sink.drain()
        scripted.target.server.password = "another"
        with pytest.raises(LoginError, match="18456"):
            sink._applier._resume()
    assert scripted.target.server.failed_logins == 1
