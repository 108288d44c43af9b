"""The demo's data is what the demo says it is."""

from itertools import accumulate

import pytest

from oni_tools.demo.capture import encode
from oni_tools.demo.run import spelled
from oni_tools.demo.shop import CUSTOMER, SALE, TABLES, TILLS, Shop
from tests.support import cdc_records as records
from tests.support.cdc_values import encode_value


@pytest.fixture(scope="module")
def shop():
    return Shop()


def test_values_are_encoded_as_the_encoder_checked_against_real_bytes_does(shop):
    for table in TABLES:
        for row in shop.rows(table):
            for name, type_ in table.types.items():
                value = row[name]
                text = value if isinstance(value, int | None) else str(value)
                assert encode(type_, value) == encode_value(str(type_), text, "latin-1")


def test_the_log_holds_interleaving_rollbacks_and_every_row_operation(shop, tmp_path):
    shop.capture.save(tmp_path / "capture")
    kinds = [kind for kind, _ in records.split((tmp_path / "capture/stream.cdc").read_bytes())]
    steps = {records.BEGINTX: 1, records.COMMTX: -1, records.RBTX: -1}
    open_transactions = list(accumulate(steps.get(kind, 0) for kind in kinds))
    assert (max(open_transactions), open_transactions[-1]) == (TILLS, 0)
    assert kinds.count(records.RBTX) == shop.rolled_back > 0
    assert kinds.count(records.COMMTX) == shop.committed
    assert {records.INSERT, records.UPDBEF, records.UPDAFT, records.DELETE} <= set(kinds)


def test_the_books_balance(shop):
    owed = sum(sale["total"] for sale in shop.rows(SALE) if not sale["paid"])
    assert sum(customer["balance"] for customer in shop.rows(CUSTOMER)) == -owed != 0


@pytest.mark.parametrize(("expected", "found"), [("12.50", 12.5), (None, ""), (None, "None")])
def test_a_nearly_equal_value_is_a_difference(expected, found):
    assert spelled([[expected]]) != spelled([[found]])
