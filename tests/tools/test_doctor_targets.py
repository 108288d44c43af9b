"""The doctor fails each target on which the first load would, and its remedy is enough."""

import re

import pytest
from click.testing import CliRunner

from oni_tools.doctor.checks import Findings
from oni_tools.doctor.expected import Expected
from oni_tools.doctor.run import _try_target
from tests.support.fixtures import on, on_every_target
from tests.support.scripted import source_table

T = source_table("t", "id integer, n integer", ["id"])
CHILD = source_table("child", "id integer, up integer")
ROWS = "SELECT, INSERT, UPDATE, DELETE"
OTHERS = "CREATE TABLE t (id INT PRIMARY KEY, n INT{}); GRANT {} ON t TO :user"


def examine(scripted):
    findings = Findings()
    with CliRunner().isolation() as (output, *_):
        _try_target(scripted.config, scripted.target.name, findings, Expected([T, CHILD], True))
        return findings.failed, output.getvalue().decode()


def load(scripted):
    scripted.load(CHILD, (1, 1), (2, 1))
    scripted.load(T, (1, 0))
    scripted.commit((T, (1, 0), (1, 5)), (CHILD, (2, 1), None))
    scripted.apply()
    assert (scripted.rows("t", "id, n"), scripted.rows("child")) == ([(1, 5)], [(1, 1)])


def assert_cured(scripted, harm, words):
    target = scripted.target
    harm = harm.replace(":user", target.settings["user"])
    target.as_administrator(harm.replace(":database", target.settings["database"]))
    failed, output = examine(scripted)
    assert failed, output
    assert re.search(words, output), output
    for statements in re.findall(r"(?im)^FAIL.*run: (.*?)(?:, and drop.*)?$", output):
        target.as_administrator(statements)
    assert not examine(scripted)[0], output
    if target.name == "postgres":
        scripted.query("RESET ROLE")
    load(scripted)


@on_every_target
def test_a_fit_target_passes_and_is_left_as_it_was(scripted):
    for _ in range(2):
        before = scripted.target.table_names()
        assert examine(scripted) == ([], "")
        assert scripted.target.table_names() == before
        if not scripted.script:
            load(scripted)


@on_every_target
def test_an_identity_column_passes(scripted):
    scripted.query(f"CREATE TABLE t (id {scripted.target.identity} PRIMARY KEY, n INTEGER)")
    assert examine(scripted) == ([], "")


@on("postgres-plain", "postgres-pooled", "mysql-plain", "mariadb-plain")
def test_the_documented_rights_pass(scripted):
    assert examine(scripted) == ([], "")
    load(scripted)
    assert examine(scripted) == ([], "")


@on("postgres-plain")
@pytest.mark.parametrize(
    ("harm", "words"),
    [
        ("REVOKE CREATE ON SCHEMA public FROM :user", "GRANT USAGE, CREATE"),
        ("ALTER ROLE :user SET default_transaction_read_only = on", "not a standby"),
        (OTHERS.format("", "SELECT, INSERT"), "GRANT SELECT, INSERT, UPDATE"),
        (OTHERS.format("", ROWS), "GRANT TRUNCATE"),
        (OTHERS.format(", own SERIAL", "ALL"), "GRANT USAGE ON SEQUENCE"),
        (OTHERS.format("", "ALL") + "; ALTER TABLE t ENABLE ROW LEVEL SECURITY", "CREATE POLICY"),
        (
            "CREATE TABLE child (id INT, up INT); GRANT ALL ON child TO :user; "
            "CREATE PUBLICATION onward FOR ALL TABLES",
            "REPLICA IDENTITY FULL",
        ),
        (
            OTHERS.format("", "ALL") + "; CREATE TABLE child (id INT, up INT REFERENCES t); "
            "GRANT ALL ON child TO :user",
            "session_replication_role",
        ),
    ],
)
def test_postgres_gets_a_statement_for_each_lack(scripted, harm, words):
    assert_cured(scripted, harm, words)
    scripted.query(f"DROP OWNED BY {scripted.target.settings['user']} CASCADE")


@on("postgres-plain")
def test_foreign_keys_need_no_superuser(scripted):
    user = scripted.target.settings["user"]
    children = "CREATE TABLE child (id INT, up INT REFERENCES t); GRANT ALL ON child TO :user"
    harm = f"{OTHERS.format('', ROWS + ', TRUNCATE')}; {children}"
    scripted.target.as_administrator(harm.replace(":user", user))
    scripted.target.as_administrator(re.findall("no superuser: (.*)", examine(scripted)[1])[0])
    assert not examine(scripted)[0]
    load(scripted)


@on("informix")
def test_foreign_keys_that_come_after_the_load_are_only_a_warning(scripted):
    load(scripted)
    scripted.query("ALTER TABLE child ADD CONSTRAINT FOREIGN KEY (up) REFERENCES t (id)")
    failed, output = examine(scripted)
    assert (failed, "must suspend its foreign keys" in output) == ([], True)


@on("mysql-plain", "mariadb-plain")
@pytest.mark.parametrize("right", ["CREATE", "INSERT", "DELETE", "DROP"])
def test_mysql_gets_a_grant_for_each_lack(scripted, right):
    assert_cured(scripted, f"REVOKE {right} ON :database.* FROM :user", "GRANT SELECT")
    assert [name for name in scripted.target.table_names() if "doctor" in name] == []


@on("mysql-plain", "mariadb-plain")
def test_hidden_triggers_are_a_warning(scripted):
    settings = scripted.target.settings
    scripted.query(f"REVOKE TRIGGER ON {settings['database']}.* FROM {settings['user']}")
    failed, output = examine(scripted)
    assert (failed, "GRANT TRIGGER" in output) == ([], True)


@on("postgres", "mariadb", "sqlite")
@pytest.mark.parametrize(
    ("statements", "sink", "words"),
    [
        (["CREATE TABLE t (id INT)"], {}, "no column for informix.t.n"),
        (["CREATE TABLE t (id INT, n INT, own INT NOT NULL)"], {}, "own takes no NULL"),
        (["CREATE TABLE t (id INT, n INT)", "INSERT INTO t VALUES (1, 1)"], {}, "replace_existing"),
        ([], {"create_tables": False}, "no table"),
        ([], {"types": {"t.n": "INT INT ("}}, "Cannot create t"),
        ([], {"tables": {"rename": {"child": "t"}}}, "both land in"),
    ],
)
def test_a_table_that_does_not_fit_fails(scripted, statements, sink, words):
    scripted.sink |= sink
    for statement in statements:
        scripted.query(statement)
    failed, output = examine(scripted)
    assert failed
    assert words in output


def test_without_a_source_section_the_topic_names_the_tables(pipeline):
    pipeline.capture.insert(pipeline.capture.table("t", {"id": "integer", "n": "integer"}), (1, 1))
    pipeline.produce().succeeds()
    del pipeline.config["source"]
    pipeline.target.query("CREATE TABLE t (id INT)")
    run = pipeline.start("oni", "doctor")
    assert (run.process.wait(60), "no column for informix.t.n" in run.output) == (1, True)
