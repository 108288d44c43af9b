"""Both commands, from the strictest stand-ins. An ANSI database cannot have a buffered log."""

import pytest

from tests.support import busy_source
from tests.support.busy_source import CHILD, SELECTION, contents, in_use
from tests.support.informix import ANSI, BUFFERED, ScratchDatabase


@pytest.mark.parametrize(("mode", "timeout_number"), [(ANSI, "sent"), (BUFFERED, "zero")])
def test_the_pipeline_ends_equal_to_the_source(pipeline, standin, tmp_path, mode, timeout_number):
    traits = standin.traits
    traits.timeout_number, traits.late_seconds, traits.most_records = timeout_number, 0.03, 100
    traits.logging_needs_exclusive_access = traits.uses_last_committed = True
    database = ScratchDatabase(
        standin.add_user("app", "secret", cdc=True), "shop", "en_US.utf8", mode
    )
    database.execute("SET LOCK MODE TO WAIT 10")
    busy_source.create_tables(database)
    (control := tmp_path / "control").mkdir()
    settings = {"tables": SELECTION, "snapshot": "initial", "snapshot_chunk_rows": 4}
    settings |= {"check_interval": 0.3, "control_dir": str(control)}
    pipeline.config["source"] = database.settings | settings
    pipeline.kafka["mark_interval_ms"] = 200

    def ask(name):
        (control / name).touch()
        producer.wait_until(lambda: not (control / name).exists(), name)

    with in_use(database, seed=1):
        producer = pipeline.start("oni-producer")
        producer.wait_until(lambda: "Loaded Shop.Parent" in producer.log, "the first table")
        producer.process.kill()
        producer, sink = pipeline.start("oni-producer"), pipeline.follow()
        ask("release_child")
        database.execute(f'ALTER TABLE {CHILD} ADD "New One" INT DEFAULT 7')
        ask("acquire_child")
    # Its load comes after any that the watch asks for, and after the last change.
    ask("snapshot_parent")
    pipeline.start("oni", "verify", "postgres").succeeds()
    producer.stop()
    sink.stop()
    pipeline.catch_up().succeeds()
    source, replica = contents(database, pipeline.target)
    assert replica == source
    assert not standin.engine.transactions
    assert not standin.engine.ever_locked
    database.disconnect()


def test_a_start_waits_for_as_long_as_the_catalog_is_locked(pipeline, private_informix):
    private_informix.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    pipeline.config["source"] = private_informix.settings | {"read_timeout": 0.5}
    holder = private_informix.connect(autocommit=False)
    holder.execute("UPDATE STATISTICS")
    producer = pipeline.start("oni-producer")
    producer.wait_until(lambda: "when the catalog can be read" in producer.log, "the warning")
    holder.commit()
    producer.wait_until(lambda: "Capturing 1 table(s)" in producer.log, "the start")
    producer.stop()
