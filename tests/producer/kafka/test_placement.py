import pytest

from oni_producer.outputs.kafka.checkpoint import TableEntry
from oni_producer.outputs.kafka.placement import Placement
from oni_shared.errors import ConfigError
from tests.producer.kafka.stream import ITEMS, ORDERS, table
from tests.support.topics import partition_of


def placed(**partitions):
    return [TableEntry("informix", name, partition, {}) for name, partition in partitions.items()]


def test_a_group_shares_a_partition_and_other_tables_are_hashed():
    placement = Placement([("ord*", "Informix.Items")], 1000, [])
    assert placement.partition(ORDERS) == placement.partition(ITEMS)
    assert placement.partition(table("stock")) == partition_of(table("stock"), 1000)


def test_a_new_member_joins_its_group_where_that_already_is():
    placement = Placement([("items", "orders")], 1000, placed(orders=5))
    assert placement.partition(ITEMS) == placement.partition(ORDERS) == 5


def test_a_group_that_would_move_a_table_is_refused():
    with pytest.raises(ConfigError, match=r"orders \(on partition 1\).*items \(on partition 2\)"):
        Placement([("*",)], 3, placed(orders=1, items=2))


def test_a_table_in_two_groups_is_refused():
    with pytest.raises(ConfigError, match=r"informix\.orders in both"):
        Placement([("o*",), ("*s",)], 3, []).partition(ORDERS)


def test_a_glob_without_a_dot_does_not_match_the_owner():
    assert Placement([("*info*",)], 1000, []).partition(ORDERS) == partition_of(ORDERS, 1000)
