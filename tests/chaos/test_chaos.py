"""A short chaos run, and proof that it can fail. The source is the stand-in, not Informix."""

import pytest

from tests.chaos.faults import Fault, kinds, lose_commit_reply, plan
from tests.chaos.fleet import ChaosError
from tests.chaos.parts import TARGET_NAMES
from tests.chaos.run import run
from tests.chaos.servers import private_servers


# One test, so that parallel workers start the servers once.
@pytest.mark.timeout(400)
def test_every_fault_is_survived_but_not_with_the_checkpoint_apart(tmp_path_factory):
    with private_servers("kafka", *TARGET_NAMES) as servers:
        faults = plan(1, len(kinds(1)), TARGET_NAMES, brokers=1)
        outcome = run(servers, tmp_path_factory.mktemp("sound"), 1, faults)
        assert set(outcome.faults) == {kind.__name__ for kind in kinds(1)}

        del servers["mariadb"]
        # Several, because a transaction that only updates can be repeated unseen.
        faults = [Fault("postgres", lose_commit_reply, seed) for seed in range(20)]
        with pytest.raises(ChaosError, match=r"(?s)rows too many|exited by itself.*\[ERROR\]"):
            run(servers, tmp_path_factory.mktemp("mutant"), 1, faults, mutant=True)
