"""A real Prometheus watches both commands. The source is the stand-in, not Informix."""

import json
import re
import subprocess
from contextlib import ExitStack, closing
from itertools import count
from urllib.parse import urlencode

import yaml

from tests.support.following import insert, with_table
from tests.support.monitoring import SHARE, free_ports, get, health, value
from tests.support.pipeline import wait_until
from tests.support.proxy import Proxy

OK = 200, "ok\n"
PANELS = json.loads((SHARE / "grafana/dashboards/oni.json").read_text())["panels"]


def start_prometheus(stack, programs, folder, port, producer, sink):
    text = (SHARE / "prometheus/prometheus.yml").read_text().replace("15s", "500ms")
    text = text.replace("producer:9101", f"127.0.0.1:{producer}")
    text = text.replace("sink:9102", f"127.0.0.1:{sink}")
    (folder / "prometheus.yml").write_text(text)
    command = [programs / "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    command += [f"--web.listen-address=127.0.0.1:{port}", "--log.level=error"]
    stack.callback(stack.enter_context(subprocess.Popen(command, cwd=folder)).kill)


def has_data(port, expression):
    query = urlencode({"query": expression.replace("$__rate_interval", "1m")})
    status, text = get(port, f"/api/v1/query?{query}")
    assert status != 400, text
    results = json.loads(text)["data"]["result"] if status == 200 else []
    return any(result["value"][1] != "NaN" for result in results)


def names_in(path):
    return set(re.findall(r"\boni_(?:logripper|producer|sink)_\w+", path.read_text()))


def test_the_panels_use_the_provisioned_data_source():
    provisioned = yaml.safe_load((SHARE / "grafana/provisioning/datasources/oni.yml").read_text())
    assert {p["datasource"]["uid"] for p in PANELS} == {provisioned["datasources"][0]["uid"]}


def test_every_panel_has_data_and_each_outage_shows(pipeline, standin, private_informix, programs):
    shop = with_table(private_informix)
    producer, sink, stranded, prometheus = free_ports(4)
    insert(shop, -1, -2)
    limits = {"read_timeout": 2, "check_interval": 0.2, "snapshot": "initial"}
    pipeline.config["source"] = shop.settings | limits
    pipeline.config["buffering"] = {"target_check_seconds": 0.3}
    ports = {"port": producer, "sink_ports": {"postgres": sink}}
    pipeline.config["monitoring"] = {"prometheus": ports}
    pipeline.kafka["mark_interval_ms"] = 500
    pipeline.sink["on_error"] = "dead_letter"
    with ExitStack() as stack:
        start_prometheus(stack, programs, pipeline.folder, prometheus, producer, sink)
        target = stack.enter_context(closing(Proxy.before(pipeline.target.settings)))
        brokers = pipeline.kafka["brokers"]
        kafka = stack.enter_context(closing(Proxy(*brokers.rsplit(":", 1))))
        kafka.down()
        pipeline.kafka["brokers"] = f"127.0.0.1:{kafka.port}"
        pipeline.start("oni-sink", "postgres", "--metrics-port", str(stranded))
        pipeline.kafka["brokers"] = brokers
        producing = pipeline.start("oni-producer")
        producing.wait_until(lambda: health(producer) == OK, "the producer")
        applying = pipeline.follow()
        applying.wait_until(lambda: "Loaded" in applying.log, "the load")

        rows = count()
        for query in (query["expr"] for panel in PANELS for query in panel["targets"]):
            if "rate(" in query:
                insert(shop, next(rows))
            wait_until(lambda query=query: has_data(prometheus, query), query)
        inserted = next(rows)
        # The load adds two rows, its beginning and its end.
        wait_until(lambda: value(sink, "oni_sink_applied_changes_total") == inserted + 4, "rows")
        assert value(producer, "oni_logripper_records_total", op="insert") == inserted
        assert value(producer, "oni_producer_loaded_rows_total") == 2
        assert value(producer, "oni_producer_load_tables_left") == 0
        assert 0 < value(sink, "oni_sink_end_to_end_lag_seconds_sum") < 600
        assert health(sink) == OK

        served = get(producer, "/metrics")[1] + get(sink, "/metrics")[1]
        families = set(re.findall(r"^# TYPE (oni_\w+)", served, re.M))
        assert names_in(SHARE.parent / "docs/monitoring.md") == families
        assert names_in(SHARE / "prometheus/alerts.yml") <= families

        pipeline.target.query("ALTER TABLE t ADD CHECK (id < 1000)")
        assert value(sink, "oni_sink_dead_letters") == 0
        insert(shop, 1000)
        wait_until(lambda: value(sink, "oni_sink_dead_letters") == 1, "the dead letter")
        pipeline.start("oni-sink", "postgres", "dead-letters", "drop", "--all").succeeds()
        wait_until(lambda: value(sink, "oni_sink_dead_letters") == 0, "its removal")

        released = {"table": "informix.t", "state": "released"}
        pipeline.start("oni", "table", "release", "t").succeeds()
        wait_until(lambda: value(producer, "oni_producer_table_state", **released), "the release")
        pipeline.start("oni", "table", "acquire", "t").succeeds()
        wait_until(lambda: not value(producer, "oni_producer_table_state", **released), "its end")

        target.down()
        wait_until(lambda: health(sink) == (503, "postgres is down.\n"), "the target's outage")
        assert value(sink, "oni_sink_target_up", target="postgres") == 0
        insert(shop, *range(100, 150))
        wait_until(lambda: value(sink, "oni_sink_consumer_lag_offsets") >= 50, "a backlog")
        wait_until(lambda: value(sink, "oni_sink_consumer_lag_seconds") > 1, "its age")
        assert value(sink, "oni_sink_retention_left_seconds") > 0
        target.up()

        headroom = value(producer, "oni_producer_log_headroom_ratio")
        with closing(shop.connect(autocommit=False)) as held:
            held.execute("INSERT INTO t (id) VALUES (200)")
            standin.switch_log()
            wait_until(lambda: value(producer, "oni_producer_log_headroom_ratio") < headroom, "use")
        standin.hang()
        wait_until(lambda: health(producer) == (503, "The source is down.\n"), "the silence")
        assert value(producer, "oni_producer_log_headroom_ratio") is None
        standin.resume()

        wait_until(lambda: health(producer) == health(sink) == OK, "both to recover")
        wait_until(lambda: value(sink, "oni_sink_consumer_lag_offsets") < 50, "catching up")
        wait_until(lambda: health(stranded) == (503, "Kafka is down.\n"), "Kafka's outage")
        assert value(stranded, "oni_sink_kafka_up") == 0
        producing.stop()
        applying.stop()
