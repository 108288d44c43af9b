from oni_sinks.dialects.postgres import Postgres
from tests.support.fixtures import on


@on("postgres", "mysql", "mariadb", "sqlite")
def test_our_targets_conform_and_nothing_is_left(oni, target):
    said = oni("conform", target.name, config={"target": {target.name: target.settings}}).stdout
    assert ("FAIL" in said, target.table_names()) == (False, set())


def test_a_target_that_rounds_or_commits_early_does_not(oni, target, monkeypatch):
    monkeypatch.setitem(Postgres.types, "timestamp", "TIMESTAMP(2)")
    storage = Postgres.storage
    monkeypatch.setattr(
        Postgres, "storage", lambda s, t: storage(s, t.replace("timestamp(2)", "timestamp"))
    )
    monkeypatch.setattr(Postgres, "truncate", "COMMIT; TRUNCATE {}; BEGIN")
    said = oni(
        "conform", "postgres", config={"target": {"postgres": target.settings}}, code=1
    ).stdout
    assert [line.partition(":")[0][6:36] for line in said.splitlines() if "FAIL" in line] == [
        "Each datetime year to fraction",
        "A failure undoes its whole bat",
    ]
