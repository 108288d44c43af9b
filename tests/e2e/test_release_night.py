"""A whole release night, in random order and with kills. The source is the stand-in."""

import json
import os
import random
from contextlib import suppress
from itertools import count

import pytest

from oni_shared.informix.errors import InformixError
from tests.support.fixtures import on
from tests.support.pipeline import wait_until
from tests.support.threads import repeating

NIGHTS = int(os.environ.get("ONI_TEST_NIGHTS", "1"))
KEYED = "(id INT PRIMARY KEY, n INT)"
PARTS = (
    "FRAGMENT BY EXPRESSION PARTITION low (id < 3) IN rootdbs, PARTITION mid (id < 6) IN rootdbs, "
    "PARTITION high (id < 100000) IN rootdbs"
)
TABLES = {
    **dict.fromkeys(("steady", "earlier", "gone", "nightly", "bulk", "unlogged"), KEYED),
    "journal": "(id INT, n INT)",
    "rekeyed": "(id INT PRIMARY KEY CONSTRAINT old_key, n INT NOT NULL)",
    "stricter": "(id INT PRIMARY KEY, n INT, m INT DEFAULT 1)",
    "reshaped": "(id INT PRIMARY KEY, n INT, old INT)",
    "texts": "(id INT PRIMARY KEY, n INT, s CHAR(4))",
    **dict.fromkeys(("detached", "attached"), f"(id INT, n INT) {PARTS}"),
}
# No such table just now, or DDL has it.
GONE_OR_BUSY = {-206, -242, -244, -211, -710}


class Night:
    def __init__(self, pipeline, shop, rng):
        self.pipeline, self.shop, self.rng = pipeline, shop, rng
        self.runs = {"producer": pipeline.start("oni-producer"), "sink": pipeline.follow()}
        self.ids, self.writer = count(10), shop.connect()
        self.busy = {*TABLES, "fresh", "later"} - {"steady", "journal"}
        self.paused = {"detached", "attached"}

    def write(self):
        n = next(self.ids)
        for table in ("steady", "journal"):
            self.writer.execute(f"INSERT INTO {table} (id, n) VALUES ({n}, {n})")
        table = self.rng.choice(sorted(self.busy - self.paused))
        try:
            self.writer.execute(f"INSERT INTO {table} (id, n) VALUES ({n}, {n})")
            self.writer.execute(f"UPDATE {table} SET n = n + 1 WHERE id = 7")
        except InformixError as error:
            if error.code not in GONE_OR_BUSY:
                raise

    def sql(self, *statements):
        for statement in statements:
            self.shop.execute(statement)
            self.maybe_kill(0.08)

    def maybe_kill(self, chance):
        if self.rng.random() < chance:
            self.kill(self.rng.choice(sorted(self.runs)))

    def kill(self, name):
        self.runs[name].process.kill()
        self.runs[name].is_killed()
        assert "[ERROR]" not in self.runs[name].log, self.runs[name].log
        self.start(name)

    def start(self, name):
        start = self.pipeline.start
        self.runs[name] = self.pipeline.follow() if name == "sink" else start("oni-producer")

    def table(self, *arguments):
        run = self.pipeline.start("oni", "table", *arguments)
        self.maybe_kill(0.2)
        self.wait_until(lambda: run.process.poll() is not None, arguments)
        return run.succeeds().output

    def wait_until(self, condition, what):
        def has_ended():
            return [run.log for run in self.runs.values() if run.process.poll() is not None]

        wait_until(lambda: has_ended() or condition(), what)
        assert not has_ended()

    def states(self):
        listed = self.pipeline.start("oni", "table", "list", "--json").succeeds()
        tables = json.loads(listed.output)["tables"]
        return {
            t["table"].partition(".")[2]: {t["state"], *(g["state"] for g in t["groups"])}
            for t in tables
            if t["groups"]
        }

    def shows(self, name, state):
        self.wait_until(lambda: self.states().get(name) == {state}, f"{name} to be {state}")

    def others_flow(self):
        wanted = next(self.ids)

        def has_arrived():
            with suppress(Exception):
                return self.pipeline.target.query(f"SELECT 1 FROM steady WHERE id > {wanted}")

        self.wait_until(has_arrived, "the other tables")

    def released(self, name, *statements, acquire=None):
        self.table("release", name)
        self.sql(*statements)
        self.others_flow()
        self.table("acquire", acquire or name)


def create(night):
    night.sql(f"CREATE TABLE fresh {KEYED}", "INSERT INTO fresh VALUES (7, 7)")


def rename(night):
    night.released("earlier", "RENAME TABLE earlier TO later", acquire="later")


def rekey(night):
    night.released(
        "rekeyed",
        "ALTER TABLE rekeyed DROP CONSTRAINT old_key",
        "ALTER TABLE rekeyed ADD CONSTRAINT PRIMARY KEY (id, n)",
    )
    night.sql("INSERT INTO rekeyed VALUES (1, -1)")


def require(night):
    night.sql("UPDATE stricter SET m = NULL WHERE id = 1", "UPDATE stricter SET m = 1")
    night.released("stricter", "ALTER TABLE stricter MODIFY (m INT DEFAULT 1 NOT NULL)")


def drop(night):
    night.sql("DROP TABLE gone")


def create_again(night):
    night.sql(
        "DROP TABLE nightly", f"CREATE TABLE nightly {KEYED}", "INSERT INTO nightly VALUES (1, 0)"
    )


def create_otherwise(night):
    night.sql(
        "DROP TABLE reshaped",
        "CREATE TABLE reshaped (id INT, n INT, s VARCHAR(5), PRIMARY KEY (n, id))",
        "INSERT INTO reshaped VALUES (1, 1, 'new')",
    )


def detach(night):
    night.sql("ALTER FRAGMENT ON TABLE detached DETACH PARTITION low history")


def attach(night):
    night.sql("CREATE TABLE extra (id INT, n INT)", "INSERT INTO extra VALUES (100001, 1)")
    night.sql("ALTER FRAGMENT ON TABLE attached ATTACH extra AS (id < 200000)")


def raw_and_back(night):
    night.sql("ALTER TABLE bulk TYPE (RAW)", "DELETE FROM bulk WHERE id = 2")
    night.shows("bulk", "suspended")
    night.others_flow()
    night.sql("ALTER TABLE bulk TYPE (STANDARD)")


def stop_logging(night):
    """The server allows it only while no session captures the table."""
    producer = night.runs["producer"]
    night.wait_until(lambda: "Capturing" in producer.log, "the session")
    producer.stop()
    call = "EXECUTE FUNCTION syscdcv1:informix.cdc_set_fullrowlogging(?, 0)"
    night.shop.query(call, f"{night.shop.name}:informix.unlogged")
    night.shop.execute("UPDATE unlogged SET n = -n")
    night.start("producer")


def bad_value(night):
    """Its last byte is half a character of UTF-8."""
    night.sql("UPDATE texts SET s = 'abc\xc3' WHERE id = 3")
    night.shows("texts", "suspended")
    night.others_flow()
    night.sql("UPDATE texts SET s = 'abc' WHERE id = 3")


EVENTS = (
    *(create, rename, rekey, require, drop, create_again, create_otherwise),
    *(detach, attach, raw_and_back, stop_logging, bad_value),
)


@on("postgres", "mariadb")
@pytest.mark.timeout(400)
@pytest.mark.parametrize("seed", range(NIGHTS))
def test_only_release_and_acquire_are_needed(pipeline, private_informix, seed):
    shop = private_informix
    shop.execute("SET LOCK MODE TO WAIT 20")
    for name, definition in TABLES.items():
        shop.execute(f"CREATE TABLE {name} {definition}")
        for n in range(1, 9):
            shop.execute(f"INSERT INTO {name} (id, n) VALUES ({n}, {n})")
    settings = {"snapshot": "initial", "check_interval": 0.3, "encoding": "utf-8"}
    pipeline.config["source"] = shop.settings | settings
    pipeline.kafka["mark_interval_ms"] = 200
    rng = random.Random(f"{pipeline.target.name} {seed}")
    night = Night(pipeline, shop, rng)
    night.runs["sink"].wait_until(lambda: night.runs["sink"].log.count("Loaded") > 10, "the load")
    events = rng.sample(EVENTS, len(EVENTS))
    with repeating((night.write, 0.05)):
        for number, event in enumerate(events):
            event(night)
            if number in (3, 8):
                night.kill("producer" if number == 3 else "sink")
            night.others_flow()

    names = {*TABLES, "fresh", "later", "history"} - {"earlier", "gone"}
    wanted = {name: {"streaming"} for name in names} | {"gone": {"dropped"}}
    night.wait_until(lambda: wanted.items() <= night.states().items(), "every table")
    pipeline.start("oni", "verify", pipeline.target.name).succeeds()
    for run in night.runs.values():
        run.stop()
    pipeline.catch_up().succeeds()
    target = pipeline.target
    for name in names:
        query = f"SELECT * FROM {name} ORDER BY 1, 2"
        assert [row[:2] for row in target.query(query)] == [row[:2] for row in shop.query(query)]
    assert len(target.query("SELECT * FROM gone")) >= 8
    assert "earlier" not in target.table_names()
    for refused in ("stricter VALUES (-1, 1, NULL)", "rekeyed VALUES (1, -1)"):
        with pytest.raises(Exception, match=r"(?i)null|duplicate"):
            target.query(f"INSERT INTO {refused}")
