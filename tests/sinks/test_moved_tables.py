"""A table that changes partition is never applied out of order by two processes."""

from contextlib import closing

import pytest

from oni_shared.errors import OniError
from oni_sinks.apply.checkpoint import Checkpoint
from oni_sinks.apply.tables import Tables
from oni_sinks.drivers import make_target
from oni_sinks.drivers.base import TargetError
from oni_sinks.reading.merge import Place
from tests.support.fixtures import on


@on("sqlite")
def test_the_new_owner_waits_for_the_old_and_the_old_never_comes_after(direct):
    direct.capture.insert(direct.capture.table("t", {"id": "integer"}, ["id"]), (1,))
    [[entry]] = direct.transactions()
    with closing(make_target("sqlite", direct.config)) as target:
        target.connect()
        checkpoint = Checkpoint(target, "group", [0])
        checkpoint.ledger.ensure()
        checkpoint.claim()

        def meet(partition, mark):
            tables = Tables(target, "group")
            tables.ledger.ensure()
            tables.others_partitions = {1 - partition}
            tables.replica(entry._replace(partition=partition, mark=mark))

        meet(0, 1)
        with pytest.raises(TargetError, match="must finish first"):
            meet(1, 9)
        checkpoint.save({0: Place(5, 8)}, None)
        meet(1, 9)
        with pytest.raises(OniError, match="run one process"):
            meet(0, 1)
