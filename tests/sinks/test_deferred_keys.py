"""PostgreSQL checks a deferrable key with a trigger, which suspending foreign keys silences."""

import pytest

from oni_shared.errors import DataError


@pytest.fixture
def child(direct):
    direct.target.query("CREATE TABLE parent (id INT PRIMARY KEY)")
    direct.target.query(
        "CREATE TABLE child (id INT PRIMARY KEY DEFERRABLE, parent INT REFERENCES parent, code INT)"
    )
    parent = direct.capture.table("parent", {"id": "integer"}, key=["id"])
    direct.capture.insert(parent, [1])
    columns = dict.fromkeys(("id", "parent", "code"), "integer")
    child = direct.capture.table("child", columns, key=["id"])
    direct.capture.insert(child, [7, 1, 5])
    direct.apply()
    return child


@pytest.mark.parametrize("has_parent", [True, False])
def test_reprocessed_inserts_leave_no_copy_under_a_deferrable_key(direct, child, has_parent):
    direct.sink = {"on_conflict": "converge"}
    direct.capture.insert(child, [8, 1 if has_parent else 2, 6])
    direct.apply()
    direct.apply(again_from=1)
    assert direct.target.query("SELECT id FROM child ORDER BY id") == [(7,), (8,)]


@pytest.mark.parametrize("has_parent", [True, False])
def test_a_deferrable_key_of_the_target_alone_refuses_a_reprocessed_row(direct, child, has_parent):
    direct.sink = {"on_conflict": "converge"}
    direct.capture.insert(child, [8, 1 if has_parent else 2, 5])
    direct.apply()
    direct.target.query("DELETE FROM child WHERE id = 8")
    direct.target.query("ALTER TABLE child ADD UNIQUE (code) DEFERRABLE")
    with pytest.raises(DataError, match=r"duplicate key|two rows"):
        direct.apply(again_from=2)
    assert direct.target.query("SELECT id FROM child") == [(7,)]
