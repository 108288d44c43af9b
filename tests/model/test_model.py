"""A short run of the model, and proof that it fails when a rule of applying is broken."""

import pytest

from oni_sinks.planning import planner
from oni_sinks.planning.changes import RowChange
from oni_sinks.planning.fold import KeyedFold
from oni_sinks.planning.settle import Settlement
from oni_sinks.writing.transaction import TargetTransaction
from tests.model.judge import ModelError, judge
from tests.support.fixtures import on
from tests.support.hosted import HOSTED

RARE_HISTORIES = (4637, 6192)
"""Each is of a kind that the short run lacks."""


@pytest.mark.parametrize("first", range(0, 1000, 250))
def test_on_sqlite(first):
    judge(range(first, first + 250))


@pytest.mark.parametrize("seed", RARE_HISTORIES)
def test_a_rare_history(seed):
    judge([seed])


@on("postgres", "mysql", "mariadb")
def test_on_a_server(target):
    judge(range(1000, 1080), target)


@on(*HOSTED)
def test_on_a_hosted_server(target):
    judge(range(2000, 2030), target)


def consistent_after_each_part(monkeypatch):
    write = TargetTransaction.write
    monkeypatch.setattr(TargetTransaction, "write", lambda *given: write(*given[:3]))


def the_newest_of_equal_rows(monkeypatch):
    class Broken(KeyedFold):
        def questions(self):
            return iter(())

    monkeypatch.setattr(planner, "KeyedFold", Broken)


def a_move_is_a_new_row(monkeypatch):
    class Broken(KeyedFold):
        def rows(self):
            for old, new, n in super().rows():
                moves = old and new and self.table.key_of(old) != self.table.key_of(new)
                yield from [(old, None, n), (None, new, n)] if moves else [(old, new, n)]

    monkeypatch.setattr(planner, "KeyedFold", Broken)


def an_insert_and_a_delete_cancel(monkeypatch):
    add = Settlement.add

    def as_one_transaction(settlement, changes):
        for change in changes:
            as_one = RowChange(change.table, change.before, change.after, 1, change.entry)
            as_one.place = change.place
            add(settlement, [as_one])

    monkeypatch.setattr(Settlement, "add", as_one_transaction)


@pytest.mark.parametrize(
    ("break_rule", "mode"),
    [
        (consistent_after_each_part, "strict"),
        (the_newest_of_equal_rows, "strict"),
        (a_move_is_a_new_row, "strict"),
        (an_insert_and_a_delete_cancel, "reprocess"),
    ],
)
def test_a_broken_rule_is_caught_and_shrunk(monkeypatch, break_rule, mode):
    break_rule(monkeypatch)
    with pytest.raises(ModelError) as caught:
        judge(range(500), mode=mode)
    commits = [event for event in caught.value.case["events"] if event[0] == "commit"]
    assert 1 <= len(commits) <= 4, caught.value
