"""A table that changes partition is never applied out of order by two processes."""

from types import SimpleNamespace

import pytest

from oni_shared.errors import OniError
from oni_sinks.dialects.base import TableName
from oni_sinks.drivers.base import TargetError
from oni_sinks.reading.merge import ResumePoint
from oni_sinks.state.checkpoint import Checkpoint
from oni_sinks.state.registry import Registry
from tests.support.fixtures import on


@on("sqlite")
def test_the_new_owner_waits_for_the_old_and_the_old_never_comes_after(direct):
    with direct.connected() as target:
        checkpoint = Checkpoint(target, "group", [0])
        checkpoint.ledger.ensure()
        checkpoint.claim()
        checkpoint.load()

        def meet(partition, mark):
            registry = Registry(target, "group")
            registry.ledger.ensure()
            registry.others_partitions = {1 - partition}
            entry = SimpleNamespace(partition=partition, mark=mark, header=SimpleNamespace(epoch=1))
            registry.register(TableName("main", "t"), "informix.t", entry)

        meet(0, 1)
        with pytest.raises(TargetError, match="must finish first"):
            meet(1, 9)
        checkpoint.save({0: ResumePoint(5, 8)}, None)
        meet(1, 9)
        with pytest.raises(OniError, match="run one process"):
            meet(0, 1)
