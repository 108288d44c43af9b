"""Runs the cases. A workload is published once, and each drain has a new group and database."""

import sys
from contextlib import ExitStack, closing

from benchmarks import bounds, plan, report
from benchmarks.databases import DATABASES
from benchmarks.limit import limit
from benchmarks.oni import Oni
from benchmarks.peer import Peer
from benchmarks.plan import KAFKA, Case, peer_warm_up
from benchmarks.processes import BenchError

_BOUNDS = {
    "ripper": bounds.ripper,
    "copy": bounds.copy,
    "copy-bytes": bounds.copy_bytes,
    "limit": limit,
}
_FIRST_WARM_UP_PASSES = 3


class Runner(ExitStack):
    def __init__(self, options, folder, results):
        super().__init__()
        self._options, self._folder, self._results = options, folder, results
        self._workloads = {}
        self._published = {}
        self._peer = self.enter_context(Peer(folder, options.patience, dict(options.peer_set)))
        self._warm_targets = set()
        self.has_failures = False
        self.callback(self._delete_topics)

    def take_turns(self, cases):
        options, results = self._options, self._results
        for turn in range(max(options.repeats, options.other_repeats)):
            for case in cases:
                repeats = options.repeats if case.is_repeated else options.other_repeats
                if results.count(case) <= turn < repeats and not results.has_failed(case):
                    self._run(case)

    def keep(self, case):
        """Leaves the topic and an empty target, and returns the commands that use them."""
        workload = self._loaded(case.workload)
        target = "postgres" if case.target in (KAFKA, plan.DEBEZIUM) else case.target
        oni = self._topic_of(workload)
        return oni.by_hand(DATABASES[target](workload, case.contender == "oni-fk"))

    def _run(self, case):
        try:
            sample = self._measure(case, self._loaded(case.workload))
        except BenchError as error:
            sample, self.has_failures = {"error": str(error)}, True
        self._results.add(case, sample)
        print(f"{case!s:36} {report.describe(sample)}", file=sys.stderr, flush=True)

    def _measure(self, case, workload):
        if case.contender == "unsent":
            with closing(self._oni(workload)) as oni:
                return oni.publish_unsent()
        if case.target == KAFKA:
            if workload in self._published:
                self._published.pop(workload).close()
            with ExitStack() as unless_published:
                oni = unless_published.enter_context(closing(self._oni(workload)))
                sample = oni.publish()
                unless_published.pop_all()
            self._published[workload] = oni
            return sample
        if case.target == plan.DEBEZIUM:
            return self._topic_of(workload).republish()
        with closing(DATABASES[case.target](workload, case.contender == "oni-fk")) as database:
            if case.contender in _BOUNDS:
                return _BOUNDS[case.contender](database)
            if case.contender == "peer":
                self._warm_peer(case.target)
                return self._peer.drain(database)
            if workload.name in plan.BOTH_PROGRAMS:
                with closing(self._oni(workload)) as oni:
                    return (oni.follow if workload.name == "steady" else oni.load)(database)
            return self._topic_of(workload).drain(database)

    def _warm_peer(self, target):
        """So that Java has compiled the connector and this target's driver."""
        if target not in self._warm_targets:
            workload = self._loaded(peer_warm_up(self._options.size))
            for _ in range(1 if self._warm_targets else _FIRST_WARM_UP_PASSES):
                with closing(DATABASES[target](workload)) as database:
                    self._peer.drain(database)
            self._warm_targets.add(target)

    def _loaded(self, workload):
        """One object for each workload, which holds its bytes."""
        return self._workloads.setdefault(workload, workload)

    def _oni(self, workload):
        return Oni(workload, self._folder, self._options.patience)

    def _topic_of(self, workload):
        publishing = Case(workload, KAFKA, "oni")
        if not self._results.count(publishing):
            self._run(publishing)
        if workload not in self._published:
            raise BenchError("the producer did not publish the workload")
        return self._published[workload]

    def _delete_topics(self):
        if not self._options.keep:
            for oni in self._published.values():
                oni.close()
