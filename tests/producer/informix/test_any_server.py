"""Capture, loads and a schema change, on stand-ins whose unknown traits are drawn by a seed."""

import os
import random

import pytest

from tests.standin import Standin, Traits
from tests.support import busy_source
from tests.support.altering import Altering
from tests.support.busy_source import CHILD, SELECTION, contents, in_use
from tests.support.fixtures import on
from tests.support.informix import ANSI, BUFFERED, LOGGED, ScratchDatabase
from tests.support.loading import request

SEEDS = range(int(os.environ.get("ONI_TEST_SERVERS", "12")))


def test_the_seeds_draw_every_choice_of_every_trait():
    drawn = [Traits.drawn(random.Random(seed)) for seed in SEEDS]
    for name, field in Traits.__dataclass_fields__.items():
        assert {getattr(each, name) for each in drawn} == set(field.metadata["choices"]), name


@on("sqlite")
@pytest.mark.parametrize("seed", SEEDS)
def test_the_target_ends_equal_and_no_writer_meets_a_lock(tmp_path, target, seed):
    rng = random.Random(seed)
    mode, locale = (ANSI, BUFFERED, LOGGED)[seed % 3], ("en_US.utf8", "en_US.819")[seed % 2]
    with Standin(traits=Traits.drawn(rng)) as server:
        url = server.add_user("app", "secret", cdc=True)
        database = ScratchDatabase(url, "shop", locale, mode)
        database.execute("SET LOCK MODE TO WAIT 10")
        for statement in (
            "CREATE TABLE old (n INT)",
            "INSERT INTO old VALUES (1)",
            "DROP TABLE old",
        ):
            database.execute(statement)
        busy_source.create_tables(database)
        database.execute("CREATE TABLE tick (n INT PRIMARY KEY)")
        run = Altering(tmp_path, target, database)
        run.source |= {"tables": SELECTION, "snapshot": "initial", "snapshot_chunk_rows": 4}
        run.source["check_interval"] = 0.1
        with in_use(database, seed):
            run.start()
            run.until(lambda: len(run.published) > rng.randrange(5, 40))
            run.start()
            run.alter(f'ALTER TABLE {CHILD} ADD "New One" INT DEFAULT 7', table="child")
            request(run.control, "journal")
            goal = len(run.published) + 20
            run.until(lambda: len(run.published) > goal)
        run.settle()
        run.stop()
        run.apply(batch=rng.choice((1, 7, 1000)))
        source, replica = contents(database, target)
        assert replica == source
        assert not server.engine.ever_locked
        database.disconnect()
