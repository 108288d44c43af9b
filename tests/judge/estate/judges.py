"""Other people's programs read what `oni-sink debezium` writes: `make judges`.

The source is the stand-in, not Informix.
"""

import json
import shutil
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from benchmarks.processes import Process
from tests.support.events import Events
from tests.support.maven import JAVA, class_path, run_java
from tests.support.monitoring import free_ports

HERE = Path(__file__).parent
pytestmark = pytest.mark.timeout(900)
LEDGER = """CREATE TABLE ledger (id INT PRIMARY KEY, big BIGINT, small SMALLINT, pay MONEY(12,2),
    rate DECIMAL(20), share FLOAT, day DATE, at DATETIME YEAR TO FRACTION(5),
    clock DATETIME HOUR TO SECOND, flag BOOLEAN, note VARCHAR(20))"""
ROWS = (
    "9223372036854775807, -32767, -1234567890.12, 0.12345678901234567891, 0.1, '1899-12-31', "
    "'2024-02-29 23:59:59.99999', '23:59:59', 't', 'größe \"x\"'",
    "-1, 0, 0.01, 100, -2.5, '2001-02-03', '1969-12-31 00:00:00.00001', '00:00:01', 'f', ''",
    ", ".join(["NULL"] * 10),
)
_JSON = "org.apache.kafka.connect.json.JsonConverter"


def request(url, body=None, method=None):
    data, headers = body and json.dumps(body).encode(), {"Content-Type": "application/json"}
    with build_opener(ProxyHandler({})).open(
        Request(url, data, headers, method=method), timeout=30
    ) as reply:
        return json.loads(reply.read() or "null")


def answers(url):
    with suppress(OSError):
        return request(url) is not None


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    """Apicurio's address."""
    folder, [port] = tmp_path_factory.mktemp("registry"), free_ports(1)
    [archive] = Path(class_path(HERE / "registry.pom.xml")).parent.glob("*.tar.gz")
    shutil.unpack_archive(archive, folder)
    options = (
        "-Dquarkus.http.host=127.0.0.1",
        f"-Dquarkus.http.port={port}",
        "-Dquarkus.oidc.enabled=false",
    )
    with Process([*JAVA, *options, "-jar", *folder.glob("*runner.jar")], folder / "log") as server:
        url = f"http://127.0.0.1:{port}/apis"
        server.wait_until(lambda: answers(f"{url}/ccompat/v6/subjects"), "Apicurio", 120, 0.5)
        request(f"{url}/registry/v2/admin/rules", {"type": "COMPATIBILITY", "config": "BACKWARD"})
        yield url


@pytest.fixture
def events(pipeline):
    with closing(Events(pipeline)) as events:
        yield events


@pytest.fixture
def history(pipeline, events, informix, oni):
    """Publishes a load, changes of every kind, an ALTER and a TRUNCATE, with two kills."""

    def play():
        numbers = chain(range(1, 7), (11, 8, 9))

        def write():
            for values in ROWS:
                columns = "id, big, small, pay, rate, share, day, at, clock, flag, note"
                informix.execute(
                    f"INSERT INTO ledger ({columns}) VALUES ({next(numbers) * 10}, {values})"
                )

        def republish(failpoint=""):
            oni("table", "reload", "other", config=pipeline.config)
            run = events.catch_up(failpoint)
            run.is_killed() if failpoint else run.succeeds()

        informix.execute(LEDGER)
        informix.execute("CREATE TABLE other (id INT PRIMARY KEY)")
        write()
        pipeline.config["source"] = informix.settings | {"snapshot": "initial"}
        pipeline.kafka["mark_interval_ms"] = 200
        producer = pipeline.start("oni-producer")
        producer.wait_until(lambda: producer.log.count("Loaded") == 2, "the load")
        republish()
        informix.execute("TRUNCATE TABLE ledger")
        write()
        republish("sink.applied")
        informix.execute("UPDATE ledger SET id = id + 10")
        informix.execute("UPDATE ledger SET pay = 5 WHERE id = 70")
        republish("sink.after_commit")
        oni("table", "release", "ledger")
        informix.execute("ALTER TABLE ledger ADD (added INT)")
        oni("table", "acquire", "ledger")
        write()
        informix.execute("UPDATE ledger SET added = id WHERE id >= 70")
        informix.execute("DELETE FROM ledger WHERE id IN (80, 90)")
        informix.execute("INSERT INTO other VALUES (1)")
        republish()

    return play


@pytest.mark.parametrize("format_", ["json", "avro"])
def test_debeziums_jdbc_sink_fills_postgres(
    pipeline, events, history, oni, registry, tmp_path, format_
):
    converter = {"": _JSON}
    if format_ == "avro":
        events.settings |= {"format": "avro", "schema_registry": f"{registry}/ccompat/v6"}
        options = {"url": f"{registry}/registry/v2", "as-confluent": "true", "use-id": "contentId"}
        converter = {f".apicurio.registry.{name}": value for name, value in options.items()}
        converter |= {"": "io.apicurio.registry.utils.converter.AvroConverter"}
        converter |= {".apicurio.registry.headers.enabled": "false"}
    history()
    target, [port] = pipeline.target, free_ports(1)
    # The connector would make a floating DECIMAL a double.
    target.query("CREATE TABLE ledger (id int PRIMARY KEY, rate numeric)")
    connector = {
        "name": events.prefix,
        "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector",
        "topics": f"{events.prefix}.informix.ledger,{events.prefix}.informix.other",
        "connection.url": "jdbc:postgresql://{host}:{port}/{database}".format(**target.settings),
        "connection.username": target.settings["user"],
        "connection.password": target.settings["password"],
        "collection.name.format": "${source.table}",
        **{"insert.mode": "upsert", "primary.key.mode": "record_key", "delete.enabled": "true"},
        "schema.evolution": "basic",
    }
    worker = {
        "bootstrap.servers": pipeline.kafka["brokers"],
        "listeners": f"http://127.0.0.1:{port}",
        "offset.storage.file.filename": tmp_path / "offsets",
        "consumer.isolation.level": "read_committed",
        **{f"{side}.converter{n}": v for side in ("key", "value") for n, v in converter.items()},
    }
    paths = tmp_path / "worker.properties", tmp_path / "connector.properties"
    for path, settings in zip(paths, (worker, connector), strict=True):
        path.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    main = (
        "-cp",
        class_path(HERE / "connect.pom.xml"),
        "org.apache.kafka.connect.cli.ConnectStandalone",
    )
    with Process([*JAVA, *main, *paths], tmp_path / "connect.txt") as connect:

        def agrees():
            assert "unrecoverable" not in connect.log, connect.log[connect.log.find(" ERROR ") :][
                :4000
            ]
            said[:] = [oni("verify", "postgres", "--wait", 1, code=None).stdout]
            return "All 2 table(s) agree: 5 row(s)." in said[0]

        said = []
        try:
            connect.wait_until(agrees, "equal tables", 120, 3)
        finally:
            print(*said)
    if format_ == "avro":
        subject = f"{registry}/ccompat/v6/subjects/{events.prefix}.informix.ledger-value"
        assert request(f"{subject}/versions") == [1, 2]


def test_an_incompatible_schema_is_one_error_and_moves_nothing(pipeline, events, registry):
    events.settings |= {"format": "avro", "schema_registry": f"{registry}/ccompat/v6"}
    subject = f"{registry}/ccompat/v6/subjects/{events.prefix}.informix.t-value"
    request(
        f"{subject}/versions",
        {"schema": json.dumps({"type": "record", "name": "Old", "fields": []})},
    )
    pipeline.capture.insert(pipeline.capture.table("t", {"id": "integer"}, ["id"]), (1,))
    pipeline.produce().succeeds()
    events.catch_up().fails("informix.t-value", "incompatible")
    assert events.offsets() == {}


def test_flink_reads_the_json(pipeline, events, history):
    events.settings["values"] = "text"
    history()
    table = f"""
        CREATE TABLE t (id INT, big BIGINT, small SMALLINT, pay DECIMAL(12,2), rate DECIMAL(23,20),
          share DOUBLE, `day` DATE, `at` TIMESTAMP(5), clock TIME, flag BOOLEAN, note STRING,
          added INT)
        WITH ('connector' = 'kafka', 'topic' = '{events.prefix}.informix.ledger',
          'properties.bootstrap.servers' = '{pipeline.kafka["brokers"]}',
          'properties.group.id' = 'flink', 'properties.isolation.level' = 'read_committed',
          'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset',
          'format' = 'debezium-json', 'debezium-json.schema-include' = 'true')"""
    first = (
        "9223372036854775807, -32767, -1234567890.12, 0.12345678901234567891, 0.1, 1899-12-31, "
        '2024-02-29T23:59:59.999990, 23:59:59, true, größe "x"'
    )
    second = "-1, 0, 0.01, 100.00000000000000000000, -2.5, 2001-02-03, 1969-12-31T00:00:00.000010"
    assert sorted(run_java(HERE / "Flink.java", HERE / "flink.pom.xml", table)) == [
        f"1 [110, {first}, 110]",
        f"1 [50, {first}, null]",
        f"1 [60, {second}, 00:00:01, false, , null]",
        "1 [70, null, null, 5.00, null, null, null, null, null, null, null, 70]",
    ]
