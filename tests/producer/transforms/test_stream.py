import hmac
from hashlib import sha256
from types import SimpleNamespace

import pytest
import yaml
from click.testing import CliRunner

from oni_producer.model.events import Completeness, Transaction
from oni_producer.model.position import Position
from oni_producer.pipeline import StagedSource
from oni_shared.changes import Change
from oni_shared.config import Config
from oni_shared.record import Op
from oni_shared.schema import Column, Table
from oni_shared.types import parse_type
from oni_tools.cli import main
from tests.support.capture import SourceTable
from tests.support.fixtures import on
from tests.support.records import events_in

RULES = """
- name: staff
  transform:
    - {column: mail, op: hash, rename: token}
    - {column: pay,  op: redact, value: "0", when: "state = 'left'"}
    - {column: card, op: mask, match: "^[0-9]{12}([0-9]{4})$", pattern: "'****${1}'"}
"""
COLUMNS = {"mail": "varchar(20,0)", "state": "char(4)", "pay": "integer", "card": "char(16)"}


@on("postgres", "mariadb")
@pytest.mark.parametrize("mode", ["batched", "statements"])
@pytest.mark.parametrize("key", [["mail"], []])
def test_a_target_follows_the_transformed_rows(direct, mode, key):
    direct.source["tables"], direct.sink["apply"] = yaml.safe_load(RULES), mode
    staff = direct.capture.table("staff", COLUMNS, key=key)
    ada = ("ada@secret", "here", 70, "9999888877771234")
    # Without a key, these two become equal, and only one must go.
    bob = ("bob@secret", "left", 81, "secret")
    twin = ("cy@secret" if key else "bob@secret", "left", 82, "secret too")
    direct.capture.insert(staff, ada, bob, twin)
    with direct.capture.begin() as tx:
        tx.update(staff, ada, ("eve@secret", "left", *ada[2:]))
        tx.delete(staff, twin)
    direct.apply(batch=1)

    seen = SourceTable(
        1, "staff", dict(zip(["token", "state", "pay", "card"], COLUMNS.values(), strict=True))
    )
    direct.assert_rows(
        seen,
        (sha256(b"eve@secret").hexdigest(), "left", 0, "****1234"),
        (sha256(b"bob@secret").hexdigest(), "left", 0, None),
    )
    records = repr(direct.transactions())
    assert "secret" not in records
    assert "99998888" not in records


def test_loads_and_incomplete_transactions_are_transformed_and_keep_the_rest():
    table = Table("o", "t", (Column("v", parse_type("integer")),))
    changes = [
        Change(Op.LOAD_BEGIN, table, 0, None, None, {"group": "g"}),
        Change(Op.READ, table, 0, None, {"v": 7}, {"n": 1}),
    ]
    transaction = Transaction.made_of(changes, Position(1, 1), Position(1, 2), "g")
    transaction.status = Completeness.NO_COMMIT
    inner = SimpleNamespace(
        database="d",
        identity="i",
        encoding="utf-8",
        tables=[table],
        read=lambda _: (t for t in [[transaction]]),
    )
    rule = {"column": "v", "op": "redact", "rename": "w"}
    config = Config(source={"tables": [{"name": "t", "transform": [rule]}]})
    source = StagedSource(inner, config, None)

    [event] = events_in(source.read(Position(1, 1)))
    assert (event.status, event.load, event.is_logged) == (Completeness.NO_COMMIT, "g", False)
    assert list(event.changes) == [
        Change(Op.LOAD_BEGIN, source.tables[0], 0, None, None, {"group": "g"}),
        Change(Op.READ, source.tables[0], 0, None, {"w": None}, {"n": 1}),
    ]


def test_ddl_prints_the_transformed_tables(informix, tmp_path):
    informix.execute("CREATE TABLE a (id SERIAL PRIMARY KEY, pay INTEGER NOT NULL)")
    informix.execute("CREATE INDEX a_pay ON a (pay)")
    for child in "bc":
        informix.execute(f"CREATE TABLE {child} (id INTEGER REFERENCES a (id))")
    hashed = {"column": "id", "op": "hash", "rename": "token"}
    redacted = {"column": "pay", "op": "redact", "rename": "gone"}
    tables = [{"name": "a", "transform": [hashed, redacted]}, {"name": "b", "transform": [hashed]}]
    path = tmp_path / "cfg.yml"
    path.write_text(yaml.safe_dump({"source": informix.settings | {"tables": [*tables, "c"]}}))

    def ddl(*options):
        result = CliRunner().invoke(main, ["ddl", "--to", "postgres", "-c", str(path), *options])
        assert result.exit_code == 0, result.output
        return result.stdout.replace('"', "").lower()

    assert "token varchar(64) not null" in ddl()
    later = ddl("--post-load")
    assert "on a (gone)" in later
    assert later.count("foreign key (") == 1
    assert "foreign key (token) references a (token)" in later
    assert "identity" not in later


@on("sqlite")
def test_no_topic_archive_or_log_shows_a_hidden_value(pipeline):
    pipeline.source["tables"] = tables = yaml.safe_load(RULES)
    tables[0]["transform"][0]["key"] = "secret-key"
    out, modes = pipeline.folder / "out", ["file", "json", "csv"]
    pipeline.config["target"] |= {mode: {"directory": str(out / mode)} for mode in modes}
    pipeline.config["target"]["mode"] = ["kafka", *modes]
    pipeline.config["logging"] |= {"state_file": str(out / "state"), "debug_sql": True}
    pipeline.config["logging"] |= {"verbose": True, "debug_cdc": True, "debug_detail": True}
    staff = pipeline.capture.table("staff", COLUMNS, key=["mail"])
    ada = ("ada@secret", "here", 70, "secret")
    pipeline.capture.insert(staff, ada)
    with pipeline.capture.begin() as tx:
        tx.update(staff, ada, ("eve@secret", *ada[1:]))
    pipeline.capture.begin().insert(staff, ada)
    log = pipeline.produce().succeeds().log

    files = {path.name: path.read_text() for path in out.rglob("*") if path.is_file()}
    assert sum("_NO_COMMIT" in name for name in files) == len(modes)
    token = hmac.digest(b"secret-key", b"ada@secret", "sha256").hex()
    for written in (repr(files), repr(pipeline.topic.changes())):
        assert token in written
        assert "secret" not in written + log
