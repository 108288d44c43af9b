"""Holds the topic and the targets against the model."""

import json
from bisect import bisect
from collections import defaultdict
from decimal import Decimal
from itertools import zip_longest

from tests.chaos.fleet import ChaosError
from tests.chaos.load import TABLES, Change
from tests.chaos.parts import TRANSACTION_TIMEOUT_SECONDS
from tests.support.topics import decode


def check_topic(messages, model):
    """Each committed change is there once, with its values, in its place in its transaction."""
    records = [decode(message.value()) for message in messages]
    changes = [record for record in records if record["commit_lsn"]]
    changes.sort(key=lambda record: (record["seq"], record["index"]))
    loads = {record["seq"] for record in records if record["load"] and not record["commit_lsn"]}
    loads = sorted(loads)
    found = [(r["seq"] - bisect(loads, r["seq"]), r["index"], _change(r)) for r in changes]
    expected = [
        (seq, index, change)
        for seq, transaction in enumerate(model.transactions, 1)
        for index, change in enumerate(transaction)
    ]
    for theirs, ours in zip_longest(found, expected):
        if theirs != ours:
            raise ChaosError(f"The topic holds {theirs} where the model has {ours}.")


def check_target(replica, model):
    for table, expected in model.rows.items():
        found = replica.rows(table)
        if found != expected:
            extra, missing = found - expected, expected - found
            raise ChaosError(
                f"{table} in {replica.name} has {extra.total()} rows too many, such as "
                f"{list(extra)[:3]}, and lacks {missing.total()}, such as {list(missing)[:3]}."
            )


def count_outlasting(messages):
    """The long transactions whose publishing took more than Kafka's time-out."""
    times = defaultdict(list)
    for message in messages:
        if (message.key() or b"").endswith(b".archive"):
            times[decode(message.value())["seq"]].append(message.timestamp()[1])
    return sum(max(ms) - min(ms) > TRANSACTION_TIMEOUT_SECONDS * 1000 for ms in times.values())


def _change(record):
    table = record["table"]
    return Change(table, record["op"], _row(table, record["before"]), _row(table, record["after"]))


def _row(table, image):
    if image is None:
        return None
    values = json.loads(image)
    return tuple(Decimal(values[n]) if n == "amount" else values[n] for n in TABLES[table])
