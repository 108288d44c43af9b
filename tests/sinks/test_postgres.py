"""What only PostgreSQL's driver does."""

from contextlib import closing

import pytest

from oni_sinks.dialects.base import PARAM
from oni_sinks.drivers import make_target
from oni_sinks.drivers.base import Fault, TargetError
from tests.support.fixtures import on
from tests.support.pipeline import wait_until

_SINKS = (
    "SELECT 1 FROM pg_stat_activity "
    "WHERE application_name = 'oni-sink' AND datname = current_database()"
)


@on("postgres")
def test_the_server_ends_a_transaction_left_idle_after_a_batch_of_statements(direct):
    direct.sink["idle_transaction_seconds"] = 1
    direct.target.query("CREATE TABLE t (a INT)")
    with closing(make_target("postgres", direct.config)) as driver:
        driver.connect()
        driver.begin()
        # The sleep makes the driver wait for the results, which it then asks for.
        slow = f"INSERT INTO t SELECT {PARAM} FROM pg_sleep(0.05)"
        assert driver.execute_many(slow, [[1], [2]]) == 2
        assert direct.target.query(_SINKS)

        wait_until(lambda: not direct.target.query(_SINKS), "the time-out")

        with pytest.raises(TargetError) as caught:
            driver.commit()
    assert caught.value.fault is Fault.OFFLINE
