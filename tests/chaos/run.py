"""One run: start the pipeline, strike it under load, and judge what is left."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass
from types import SimpleNamespace
from uuid import uuid4

from tests.chaos import verdict
from tests.chaos.fleet import Fleet
from tests.chaos.load import Load
from tests.chaos.parts import Capture, Replica, kafka_settings
from tests.standin import Standin
from tests.support.informix import ScratchDatabase
from tests.support.topics import Topic

_STEP_SECONDS = 0.04
_LOOKAHEAD = 16
"""How far one part may run ahead in the plan, so that the others' faults overlap with its own."""


@dataclass
class Outcome:
    faults: Counter
    transactions: int
    rollbacks: int
    changes: int
    outlasting: int
    processes: int
    seconds: float


def run(servers, folder, seed, faults, mutant=False, say=print):
    """`servers` are Kafka and the targets. Raises ChaosError if a promise is broken."""
    began, name = time.monotonic(), f"chaos_{uuid4().hex[:8]}"
    kafka = kafka_settings(servers["kafka"].address, name)
    with ExitStack() as stack:
        source = ScratchDatabase(stack.enter_context(Standin()).url, name)
        stack.callback(source.disconnect)
        load = Load(source, seed)
        fleet = stack.enter_context(closing(Fleet(folder)))
        capture = stack.enter_context(closing(Capture(fleet, load, folder, source.settings, kafka)))
        capture.wait_for_session()
        replicas = [
            stack.enter_context(closing(Replica(fleet, load, folder, server, kafka, mutant)))
            for server in servers.values()
            if server.name != "kafka"
        ]
        broker = SimpleNamespace(server=servers["kafka"], topic=name, catch_up=capture.catch_up)
        parts = {"broker": broker, "producer": capture} | {each.name: each for each in replicas}

        struck = _Storm(fleet, load, parts, faults, say).blow()
        _drain(fleet, capture, replicas)

        model, messages = load.model, Topic(kafka["brokers"], name).messages()
        verdict.check_topic(messages, model)
        for replica in replicas:
            verdict.check_target(replica, model)
    return Outcome(
        faults=struck,
        transactions=len(model.transactions),
        rollbacks=load.rollbacks,
        changes=model.changes,
        outlasting=verdict.count_outlasting(messages),
        processes=len(fleet.commands),
        seconds=time.monotonic() - began,
    )


def _drain(fleet, capture, replicas):
    for part in (capture, *replicas):
        part.catch_up(beyond=0)
    fleet.stop(capture.producer, *(replica.sink for replica in replicas))
    # Whatever the topic holds beyond the model gets its chance to show in the targets.
    for sink in [each.start_sink("--until-caught-up", may_exit=True) for each in replicas]:
        fleet.expect_exit(sink, 0)


class _Storm:
    """The load has a thread, and so has each part, which takes its faults one after another."""

    def __init__(self, fleet, load, parts, faults, say):
        self._fleet, self._load, self._parts = fleet, load, parts
        self._faults, self._say = faults, say
        self._struck = []
        self._is_calm = threading.Event()

    def blow(self):
        with ThreadPoolExecutor(len(self._parts) + 1) as pool:
            try:
                threads = [pool.submit(self._strike, name) for name in self._parts]
                threads.append(pool.submit(self._keep_books))
                for thread in wait(threads, return_when=FIRST_EXCEPTION).done:
                    thread.result()
            except BaseException:
                self._fleet.is_ending.set()
                raise
        return Counter(self._struck)

    def _keep_books(self):
        while not self._is_calm.is_set():
            self._load.step()
            self._fleet.pause(_STEP_SECONDS)

    def _strike(self, name):
        part = self._parts[name]
        mine = [(n, fault) for n, fault in enumerate(self._faults, 1) if fault.part == name]
        if mine:
            part.catch_up()
        for number, fault in mine:
            while len(self._struck) < number - _LOOKAHEAD:
                self._fleet.pause(0.1)
            rng, kind = random.Random(fault.seed), fault.strike.__name__
            self._fleet.pause(rng.uniform(0, 0.3))
            self._say(f"{time.strftime('%X')} {number:4} {name}: {kind}")
            fault.strike(part, rng)
            part.catch_up()
            self._struck.append(kind)
        if len(self._struck) == len(self._faults):
            self._is_calm.set()
