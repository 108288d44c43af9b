"""The target's own constraints and actions count, and are suspended as little as can be."""

from contextlib import closing

import pytest

from oni_shared.errors import OniError
from oni_sinks.dead_letters.retry import Retrier
from oni_sinks.dead_letters.store import LetterStore
from oni_sinks.writing.refusals import RefusedChangeError
from tests.support.fixtures import on, on_every_target, on_real_engines
from tests.support.scripted import source_table

PARENT = source_table("parent", "id integer, n integer", ["id"])
CHILD = source_table("child", "id integer, up integer", ["id"])
NAMED_PARENT = source_table("parent", "id varchar(9), n integer", ["id"])
NAMED_CHILD = source_table("child", "id integer, up varchar(9)", ["id"])
BLIND = "VARCHAR(9) COLLATE utf8mb4_general_ci"
CASCADES = "ON UPDATE CASCADE ON DELETE CASCADE"


def create(scripted, action="", child="child", parent_has="", key="INT"):
    scripted.query(f"CREATE TABLE parent (id {key} NOT NULL PRIMARY KEY, n INT {parent_has})")
    refers = f"FOREIGN KEY (up) REFERENCES parent (id) {action}"
    scripted.query(f"CREATE TABLE {child} (id INT NOT NULL PRIMARY KEY, up {key}, {refers})")


@pytest.fixture
def plain_role(scripted, unique_name):
    """Has the sink log in with no right beyond its own database."""
    query, settings = scripted.query, scripted.target.settings
    if scripted.target.name == "postgres":
        query(f"CREATE ROLE {unique_name} LOGIN PASSWORD 'plain' IN ROLE pg_read_all_data")
        query(f"GRANT pg_write_all_data TO {unique_name}")
        query(f"GRANT CREATE ON SCHEMA public TO {unique_name}")
        removal = [f"DROP OWNED BY {unique_name} CASCADE", f"DROP ROLE {unique_name}"]
    else:
        query(f"CREATE USER {unique_name} IDENTIFIED BY 'plain'")
        query(f"GRANT ALL ON {settings['database']}.* TO {unique_name}")
        removal = [f"DROP USER {unique_name}"]
    settings |= {"user": unique_name, "password": "plain"}
    yield
    for statement in removal:
        query(statement)


@on_real_engines
def test_the_targets_own_children_and_theirs_follow_a_row(scripted):
    create(scripted, CASCADES, child="own")
    scripted.query(f"CREATE TABLE leaf (up INT, FOREIGN KEY (up) REFERENCES own (id) {CASCADES})")
    scripted.insert(PARENT, (1, 0), (5, 0))
    scripted.apply()
    scripted.query("INSERT INTO own VALUES (10, 1), (50, 5)")
    scripted.query("INSERT INTO leaf VALUES (10), (50)")
    scripted.commit((PARENT, (1, 0), (2, 0)), (PARENT, (5, 0), None))
    scripted.apply()
    assert (scripted.rows("own"), scripted.rows("leaf")) == ([(10, 2)], [(10,)])


@on_every_target
@pytest.mark.parametrize("action", ["", "ON DELETE CASCADE"])
@pytest.mark.parametrize("batch", [1, 100])
def test_a_cascade_is_logged_in_either_order(scripted, action, batch):
    scripted.kafka["batch_records"] = scripted.sink["batch_records"] = batch
    create(scripted, action)
    scripted.insert(PARENT, (1, 0), (2, 0), (3, 0))
    scripted.insert(CHILD, (1, 1), (2, 2), (3, 3))
    scripted.apply()
    scripted.commit((PARENT, (1, 0), None), (CHILD, (1, 1), None))
    scripted.commit((CHILD, (2, 2), None), (PARENT, (2, 0), None))
    scripted.apply(1)
    assert (scripted.rows("parent"), scripted.rows("child")) == ([(3, 0)], [(3, 3)])


@on("mysql", "mariadb")
@pytest.mark.parametrize("action", ["", CASCADES])
@pytest.mark.parametrize(
    ("changes", "parents"),
    [
        ([(("e", 2), None), (None, ("E", 3))], [("d", 1), ("E", 3)]),
        ([(("d", 1), ("E", 1)), (("e", 2), ("F", 2))], [("E", 1), ("F", 2)]),
        ([(("e", 2), ("E", 2))], [("d", 1), ("E", 2)]),
    ],
)
def test_an_early_child_whose_parent_has_a_lookalike(scripted, action, changes, parents):
    """The child comes in an earlier batch than 'E', and the target takes 'e' for its parent."""
    scripted.kafka["batch_records"] = scripted.sink["batch_records"] = 1
    create(scripted, action, key=BLIND)
    scripted.insert(NAMED_PARENT, ("d", 1), ("e", 2))
    scripted.apply()
    scripted.commit((NAMED_CHILD, None, (1, "E")), *((NAMED_PARENT, *images) for images in changes))
    scripted.apply(1)
    assert (sorted(scripted.rows("parent")), scripted.rows("child")) == (
        sorted(parents),
        [(1, "E")],
    )


@on("mysql", "mariadb")
@pytest.mark.parametrize("on_conflict", ["stop", "converge"])
def test_a_key_changes_case_under_a_child_that_has_it_so_already(scripted, on_conflict):
    scripted.sink["on_conflict"] = on_conflict
    create(scripted, CASCADES, child="own", key=BLIND)
    scripted.insert(NAMED_PARENT, ("e", 1))
    scripted.apply()
    scripted.query("INSERT INTO own VALUES (1, 'E'), (2, 'e')")
    scripted.commit((NAMED_PARENT, ("e", 1), ("E", 2)))
    scripted.apply()
    assert (scripted.rows("parent"), scripted.rows("own")) == ([("E", 2)], [(1, "E"), (2, "E")])


@on("postgres", "mariadb")
@pytest.mark.parametrize("has_bad_row", [False, True])
def test_skipping_statements_lets_a_cascading_key_change_through(scripted, has_bad_row):
    scripted.sink["on_error"] = "skip_statement"
    create(scripted, CASCADES, parent_has="CHECK (n <> 13)")
    scripted.insert(PARENT, (1, 0))
    scripted.insert(CHILD, (1, 1))
    scripted.apply()
    bad = [(PARENT, None, (9, 13))] * has_bad_row
    scripted.commit((PARENT, (1, 0), (2, 0)), (CHILD, (1, 1), (1, 2)), *bad)
    scripted.apply()
    assert (scripted.rows("parent"), scripted.rows("child")) == ([(2, 0)], [(1, 2)])
    with scripted.connected() as target:
        assert len(LetterStore(target, "group").listed()) == has_bad_row


@on("postgres", "mariadb")
def test_a_retry_does_not_cascade_to_a_newer_child(scripted):
    scripted.sink["on_error"] = "dead_letter"
    create(scripted, CASCADES, parent_has=", CONSTRAINT sound CHECK (n <> 13)")
    scripted.insert(PARENT, (1, 0))
    scripted.commit((PARENT, (1, 0), (2, 13)))
    scripted.commit((PARENT, None, (1, 13)))
    scripted.insert(CHILD, (1, 1))
    scripted.apply()
    scripted.query("ALTER TABLE parent DROP CONSTRAINT sound")
    with scripted.connected() as target:
        due = [(row["stream_id"], row["seq"]) for row in LetterStore(target, "group").listed()]
        target.commit()
        list(Retrier(target, "group").retry_each(due))
    assert (scripted.rows("parent"), scripted.rows("child")) == ([(1, 13), (2, 13)], [(1, 1)])


@on("postgres", "mariadb")
def test_a_missing_child_is_drift_only_if_no_cascade_explains_it(scripted):
    create(scripted, "ON DELETE CASCADE")
    scripted.insert(PARENT, (1, 0), (2, 0))
    scripted.insert(CHILD, (1, 1), (2, 2))
    scripted.commit((PARENT, (1, 0), None))
    scripted.commit((CHILD, (1, 1), None))
    scripted.apply(1)
    scripted.query("DELETE FROM child")
    scripted.commit((CHILD, (2, 2), None))
    with pytest.raises(RefusedChangeError, match=r"\(id = 2\).*no such row"):
        scripted.apply()


@on("postgres", "mariadb")
def test_a_suspended_foreign_key_is_still_checked(scripted):
    create(scripted)
    scripted.insert(PARENT, (1, 0))
    scripted.insert(CHILD, (1, 1), (2, 1))
    scripted.apply()
    scripted.commit((PARENT, (1, 0), (2, 0)), (CHILD, (1, 1), (1, 2)))
    with pytest.raises(RefusedChangeError, match=r"foreign key|without its parent"):
        scripted.apply()
    assert scripted.rows("child") == [(1, 1), (2, 1)]


@pytest.mark.parametrize(
    ("action", "parent_has"), [("", ""), ("", "UNIQUE"), (CASCADES, ", own INT")]
)
def test_a_parent_and_its_child_change_keys_with_no_right_to_suspend(
    scripted, plain_role, action, parent_has
):
    create(scripted, action, parent_has=parent_has)
    scripted.insert(PARENT, (1, 0))
    scripted.insert(CHILD, (1, 1))
    scripted.apply()
    scripted.commit((CHILD, (1, 1), (1, 2)), (PARENT, (1, 0), (2, 0)))
    scripted.apply()
    assert (scripted.rows("parent", "id, n"), scripted.rows("child")) == ([(2, 0)], [(1, 2)])


def test_what_needs_that_right_names_it(scripted, plain_role):
    create(scripted, parent_has=", own INT")
    scripted.insert(PARENT, (1, 0))
    scripted.insert(CHILD, (1, 1))
    scripted.apply()
    scripted.commit((PARENT, (1, 0), (2, 0)), (CHILD, (1, 1), (1, 2)))
    with pytest.raises(RefusedChangeError, match=r"session_replication_role.*DEFERRABLE"):
        scripted.apply()
    scripted.query("ALTER TABLE child ALTER CONSTRAINT child_up_fkey DEFERRABLE")
    scripted.apply()
    scripted.load(PARENT, (2, 0))
    with pytest.raises(OniError, match=r"session_replication_role.*drop them"):
        scripted.apply()
    assert scripted.rows("child") == [(1, 2)]


def test_a_trigger_on_another_table_fires_during_a_load(scripted):
    create(scripted)
    other = source_table("other", "id integer", ["id"])
    scripted.query("CREATE TABLE other (id INT PRIMARY KEY); CREATE TABLE seen (id INT)")
    scripted.query(
        "CREATE FUNCTION see() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN INSERT INTO seen VALUES (new.id); RETURN NULL; END $$; "
        "CREATE TRIGGER see AFTER INSERT ON other FOR EACH ROW EXECUTE FUNCTION see()"
    )
    scripted.load(CHILD, (1, 1))
    scripted.commit((CHILD, None, (2, 9)), (other, None, (4,)), overlaps=True)
    scripted.apply()
    assert (scripted.rows("child"), scripted.rows("seen")) == ([(1, 1), (2, 9)], [(4,)])


@on("mariadb")
def test_reprocessing_leaves_a_child_that_the_sink_cannot_see(scripted, plain_role, unique_name):
    query, hidden = scripted.query, f"{unique_name}_hidden"
    scripted.insert(PARENT, (1, 0))
    scripted.commit((PARENT, (1, 0), None))
    scripted.insert(PARENT, (1, 1))
    scripted.apply()
    query(f"CREATE DATABASE {hidden}")
    try:
        refers = f"FOREIGN KEY (up) REFERENCES {unique_name}.parent (id) {CASCADES}"
        query(f"CREATE TABLE {hidden}.child (up INT, {refers})")
        query(f"INSERT INTO {hidden}.child VALUES (1)")
        for batch in (1, 1000):
            scripted.apply(batch, again_from=0)
            assert scripted.rows(f"{hidden}.child") == [(1,)]
    finally:
        query(f"DROP DATABASE {hidden}")


@on("postgres", "mariadb")
@pytest.mark.parametrize("are_grouped", [False, True])
def test_joined_tables_keep_their_order_when_one_sink_lags(scripted, are_grouped, caplog):
    scripted.kafka |= {"partitions": 3, "table_groups": [["*"]] * are_grouped}
    create(scripted, "ON DELETE CASCADE")
    scripted.insert(PARENT, (1, 0))
    scripted.commit((PARENT, (1, 0), None))
    scripted.insert(PARENT, (1, 1))
    scripted.insert(CHILD, (1, 1))
    scripted.settings["buffering"] = {"target_check_seconds": 1e-6}
    with (
        scripted.serving() as (topic, marks),
        closing(scripted.start_sink()) as one,
        closing(scripted.start_sink()) as other,
    ):
        for topic.visible_marks in (marks[1], marks[-1]):
            for sink in (other, one) * 3:
                sink.drain()
        assert scripted.rows("child") == [(1, 1)]
        assert "One process applies all partitions" in caplog.text
        # A process that stands by looks again whenever it hears from its reader.
        one._reader._last_handed = other._reader._last_handed = 0
        for sink in (other, one) * 3:
            sink.drain()
        working = [sink for sink in (one, other) if sink._applier._claim.partitions]
        assert len(working) == 1 + are_grouped
