"""Each kind of fault, and a seeded plan of them. A fault begins on a part that is working."""

import random
import signal
from collections.abc import Callable
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from tests.chaos.load import KEYED
from tests.chaos.parts import (
    BATCH_RECORDS,
    PAST_THE_TIMEOUTS_SECONDS,
    TARGET_NAMES,
    TRANSACTION_TIMEOUT_SECONDS,
)
from tests.chaos.proxy import Fate

_ASSIGNED = "Applying partitions"


@contextmanager
def _frozen(command):
    command.process.send_signal(signal.SIGSTOP)
    yield
    command.process.send_signal(signal.SIGCONT)


@contextmanager
def _during_commit(replica, fate=Fate.DELIVERED):
    trap = replica.proxy.set_trap()
    replica.fleet.wait_until(trap.has_caught.is_set, f"a COMMIT to {replica.name}", 0.02)
    try:
        yield
    finally:
        trap.fate.put(fate)
    replica.fleet.wait_until(trap.is_over.is_set, f"{replica.name} to answer a COMMIT", 0.02)


def _wait_for_partitions(replica, sink):
    replica.fleet.wait_until(lambda: _ASSIGNED in sink.log, f"{sink.name} to get partitions")


def _keep_one(replica, sinks, rng):
    replica.sink = rng.choice(sinks)
    replica.fleet.stop(*(sink for sink in sinks if sink is not replica.sink))


def kill_producer(capture, rng):
    capture.fleet.kill(capture.producer)
    capture.producer = capture.start_producer()


def freeze_producer(capture, rng):
    with _frozen(capture.producer):
        capture.fleet.pause(PAST_THE_TIMEOUTS_SECONDS)


def second_producer(capture, rng):
    """Exactly one of the two must give way, and say why."""
    capture.producer.may_exit = True
    rivals = [capture.producer, capture.start_producer(may_exit=True)]
    capture.fleet.wait_until(lambda: any(r.has_exited() for r in rivals), "a producer to give way")
    capture.producer, loser = sorted(rivals, key=lambda rival: rival.has_exited())
    capture.producer.may_exit = False
    capture.fleet.expect_exit(loser, 1, "Another producer has taken over")


def standby_takes_over(capture, rng):
    """From one that is dead or frozen, and then from another standby."""
    standbys = [capture.start_producer("--standby") for _ in range(2)]
    fleet = capture.fleet
    fleet.wait_until(lambda: all("Standing by" in each.log for each in standbys), "standbys")
    fleet.kill(capture.producer)
    fleet.wait_until(lambda: any("Capturing" in each.log for each in standbys), "a take-over")
    capture.producer, active = sorted(standbys, key=lambda each: "Capturing" in each.log)
    if rng.random() < 0.5:
        with _frozen(active):
            fleet.wait_until(lambda: "Capturing" in capture.producer.log, "a take-over")
            capture.catch_up()
        fleet.wait_until(lambda: active.log.count("Standing by") > 1, "it to stand by again")
    fleet.kill(active)
    capture.catch_up()
    kill_producer(capture, rng)


def long_transaction(capture, rng):
    """It outlasts Kafka's time-out while it is open, and again while it is being published."""
    before = capture.published()["archive"]
    commit = capture.load.open_long_transaction(BATCH_RECORDS * rng.randint(16, 24))
    capture.fleet.pause(TRANSACTION_TIMEOUT_SECONDS + 0.5)
    commit()
    capture.fleet.wait_until(lambda: capture.published()["archive"] > before, "its start", 0.01)
    freeze_producer(capture, rng)


def reload_table(capture, rng):
    """A table without a key would be locked, and the clerks do not wait."""
    (request := capture.control / f"snapshot_{rng.choice(KEYED)}").touch()
    capture.fleet.wait_until(lambda: not request.exists(), f"{request.name} to be served")


def kill_sink(replica, rng):
    replica.fleet.kill(replica.sink)
    replica.sink = replica.start_sink()


def kill_sink_in_commit(replica, rng):
    with _during_commit(replica):
        kill_sink(replica, rng)


def freeze_sink(replica, rng):
    with _frozen(replica.sink):
        replica.fleet.pause(PAST_THE_TIMEOUTS_SECONDS)


def replace_frozen_sink(replica, rng):
    """It freezes holding locks. Its COMMIT goes on only once a successor has done the work."""
    old = replica.sink
    with _during_commit(replica), _frozen(old):
        new = replica.start_sink()
        replica.catch_up()
        assignments = old.log.count(_ASSIGNED)
    replica.fleet.wait_until(
        lambda: old.log.count(_ASSIGNED) > assignments, f"{old.name} to rejoin"
    )
    _keep_one(replica, [old, new], rng)


def scale_sinks(replica, rng):
    added = [replica.start_sink(), replica.start_sink()]
    for sink in added:
        _wait_for_partitions(replica, sink)
    replica.catch_up(beyond=3)
    _keep_one(replica, [replica.sink, *added], rng)


def lose_commit(replica, rng):
    with _during_commit(replica, Fate.LOST):
        pass


def lose_commit_reply(replica, rng):
    with _during_commit(replica, Fate.REPLY_LOST):
        pass


def restart_database(replica, rng):
    replica.server.restart(crash=rng.random() < 0.5)
    replica.reconnect()


def restore_database(replica, rng):
    backup = replica.back_up()
    replica.catch_up(beyond=rng.randint(1, 8))
    replica.restore(backup)


def reset_group(replica, rng):
    """The sink may be killed while it reprocesses."""
    replica.fleet.stop(replica.sink)
    moment = datetime.now(UTC) - timedelta(seconds=rng.uniform(2, 40))

    def has_reset():
        nonlocal moment
        options = "reset", "--to-datetime", moment.isoformat(), "--execute"
        command = replica.start_sink(*options, may_exit=True)
        replica.fleet.wait_until(command.has_exited, "a reset")
        # A sink that lags would be moved forward, past changes that it lacks.
        if "Skipped records" in command.output:
            moment -= timedelta(seconds=10)
            return False
        # Kafka may be down, or still count a sink that was killed.
        return command.process.returncode == 0

    replica.fleet.wait_until(has_reset, "Kafka to take a reset")
    replica.sink = replica.start_sink()
    if rng.random() < 0.5:
        _wait_for_partitions(replica, replica.sink)
        kill_sink(replica, rng)


def restart_broker(broker, rng):
    broker.server.restart(crash=rng.random() < 0.5)


def _lose(broker, node, crash=True):
    """The other two must carry on before it comes back."""
    broker.server.halt(node, crash)
    broker.catch_up(beyond=30)
    broker.server.start()


def stop_broker(broker, rng):
    _lose(broker, rng.choice(list(broker.server.nodes)), crash=False)


def kill_leader(broker, rng):
    topic = rng.choice([broker.topic, broker.topic, f"{broker.topic}.checkpoints"])
    _lose(broker, rng.choice(list(broker.server.partitions(topic).values())).leader)


def kill_transaction_coordinator(broker, rng):
    name = f"oni-producer-{broker.topic}"
    _lose(broker, broker.server.coordinator("__transaction_state", name))


def kill_group_coordinator(broker, rng):
    group = f"{broker.topic}-{rng.choice(TARGET_NAMES)}"
    _lose(broker, broker.server.coordinator("__consumer_offsets", group))


# How often each is drawn, by the part that it strikes.
_BROKER = {restart_broker: 1}
_CLUSTER = {
    stop_broker: 0.25,
    kill_leader: 0.75,
    kill_transaction_coordinator: 0.5,
    kill_group_coordinator: 0.5,
}
_PRODUCER = {
    kill_producer: 9,
    freeze_producer: 5,
    second_producer: 4,
    standby_takes_over: 2,
    long_transaction: 2,
    reload_table: 6,
}
_REPLICA = {
    kill_sink: 3,
    kill_sink_in_commit: 3,
    freeze_sink: 3,
    replace_frozen_sink: 2,
    scale_sinks: 2,
    lose_commit: 6,
    lose_commit_reply: 6,
    restart_database: 2,
    restore_database: 3,
    reset_group: 3,
}


def kinds(brokers):
    return (*(_CLUSTER if brokers > 1 else _BROKER), *_PRODUCER, *_REPLICA)


class Fault(NamedTuple):
    part: str
    strike: Callable
    seed: float


def plan(seed, count, targets, brokers):
    """Every kind once, and the rest drawn by weight, in random order."""
    rng = random.Random(seed)
    of_brokers = _CLUSTER if brokers > 1 else _BROKER
    parts = {"broker": of_brokers, "producer": _PRODUCER} | dict.fromkeys(targets, _REPLICA)
    weights = {(part, kind): n for part, own in parts.items() for kind, n in own.items()}
    chosen = [("broker", kind) for kind in of_brokers] + [("producer", kind) for kind in _PRODUCER]
    chosen += [(targets[n % len(targets)], kind) for n, kind in enumerate(_REPLICA)]
    chosen += rng.choices(list(weights), list(weights.values()), k=count - len(chosen))
    rng.shuffle(chosen)
    return [Fault(part, kind, rng.random()) for part, kind in chosen]
