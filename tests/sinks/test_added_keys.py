"""The DBA adds a key while the sink runs."""

from contextlib import closing

import pytest

from tests.support.fixtures import on


@on("postgres", "mysql", "mariadb")
@pytest.mark.parametrize("on_error", ["stop", "dead_letter", "skip_statement"])
def test_a_refusal_by_a_key_that_the_sink_did_not_know_is_not_the_sources_fault(direct, on_error):
    direct.sink["on_error"] = on_error
    table = direct.capture.table("t", {"id": "integer", "seat": "integer"}, ["id"])
    direct.capture.insert(table, (1, 1), (2, 2))
    with direct.capture.begin() as transaction:
        transaction.update(table, (1, 1), (1, 2))
        transaction.update(table, (2, 2), (2, 1))
    with direct.serving() as (topic, marks), closing(direct.start_sink()) as sink:
        topic.visible_marks = marks[1]
        sink.drain()
        direct.target.query("CREATE UNIQUE INDEX by_seat ON t (seat)")
        topic.visible_marks = marks[2]
        sink.drain()
    direct.assert_rows(table, (1, 2), (2, 1))
