"""The checks of the producer's and the sinks' starts, one part at a time."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from confluent_kafka import KafkaException

from oni_producer import preflight
from oni_producer.informix.cautions import cautions
from oni_producer.outputs.archives.settings import archive_folders, uses_kafka
from oni_producer.outputs.kafka.topics import missing_topics
from oni_producer.pipeline import open_source
from oni_producer.sources.dbexport.tables import has_server
from oni_shared.config import Config, load_config
from oni_shared.config.source import SourceConfig
from oni_shared.config.target import SqliteConfig
from oni_shared.errors import ConfigError, Faults, OniError
from oni_shared.kafka.clients import error_of, reaching
from oni_shared.log import masked
from oni_shared.targets import TARGET_NAMES
from oni_tools.terminal import printable

_PARTS = {"source": ("source",), **{name: ("target", name) for name in ("kafka", *TARGET_NAMES)}}


class Findings:
    """Prints each as it is made."""

    def __init__(self) -> None:
        self.failed: list[str] = []

    def note(self, verdict: str, part: str, text: str) -> None:
        lines = map(printable, masked(text).splitlines())
        click.echo(f"{verdict:<5} {part:<10} " + f"\n{'':17}".join(lines))

    def fail(self, part: str, text: str) -> None:
        self.failed.append(part)
        self.note("FAIL", part, text)

    @contextmanager
    def checking(self, part: str) -> Iterator[None]:
        """A failure ends only the block."""
        try:
            yield
        except OniError as error:
            advice = "Check the source section, and that the server is running."
            has_fix = str(error).endswith(".") or "as informix: " in str(error)
            lacks_fix = part == "source" and not has_fix
            self.fail(part, f"{error}. {advice}" if lacks_fix else str(error))
        except KafkaException as error:
            reason = error_of(error).str().rstrip(".")
            self.fail(part, f"Kafka failed: {reason}. Check target.kafka and docs/kafka.md's ACLs.")
        except OSError as error:
            self.fail(part, f"{error}. Correct the path, or its permissions.")


def load_parts(path: Path, *parts: str) -> Config:
    """Without the other parts, so that a fault in one of them does not hide these."""
    logger = logging.getLogger("oni_shared.config.loader")
    logger.disabled = True
    try:
        config = load_config(path, tuple(p for name, p in _PARTS.items() if name not in parts))
    finally:
        logger.disabled = False
    others = dict.fromkeys(name for name in TARGET_NAMES if name not in parts)
    source = config.source if "source" in parts else SourceConfig()
    return with_target(config, **others).model_copy(update={"source": source})


def with_target(config: Config, **settings: object) -> Config:
    return config.model_copy(update={"target": config.target.model_copy(update=settings)})


def is_live(config: Config) -> bool:
    return config.source.replay is None and has_server(config.source)


def check_source(config: Config, findings: Findings) -> str | None:
    """None after failures, which it has noted."""
    if is_live(config):
        faults = Faults()
        with faults.noting():
            database = preflight.examined(config, faults)
            for caution in cautions(database):
                findings.note("warn", "source", caution)
        for fault in faults.found:
            with findings.checking("source"):
                raise fault
        if faults.found:
            return None
        return f"{len(database.tables)} table(s) of {database.name} can be captured."
    with closing(open_source(config)):
        return f"{config.source.replay or config.source.dbexport} can be read."


def check_kafka(config: Config) -> str:
    kafka = config.kafka
    with reaching(kafka):
        missing = missing_topics(kafka)
    state = "does not exist yet" if kafka.topic in missing else "exists"
    return f"{kafka.brokers} answers, and topic {kafka.topic} {state}."


def check_producer(config: Config, path: Path) -> str:
    modes = (*archive_folders(config), *(["kafka"] if uses_kafka(config) else []))
    preflight.check(with_target(config, mode=modes), path, "auto")
    return "Its outputs are fit, and it can start from their positions."


@contextmanager
def sparing_sqlite(config: Config) -> Iterator[Config]:
    """Connecting would create a missing file, so a scratch one beside it takes its place."""
    sqlite = config.target.sqlite
    with ExitStack() as stack:
        if sqlite is not None and not sqlite.path.exists():
            if not sqlite.path.parent.is_dir():
                raise ConfigError(
                    f"There is no folder {sqlite.path.parent}. Create it, or correct "
                    "target.sqlite.path."
                )
            folder = stack.enter_context(TemporaryDirectory("", "oni_doctor_", sqlite.path.parent))
            config = with_target(config, sqlite=SqliteConfig(path=Path(folder, "scratch.db")))
        yield config
