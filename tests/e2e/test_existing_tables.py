"""A table that the target has already is used as it is, and never made to lose a value."""

from tests.support.fixtures import on_two_targets
from tests.support.topics import partition_of


@on_two_targets
def test_defaults_foreign_keys_and_uncaptured_columns_are_respected(pipeline):
    capture, query = pipeline.capture, pipeline.target.query
    query("CREATE TABLE parent (id integer PRIMARY KEY, v varchar(10) DEFAULT 'x')")
    query("CREATE TABLE child (id integer PRIMARY KEY, parent integer REFERENCES parent (id))")
    query("CREATE TABLE docs (id integer PRIMARY KEY, n integer, body text)")
    query("INSERT INTO docs VALUES (1, 1, 'abc')")
    child = capture.table("child", {"id": "integer", "parent": "integer"}, key=["id"])
    parent = capture.table("parent", {"id": "integer", "v": "varchar(10,0)"}, key=["id"])
    docs = capture.table("docs", {"id": "integer", "n": "integer", "body": "text"}, key=["id"])
    pipeline.source["tables"] = [{"name": "*", "skip_unsupported_columns": True}]
    assert partition_of(child, 3) != partition_of(parent, 3)
    with capture.begin() as tx:
        tx.insert(child, (0, None))
        for number in (1, 2):
            tx.insert(parent, (number, None))
            tx.insert(child, (number, number))
        tx.delete(child, (2, 2))
        tx.delete(parent, (2, None))
        tx.update(docs, (1, 1), (1, 2))

    pipeline.replicate()

    pipeline.assert_rows(parent, (1, None))
    pipeline.assert_rows(child, (0, None), (1, 1))
    assert query("SELECT * FROM docs") == [(1, 2, "abc")]


def test_a_value_that_a_column_would_change_stops_the_sink_until_it_is_widened(pipeline):
    cases = {  # The source's type, a narrow column, a wide one, and a value.
        "price": ("decimal(8,3)", "numeric(8,2)", "numeric(8,3)", "1.005"),
        "label": ("varchar(9,0)", "varchar(3)", "text", "abc  "),
        "seen": ("datetime hour to fraction(3)", "time(0)", "time", "10:20:30.125"),
        "quantity": ("integer", "smallint", "integer", 40_000),
    }
    capture, query = pipeline.capture, pipeline.target.query
    pipeline.kafka["batch_records"] = pipeline.sink["batch_records"] = 2
    query(f"CREATE TABLE narrow ({', '.join(f'{name} {c[1]}' for name, c in cases.items())})")
    narrow = capture.table("narrow", {name: case[0] for name, case in cases.items()})
    journal = capture.table("journal", {"entry": "varchar(9,0)"})
    rows, positions = [], []
    for column in cases:
        rows.append([case[3] if name == column else None for name, case in cases.items()])
        tx = capture.begin()
        tx.insert(journal, [column])
        positions.append((tx.insert(narrow, rows[-1]), tx.commit()))
    pipeline.produce().succeeds()

    for column, (lsn, commit_lsn) in zip(cases, positions, strict=True):
        pipeline.catch_up().fails("narrow", column, f"{lsn:x}")
        assert (column,) not in pipeline.target.rows(journal)
        pipeline.assert_not_past(commit_lsn)
        query(f"ALTER TABLE narrow ALTER {column} TYPE {cases[column][2]}")
    pipeline.catch_up().succeeds()

    pipeline.assert_rows(narrow, *rows)
    pipeline.assert_rows(journal, *([column] for column in cases))


def test_an_interval_beyond_postgres_stops_the_sink(pipeline):
    table = pipeline.capture.table("ages", {"span": "interval year(9) to month"})
    commit_lsn = pipeline.capture.insert(table, ["1-00"], ["999999999-11"])
    pipeline.produce().succeeds()

    pipeline.catch_up().fails("ages", "span")

    pipeline.assert_rows(table)
    pipeline.assert_not_past(commit_lsn)


@on_two_targets
def test_drift_or_a_constraint_stops_the_sink_until_the_target_is_put_right(pipeline):
    capture, query = pipeline.capture, pipeline.target.query
    query("CREATE TABLE stock (id integer PRIMARY KEY, shelf integer UNIQUE)")
    query("INSERT INTO stock VALUES (2, 0), (9, 30)")
    stock = capture.table("stock", {"id": "integer", "shelf": "integer"}, key=["id"])
    tx = capture.begin()
    tx.insert(stock, (1, 10))
    repairs = {
        tx.insert(stock, (2, 20)): "DELETE FROM stock WHERE id = 2",
        tx.insert(stock, (3, 30)): "DELETE FROM stock WHERE id = 9",
        tx.delete(stock, (4, 40)): "INSERT INTO stock VALUES (4, 40)",
    }
    commit_lsn = tx.commit()
    pipeline.produce().succeeds()

    while repairs:
        before = pipeline.target.rows(stock)
        message = pipeline.catch_up().fails("stock", "row (id = ")
        [lsn] = [lsn for lsn in repairs if f"{lsn:x}" in message]
        assert pipeline.target.rows(stock) == before
        pipeline.assert_not_past(commit_lsn)
        query(repairs.pop(lsn))
    pipeline.catch_up().succeeds()

    pipeline.assert_rows(stock, (1, 10), (2, 20), (3, 30))
