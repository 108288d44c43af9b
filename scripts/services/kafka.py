"""One Apache Kafka node, broker and KRaft controller both, from the jars in kafka.pom.xml."""

import hashlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import NoReturn

from services.base import HOST, Command, Service, StackError, say
from services.machine import CACHE, install, run

POM = Path(__file__).resolve().with_name("kafka.pom.xml")
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
CLUSTER_ID = "b25pLXRlc3QtY2x1c3Rlcg"
STARTED = "Kafka Server started"

TOOLS = {
    "configs": "kafka.admin.ConfigCommand",
    "consumer-groups": "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
    "delete-records": "org.apache.kafka.tools.DeleteRecordsCommand",
    "get-offsets": "org.apache.kafka.tools.GetOffsetShell",
    "topics": "org.apache.kafka.tools.TopicCommand",
    "transactions": "org.apache.kafka.tools.TransactionsCommand",
}

SETTINGS = """\
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://{broker},CONTROLLER://{controller}
advertised.listeners=PLAINTEXT://{broker}
controller.listener.names=CONTROLLER
controller.quorum.voters=1@{controller}
log.dirs={data}
auto.create.topics.enable=false

# One node and few partitions.
offsets.topic.num.partitions=2
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=2
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
log.cleaner.dedupe.buffer.size=16777216

# Short waits, so that tests of rebalancing, time-outs, retention and restarts are quick.
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
transaction.abort.timed.out.transaction.cleanup.interval.ms=1000
log.retention.check.interval.ms=1000
log.initial.task.delay.ms=1000
log.segment.delete.delay.ms=1000
log.cleaner.backoff.ms=1000
broker.heartbeat.interval.ms=500
"""


def jars() -> Path:
    folder = CACHE / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not folder.exists():
        if not shutil.which("mvn"):
            install("maven")
        say("fetching Kafka with Maven")
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            fetched = Path(scratch, "jars")
            run(["mvn", "-B", "-q", "-f", POM, COPY_JARS, f"-DoutputDirectory={fetched}"])
            if not folder.exists():
                fetched.rename(folder)
    return folder


def _java(
    main_class: str, *arguments: str | Path, log_level: str = "warn", plugins: Path | None = None
) -> Command:
    if not shutil.which("javac"):
        install("default-jdk-headless")
    return [
        "java",
        "-Xmx768m",
        # As Kafka's own start script has it. Another collector's pauses show in the latency.
        "-XX:+UseG1GC",
        "-XX:MaxGCPauseMillis=20",
        "-XX:TieredStopAtLevel=1",
        "-Djava.net.preferIPv4Stack=true",
        f"-Dorg.slf4j.simpleLogger.defaultLogLevel={log_level}",
        "-Dorg.slf4j.simpleLogger.showDateTime=true",
        "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
        *("-cp", os.pathsep.join(map(str, filter(None, (jars() / "*", plugins))))),
        main_class,
        *arguments,
    ]


class Kafka(Service):
    name = "kafka"
    variable = "ONI_TEST_KAFKA"
    more_settings = ""
    """Lines for a private broker. They override SETTINGS, and may use its fields."""

    plugins: Path | None = None
    """A folder of classes for a private broker."""

    def address(self) -> str:
        return f"{HOST}:{self.port()}"

    def prepare(self) -> Command:
        data, settings = self.folder / "data", self.folder / "server.properties"
        controller = f"{HOST}:{self.port('controller')}"
        settings.write_text(
            (SETTINGS + self.more_settings).format(
                broker=self.address(), controller=controller, data=data
            )
        )
        if not (data / "meta.properties").exists():
            formatting = ("kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", settings)
            run(_java(*formatting, plugins=self.plugins))
        if self.log.exists():
            self.log.replace(self.log.with_name("previous.log"))
        return _java("kafka.Kafka", settings, log_level="info", plugins=self.plugins)

    def ready(self) -> bool:
        # The port opens well before the broker answers on it.
        with self.log.open(errors="replace") as log:
            return any(STARTED in line for line in log)

    def run_tool(self, name: str, arguments: list[str]) -> NoReturn:
        if not any(argument.startswith("--bootstrap-") for argument in arguments):
            if not (self.supplied_address() or self.running()):
                raise StackError("Kafka is not running; start it with: scripts/stack up kafka")
            arguments = [
                "--bootstrap-server",
                self.supplied_address() or self.address(),
                *arguments,
            ]
        os.execvp("java", tuple(_java(TOOLS[name], *arguments)))
