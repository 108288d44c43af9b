"""`sink.empty_string`, on SQLite told that it cannot hold empty text, as Oracle cannot."""

import pytest

from oni_shared.config.loader import load_config
from oni_sinks.dialects import dialect_named
from oni_sinks.writing.refusals import RefusedChangeError
from tests.support.fixtures import on

COLUMNS = {"id": "integer", "note": "varchar(9,0)", "code": "char(3)"}


@pytest.fixture(params=["batched", "statements"])
def direct(direct, request, monkeypatch):
    monkeypatch.setattr(type(dialect_named("sqlite")), "holds_empty_text", False)
    direct.sink["apply"] = request.param
    return direct


@on("sqlite")
def test_empty_text_stops_the_sink_by_default(direct):
    table = direct.capture.table("t", COLUMNS)
    direct.capture.insert(table, (1, "a", ""))
    direct.apply()
    direct.capture.insert(table, (2, "", "x"))
    with pytest.raises(RefusedChangeError, match=r"column note .*sink\.empty_string"):
        direct.apply()
    direct.assert_rows(table, (1, "a", ""))


@on("sqlite")
@pytest.mark.parametrize("key", [[], ["id"]])
@pytest.mark.parametrize(("choice", "stored"), [("null", None), ("blank", " ")])
def test_altered_text_is_counted_and_found_again(direct, caplog, choice, stored, key):
    direct.sink["empty_string"] = choice
    table = direct.capture.table("t", COLUMNS, key)
    direct.capture.insert(table, (1, "", ""), (2, "", ""), (3, None, ""))
    direct.apply()
    with direct.capture.begin() as transaction:
        transaction.delete(table, (1, "", ""))
    direct.apply()
    direct.assert_rows(table, (2, stored, ""), (3, None, ""))
    (warning,) = (message for message in caplog.messages if "empty" in message)
    assert warning.endswith(f".t.note: 2 value(s) were empty; sink.empty_string is {choice}.")


@pytest.mark.parametrize(
    ("typed", "choice"),
    [("null", "null"), ("NULL", "null"), ("'null'", "null"), ("Blank", "blank"), ("", "error")],
)
def test_a_bare_null_is_the_word_and_no_value_is_the_default(tmp_path, typed, choice):
    path = tmp_path / "config.yml"
    path.write_text(f"sink:\n  empty_string: {typed}\n  nul: null\n")
    sink = load_config(path).sink
    assert (sink.empty_string, sink.nul) == (choice, "error")
