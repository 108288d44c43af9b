"""The order of the checks, and which of them wait on others."""

import logging
from contextlib import closing
from pathlib import Path

import click

from oni_producer.outputs.archives.settings import uses_kafka
from oni_shared.config import Config, load_config
from oni_shared.core import CORE_STATE, IS_COMPILED
from oni_shared.errors import ConfigError, OniError
from oni_shared.targets import TARGET_NAMES
from oni_sinks.checks import connection_problem, stopping_error
from oni_sinks.drivers import make_target
from oni_sinks.drivers.base import TargetError
from oni_tools.doctor import checks, recording
from oni_tools.doctor.checks import Findings, load_parts
from oni_tools.doctor.expected import NOTHING, Expected, expected_tables
from oni_tools.doctor.round_trip import round_trip
from oni_tools.doctor.tables import check_tables
from oni_tools.doctor.target import TargetTrial


def run_doctor(
    path: Path, with_round_trip: bool, record_to: Path | None, verbose: bool = False
) -> bool:
    """Whether everything passed."""
    # The doctor tells of the source's cautions itself.
    logging.getLogger("oni_producer.preflight").setLevel(logging.INFO if verbose else logging.ERROR)
    if not verbose:
        logging.getLogger("oni_producer").setLevel(logging.WARNING)
    if record_to is not None:
        recording.prepare(record_to)
    findings = Findings()
    remedy = " It runs far slower so. Install a C compiler and Python's headers, then oni again."
    findings.note(
        "ok" if IS_COMPILED else "warn", "core", f"It is {CORE_STATE}.{remedy * (not IS_COMPILED)}"
    )
    with findings.checking("config"):
        load_config(path)
        findings.note("ok", "config", f"{path} is valid.")
    if findings.failed:
        findings.note("skip", "", "Whatever rests on those lines is not checked.")
    passed = [part for part in ("source", "kafka") if _check(findings, path, part)]
    if "source" in passed and set(findings.failed) <= {"config"}:
        with findings.checking("producer"):
            config = load_parts(path, "source", "kafka")
            findings.note("ok", "producer", checks.check_producer(config, path))
    source = expected_tables(path, passed)
    targets = [name for name in TARGET_NAMES if _check(findings, path, name, source)]
    if "kafka" in passed:
        check_tables(load_parts(path, "kafka").kafka, findings)
    if with_round_trip:
        with findings.checking("round trip"):
            if "kafka" not in passed or not targets:
                raise ConfigError("It needs Kafka and one target that pass. Put those right first.")
            with checks.sparing_sqlite(load_parts(path, *passed, *targets)) as config:
                if record_to is not None and not checks.is_live(config):
                    raise ConfigError("--record needs a source server that passes its check.")
                round_trip(config, targets, findings, record_to)
    failed = ", ".join(dict.fromkeys(findings.failed))
    click.echo(f"\nFailed: {failed}." if failed else "\nAll checks passed.")
    return not failed


def _check(findings: Findings, path: Path, part: str, source: Expected = NOTHING) -> bool:
    """False also for a part that is not configured."""
    try:
        config = load_parts(path, part)
    except ConfigError:
        # The check of the whole file has reported it.
        return False
    with findings.checking(part):
        if part == "source":
            if not config.source.model_fields_set:
                findings.note("skip", part, "The file has no source section.")
                return False
            if not (text := checks.check_source(config, findings)):
                return False
        elif part == "kafka":
            if config.target.kafka is None and not uses_kafka(config):
                findings.note("skip", part, "The file has no target.kafka section.")
                return False
            text = checks.check_kafka(config)
        elif getattr(config.target, part) is not None or part in config.target.mode:
            text = _try_target(config, part, findings, source)
            if part in findings.failed:
                return False
        else:
            return False
        findings.note("ok", part, text)
        return True
    return False


def _try_target(config: Config, name: str, findings: Findings, source: Expected) -> str:
    with checks.sparing_sqlite(config) as spared, closing(make_target(name, spared)) as target:
        if problem := connection_problem(target):
            raise OniError(problem)
        will_load = source.will_load or target.config.sink.wait_for_load
        try:
            return TargetTrial(target, findings, will_load).run(source.tables)
        except TargetError as error:
            raise stopping_error(target, error) from None
