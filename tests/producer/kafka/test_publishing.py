import json
import time

import pytest

from oni_producer.outputs.kafka.records import BATCH_BYTES
from oni_shared.errors import DataError, OniError
from oni_tools.demo.brokers import built_in_broker
from tests.producer.kafka.stream import ITEMS, ORDERS, Stopping, Stream, table
from tests.support.topics import partition_of


class BadRow(dict):
    def __iter__(self):
        raise DataError("a bad value")


@pytest.mark.parametrize(("format_", "opening"), [("avro", b"\xc3\x01"), ("json", b"{")])
def test_a_change_carries_its_transaction_table_and_statement(stream, format_, opening):
    stream.source.insert("it's", "b", "c")
    summary = stream.publish(format=format_)

    first, second, third = stream.topic.changes()
    assert json.loads(first.pop("schema"))["columns"][0]["name"] == "v"
    del first["offset"]
    assert first == {
        "version": 1, "database": "stores", "epoch": 1, "seq": 1, "count": 3, "txid": 7, "uid": 0,
        "user": "root", "started": 100, "committed": 199, "begin_lsn": "64", "commit_lsn": "c7",
        "overlap": False,
        "load": None, "index": 0, "lsn": "65", "op": "insert", "owner": "informix",
        "table": "orders", "before": None, "after": '{"v":"it\'s"}', "detail": None,
        "sql": "INSERT INTO orders (v) VALUES ('it''s')", "partition": partition_of(ORDERS, 3),
    }  # fmt: skip
    assert second["partition"] == partition_of(ITEMS, 3)
    assert third["schema"] is None
    messages = stream.topic.messages()
    assert {m.key() for m in messages} == {None, b"informix.orders", b"informix.items"}
    assert all(m.value().startswith(opening) for m in messages)
    assert all(abs(m.timestamp()[1] / 1000 - time.time()) < 600 for m in messages)
    assert stream.marks() == [(0, 0, 0), (1, 3, 3)]
    assert summary.startswith("Published 3 changes in 1 transactions")


def test_small_transactions_share_a_batch_and_a_long_one_has_batches_of_its_own(stream):
    for values in ("a", "bc", "de", "fghijklmn", "o"):
        stream.source.insert(*values)
    stream.source.idle()
    stream.source.insert("p")
    stream.publish(batch_records=4, include_sql=False)

    assert stream.marks() == [
        (0, 0, 0), (2, 2, 2), (3, 2, 2), (4, 4, 9), (4, 8, 9), (4, 9, 9), (5, 1, 1), (6, 1, 1),
    ]  # fmt: skip
    assert stream.values() == list("abcdefghijklmnop")
    assert {change["sql"] for change in stream.topic.changes()} == {None}


def test_few_but_large_changes_span_batches_too(stream):
    stream.source.insert("a")
    large = [letter * (BATCH_BYTES // 2) for letter in "bcd"]
    stream.source.insert(*large)
    stream.publish(include_sql=False, compression="zstd")
    assert stream.marks() == [(0, 0, 0), (1, 1, 1), (2, 2, 3), (2, 3, 3)]
    assert stream.values() == ["a", *large]


def test_a_restart_publishes_only_what_is_new_and_ignores_start_lsn(stream):
    stream.source.insert("skipped")
    stream.source.insert("a", "b")
    stream.publish(start_lsn=200)
    stream.source.insert("c")
    assert stream.publish(start_lsn=100).startswith("Published 1 changes in 1 transactions")
    assert stream.values() == ["a", "b", "c"]
    assert (
        stream.checkpoint()["position"].items() >= {"restart_lsn": 399, "commit_lsn": 399}.items()
    )


def test_a_long_transaction_resumes_at_its_index_and_only_as_itself(stream):
    stream.source.insert("a", "b", Stopping(stream, "c"), "d", "e")
    stream.publish(batch_records=2)
    assert stream.marks()[-1] == (1, 4, 5)
    assert stream.checkpoint()["position"].items() >= {"restart_lsn": 100, "commit_lsn": 99}.items()

    with pytest.raises(OniError, match=r"cannot move.*4 of 5"):
        stream.publish(move_to=500)
    narrower = type(stream.source)()
    narrower.insert("a", "b")
    with pytest.raises(OniError, match="partly published"):
        stream.publish(narrower)

    stream.publish(batch_records=100)
    assert stream.marks()[-1] == (1, 5, 5)
    assert stream.values() == list("abcde")


@pytest.mark.parametrize("format_", ["avro", "json"])
def test_parts_fit_the_topic_and_do_not_count_as_changes(stream, format_):
    stream.topic.create(3, **{"max.message.bytes": "16384"})
    wide = '"' * 50_000
    stream.source.insert(wide, Stopping(stream, wide), wide)
    assert stream.publish(format=format_, batch_records=2).startswith("Published 2 changes in 0")
    assert stream.publish(format=format_).startswith("Published 1 changes in 1")
    assert stream.marks()[-1] == (1, 3, 3)
    records = stream.topic.changes()
    assert [r["index"] for r in records if r["op"] == "insert"] == [0, 1, 2]
    for index in range(3):
        image = "".join(r["after"] or "" for r in records if r["index"] == index)
        assert json.loads(image) == {"v": wide}


def test_a_bad_change_stops_the_stream_after_the_transactions_before_it(stream):
    stream.source.insert("a")
    stream.source.insert("b", BadRow(v="x"))
    stream.source.insert("c")
    with pytest.raises(DataError, match="a bad value"):
        stream.publish()
    assert stream.values() == ["a"]
    assert stream.checkpoint()["position"]["commit_lsn"] == 199


def test_an_idle_producer_marks_the_source_time_and_stores_its_position(stream):
    stream.source.once(lambda: time.sleep(0.02))
    stream.source.idle()
    seen = []
    stream.source.once(lambda: seen.append((stream.marks(), stream.checkpoint())))
    stream.publish(mark_interval_ms=10)

    [(marks, checkpoint)] = seen
    assert marks == [(0, 0, 0), (0, 0, 0)]
    assert (checkpoint["position"]["restart_lsn"], checkpoint["source_time"]) == (99, 99)


def test_a_table_is_described_again_and_stored_again_only_when_it_changes(stream):
    wider = table("orders", "w")
    stream.source.insert("a", into=[ORDERS])
    stream.publish()
    stream.source.insert("b", "c", into=[ORDERS])
    stream.source.idle()
    stream.source.insert("d", "e", "f", into=[ORDERS, wider, wider])
    stream.publish()

    schemas = [json.loads(change["schema"] or "{}") for change in stream.topic.changes()]
    assert [len(schema.get("columns", ())) for schema in schemas] == [1, 1, 0, 1, 2, 0]
    stored = [m for m in stream.checkpoints.messages() if m.key() == b"table:informix.orders"]
    assert [len(json.loads(m.value())["schema"]["columns"]) for m in stored] == [1, 2]


def test_added_partitions_get_marks_and_tables_stay_where_they_are(stream):
    stream.source.insert("a", "b")
    stream.source.idle()
    stream.source.once(lambda: (stream.add_partitions(7), time.sleep(0.5)))
    stream.source.insert("c", "d")
    stream.publish(mark_interval_ms=200)

    assert stream.values() == list("abcd")
    since = stream.checkpoint()["since"]
    assert since == [1] * 3 + [since[-1]] * 4
    assert since[-1] > 2
    homes = [partition_of(each, 3) for each in (ORDERS, ITEMS)]
    assert homes != [partition_of(each, 7) for each in (ORDERS, ITEMS)]
    assert [change["partition"] for change in stream.topic.changes()] == homes * 2


def test_the_built_in_broker_serves_although_it_answers_no_admin_request():
    with built_in_broker("demo") as kafka:
        stream = Stream(kafka.brokers, "demo")
        for value in "ab":
            stream.source.insert(value)
            stream.publish()
        assert stream.values() == ["a", "b"]
