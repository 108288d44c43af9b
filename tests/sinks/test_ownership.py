"""A table has one filler, a load empties only our rows, and each transaction proves its footing."""

import json
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from oni_shared.errors import OniError
from oni_sinks.cli import main
from oni_sinks.dead_letters.retry import Retrier
from tests.support.fixtures import on, on_real_engines, on_two_targets
from tests.support.memory_kafka import MemoryTopic
from tests.support.replaying import Replaying
from tests.support.scripted import logged, source_table

T = source_table("t", "id integer, n integer", ["id"])
BAG = source_table("bag", "n integer")
RELEASED = Path(__file__).with_name("released")


def take_over(scripted, *arguments, has_kafka=True):
    target, path = scripted.target, scripted.capture.folder.with_name("cfg.yml")
    targets = (
        {"kafka": {"brokers": "unused", "topic": scripted.config.kafka.topic}} if has_kafka else {}
    )
    sink = {"group": "group"} | scripted.sink
    path.write_text(
        yaml.safe_dump({"sink": sink, "target": targets | {target.name: target.settings}})
    )
    return CliRunner().invoke(main, [target.name, "take-over", "-c", str(path), *arguments])


@on_real_engines
def test_a_renamed_group_is_refused_until_it_takes_over_and_then_goes_on(scripted):
    scripted.sink["on_error"] = "dead_letter"
    scripted.insert(BAG, (1,))
    scripted.commit((BAG, (9,), None))
    scripted.apply()
    scripted.sink["group"] = "new"
    scripted.insert(BAG, (2,))
    with pytest.raises(OniError, match=r"filled by group group .* take-over --from group"):
        scripted.apply()
    assert take_over(scripted, "--from", "typo").exit_code == 1
    assert "goes on where that stopped" in take_over(scripted, "--from", "group").output
    scripted.apply()
    assert scripted.rows("bag") == [(1,), (2,)]
    assert scripted.rows("oni_dead_letters", "group_id, seq") == [("new", 2)]
    scripted.sink["group"] = "group"
    scripted.insert(BAG, (3,))
    with pytest.raises(OniError, match="filled by group new"):
        scripted.apply()


@on_two_targets
def test_a_second_source_empties_no_table_of_the_first(scripted):
    scripted.insert(T, (1, 1))
    scripted.apply()
    scripted.script, scripted.applied = [], 0
    scripted.kafka |= {"name": "second", "database": "branch"}
    scripted.load(T, (2, 2))
    with pytest.raises(OniError, match=r"topic t of stores, so .* topic second of branch"):
        scripted.apply()
    assert scripted.rows("t") == [(1, 1)]
    assert "load the table again" in take_over(scripted, "--from", "group", "t").output
    scripted.apply()
    assert scripted.rows("t") == [(2, 2)]


@on("sqlite")
def test_a_replay_takes_no_table_of_a_sink_unasked(scripted, tmp_path):
    scripted.insert(BAG, (1,))
    scripted.apply()
    replaying = Replaying(tmp_path, scripted.target)
    replaying.write(10, "INSERT INTO bag (n) VALUES (2)")
    with pytest.raises(OniError, match="group g from archives may not write"):
        replaying.run()
    scripted.sink["group"] = "g"
    assert take_over(scripted, "--from", "group", has_kafka=False).exit_code == 0
    replaying.run()
    assert scripted.rows("bag") == [(1,), (2,)]


@on_real_engines
def test_a_load_empties_others_rows_only_when_told_to(scripted):
    scripted.sink["on_error"] = "dead_letter"
    scripted.query("CREATE TABLE t (id INT PRIMARY KEY, n INT)")
    scripted.query("INSERT INTO t VALUES (9, 9)")
    scripted.insert(T, (1, 1), overlaps=True)
    scripted.apply()
    scripted.load(T, (1, 1))
    with pytest.raises(OniError, match=r"sink\.replace_existing"):
        scripted.apply()
    assert scripted.rows("t") == [(1, 1), (9, 9)]
    scripted.sink["replace_existing"] = True
    scripted.apply()
    scripted.sink["replace_existing"] = False
    scripted.load(T, (2, 2))
    scripted.apply()
    assert scripted.rows("t") == [(2, 2)]


@on_real_engines
@pytest.mark.parametrize("drops_tables", [False, True])
def test_a_restore_under_a_running_sink_is_noticed(scripted, drops_tables, caplog):
    query, tables = scripted.query, ("bag", "oni_tables", "oni_checkpoint")
    for n in range(3):
        scripted.insert(BAG, (n,))
    with scripted.serving() as (topic, marks), closing(scripted.start_sink()) as sink:
        topic.visible_marks = marks[1]
        sink.drain()
        for table in tables:
            query(f"CREATE TABLE saved_{table} AS SELECT * FROM {table}")
        topic.visible_marks = marks[2]
        sink.drain()

        def restore(*_):
            if drops_tables:
                assert "has gone" in sink.health.status.target_outage.reason
                query("ALTER TABLE away RENAME TO oni_checkpoint")
            for table in tables:
                query(f"DELETE FROM {table}")
                query(f"INSERT INTO {table} SELECT * FROM saved_{table}")

        if drops_tables:
            query("ALTER TABLE oni_checkpoint RENAME TO away")
            sink._applier._stopping.wait = restore
        else:
            restore()
        topic.visible_marks = marks[3]
        sink.drain()
        assert not sink.health.status.problems
    assert scripted.rows("bag") == [(0,), (1,), (2,)]
    assert drops_tables or "as after a restore" in caplog.text


@on_two_targets
def test_a_target_that_the_first_release_wrote_carries_on(scripted):
    """Both files are that release's: its sink applied all but the topic's last transaction."""
    script = (RELEASED / f"{scripted.target.name}.sql").read_text()
    getattr(scripted.target.connection, "executescript", scripted.query)(script)
    stored = json.loads((RELEASED / "topic.json").read_text())
    scripted.sink["group"], scripted.kafka["name"] = stored["group"], stored["topic"]

    with MemoryTopic.holding(stored).serving() as topic:
        with closing(scripted.start_sink()) as sink:
            sink.drain()
        assert scripted.rows("bag") == [(1,), (1,), (2,)]
        assert scripted.rows("t") == [(1, 1), (3, 3), (4, 0)]

        scripted.query("DELETE FROM t WHERE id = 4")
        with scripted.connected() as target:
            assert Retrier(target, stored["group"]).retry(stored["stream"], 3) == {3: (2, 0)}
        assert scripted.rows("t") == [(1, 1), (2, 2), (3, 3), (4, 4)]

        topic.reset(0)
        scripted.load(T, (7, 7))
        for transaction in [*scripted.script, logged(1, [(BAG, None, {"n": 3})])]:
            topic.publisher.write([transaction])
        topic.publisher.flush()
        with closing(scripted.start_sink()) as sink:
            sink.drain()
    assert (scripted.rows("t"), scripted.rows("bag")) == ([(7, 7)], [(1,), (1,), (2,), (3,)])
