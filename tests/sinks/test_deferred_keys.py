"""PostgreSQL checks a deferrable key with a trigger, which suspending foreign keys silences."""


def test_reprocessed_inserts_leave_no_copy_under_a_deferrable_key(direct):
    direct.target.query("CREATE TABLE parent (id INT PRIMARY KEY)")
    direct.target.query(
        "CREATE TABLE child (id INT PRIMARY KEY DEFERRABLE, parent INT REFERENCES parent)"
    )
    parent = direct.capture.table("parent", {"id": "integer"}, key=["id"])
    child = direct.capture.table("child", {"id": "integer", "parent": "integer"}, key=["id"])
    direct.capture.insert(parent, [1])
    direct.capture.insert(child, [7, 1])
    direct.apply()
    direct.apply(again_from=1)
    assert direct.target.query("SELECT id, parent FROM child") == [(7, 1)]
