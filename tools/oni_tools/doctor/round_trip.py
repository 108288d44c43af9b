"""`--round-trip`: every type goes through the real producer and sinks, in scratch objects."""

import secrets
import signal
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from oni_producer.model.catalog import SCRATCH
from oni_shared.config import Config
from oni_shared.errors import OniError
from oni_shared.types import ColumnType
from oni_tools.demo.brokers import changes_published, remove_scratch
from oni_tools.doctor import recording, report
from oni_tools.doctor.assumptions import Outcome, Verdict, try_assumptions
from oni_tools.doctor.checks import Findings, is_live, with_target
from oni_tools.doctor.extremes import Trial, trials
from oni_tools.doctor.replicas import ScratchReplicas
from oni_tools.doctor.sources import GeneratedSource, LiveSource
from oni_tools.programs import Program

_INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def round_trip(
    config: Config, targets: Sequence[str], findings: Findings, record_to: Path | None
) -> None:
    name = f"{SCRATCH}{secrets.token_hex(4)}"
    own = {"topic": name, "partitions": 2, "table_groups": (), "create_topics": True}
    kafka = config.kafka.model_copy(update=own | {"mark_interval_ms": 500})
    config = with_target(config, kafka=kafka)
    findings.note("...", "round trip", f"Working in tables, topics and groups named {name}...")
    with TemporaryDirectory(prefix="oni-doctor-") as folder:
        trip = _Trip(config, Path(folder), findings, is_recorded=record_to is not None)
        try:
            with findings.checking("round trip"):
                trip.run(targets)
        finally:
            trip.remove()
        text = trip.report()
        if record_to is not None:
            with findings.checking("record"):
                if not recording.save(trip.recorded, record_to, text):
                    raise OniError(f"Capture did not start, so {record_to} holds only the report.")
                findings.note("ok", "record", f"Please send us {record_to}.")
    click.echo("\n".join(["", "----- Report to send us -----", text, "----- End -----"]))


class _Trip:
    def __init__(self, config: Config, folder: Path, findings: Findings, is_recorded: bool) -> None:
        self._config = config
        self._folder = folder
        self._findings = findings
        self.recorded = folder / "recorded"
        self._flags = ["--record", str(self.recorded)] * is_recorded
        prefix = config.kafka.topic
        self._source = (
            LiveSource(config.source, prefix) if is_live(config) else GeneratedSource(folder)
        )
        self._trials: list[Trial] = trials(prefix, self._source.encoding)
        self._untried: list[ColumnType] = []
        self._outcomes: list[Outcome] = []
        self._replicas: list[ScratchReplicas] = []
        self._compared: list[ScratchReplicas] = []
        self._programs = ExitStack()

    def run(self, targets: Sequence[str]) -> None:
        wanted, self._trials = self._trials, self._source.create(self._trials)
        self._untried = [trial.type for trial in wanted if trial not in self._trials]
        for number, name in enumerate(targets):
            self._replicas.append(ScratchReplicas(self._config, name, number, self._trials))
        following, written = None, 0
        if isinstance(self._source, LiveSource):
            self._examine(self._source)
            following = self._start_producer()
            following.wait_until(partial(self._has_published, 0))
        going = self._replicas
        for phase in (0, 1):
            changes = [change for trial in self._trials for change in trial.changes(phase)]
            self._source.write(changes)
            written += len(changes)
            if following:
                following.wait_until(partial(self._has_published, written))
            else:
                self._start_producer().finish()
            going = self._apply(going, phase)
        self._compared = going

    def remove(self) -> None:
        """Goes on after a failure. A second Ctrl-C must not cut it short."""
        handlers = {number: signal.signal(number, signal.SIG_IGN) for number in _INTERRUPTS}
        kafka, groups = self._config.kafka, [replicas.group for replicas in self._replicas]
        removals = {replicas.name: replicas.remove for replicas in reversed(self._replicas)}
        if isinstance(self._source, LiveSource):
            removals["the source"] = self._source.scratch.remove
        removals["Kafka"] = lambda: remove_scratch(kafka, groups)
        try:
            self._programs.close()
            for place, removal in removals.items():
                with self._findings.checking("clean-up"):
                    removal()
                    continue
                advice = f"Remove what is named {kafka.topic}... from {place} yourself."
                self._findings.note("", "", advice)
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)

    def report(self) -> str:
        lines = list(report.heading(self._source.version, self._config.sink.apply, self._untried))
        lines += report.assumptions(self._outcomes)
        for replicas in self._replicas:
            results = replicas.results if replicas in self._compared else None
            lines += report.section(replicas.name, replicas.version, results)
            faults = [
                f"{type_}: {result.fault}. {result.reason}".rstrip()
                for type_, result in replicas.results.items()
                if result.fault
            ]
            if faults:
                advice = "Do not rely on these types here, and please send us the report."
                self._findings.fail(replicas.name, "\n".join([*faults, advice]))
            elif results:
                self._findings.note("ok", replicas.name, f"All {len(results)} types came through.")
        return "\n".join(lines)

    def _examine(self, source: LiveSource) -> None:
        for type_, reason in source.refusals.items():
            self._findings.note("skip", "source", f"{type_} is not tried: {reason}.")
        for outcome in try_assumptions(source.scratch):
            self._outcomes.append(outcome)
            text = f"{outcome.claim}: {outcome.verdict}. {outcome.reason}".rstrip()
            if outcome.verdict is Verdict.FAILED:
                advice = "docs/informix.md tells what rests on it. Please send us the report."
                self._findings.fail("server", f"{text}\n{advice}")
            else:
                self._findings.note(
                    "ok" if outcome.verdict is Verdict.HELD else "skip", "server", text
                )

    def _apply(self, going: list[ScratchReplicas], phase: int) -> list[ScratchReplicas]:
        """Returns those whose sinks did not stop."""
        sinks = [(replicas, self._start_sink(replicas)) for replicas in going]
        applied = []
        for replicas, sink in sinks:
            with self._findings.checking(replicas.name):
                sink.finish()
                replicas.compare(phase)
                applied.append(replicas)
        return applied

    def _has_published(self, changes: int) -> bool:
        published = changes_published(self._config.kafka)
        return published is not None and published >= changes

    def _start_producer(self) -> Program:
        settings = {
            "source": self._source.settings,
            "target": {"mode": "kafka", **self._target_sections("kafka")},
            # Any other CDC session may be that of the user's own producer.
            "threading": {"cleanup_orphans": False, "cdc_timeout": 1},
            "logging": {"pidfile": self._folder / "producer.pid"},
        }
        return self._start("producer", ["oni_producer", *self._flags], settings)

    def _start_sink(self, replicas: ScratchReplicas) -> Program:
        settings = {
            "target": self._target_sections("kafka", "tls", "sql_dialect", replicas.name),
            "sink": replicas.sink_settings,
            "skip_charset_check": self._config.skip_charset_check,
        }
        arguments = ["oni_sinks", replicas.name, "--until-caught-up"]
        return self._start(f"{replicas.name} sink", arguments, settings)

    def _target_sections(self, *names: str) -> dict[str, Any]:
        return self._config.target.model_dump(include=set(names), exclude_unset=True)

    def _start(self, name: str, arguments: list[str], settings: object) -> Program:
        program = Program(name, arguments, settings, self._folder)
        return self._programs.enter_context(closing(program))
