import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from threading import Event
from types import SimpleNamespace

import pytest
import yaml

from oni_producer.daemon.metrics import ProducerMetrics
from oni_producer.model.events import Transaction
from oni_producer.model.position import Position
from oni_producer.model.roles import OutputInterruptedError
from oni_producer.outputs.kafka.output import KafkaOutput
from oni_producer.pipeline import produce
from oni_producer.watching.supervisor import Supervisor
from oni_shared import __version__
from oni_shared.changes import Change
from oni_shared.config import Config, load_config
from oni_shared.errors import ConfigError, OniError
from oni_shared.monitoring import serving
from oni_shared.record import Op
from oni_sinks.health import Health
from oni_sinks.meter import Meter
from oni_sinks.metrics import SinkMetrics
from tests.support.following import insert, with_table
from tests.support.monitoring import SHARE, free_ports, get, health, value
from tests.support.pipeline import wait_until

OK = 200, "ok\n"


@pytest.fixture
def served():
    (port,), supervisor = free_ports(1), Supervisor()
    with serving(ProducerMetrics(supervisor), "127.0.0.1", port, "the port"):
        yield port, supervisor
    assert health(port)[0] is None


def test_the_rippers_families_keep_their_names_and_labels(served):
    port, supervisor = served
    ops = [Op.INSERT] * 3 + [Op.UPDATE] * 2 + [Op.DELETE] + [Op.READ] * 9
    changes, start = [Change(op, None, 0, None, None) for op in ops], Position(0, 0)
    with supervisor.stats.counting([Transaction(1, 0, 0, 0, 0, 0, changes, start, start)]):
        pass
    supervisor.discarded(1)
    supervisor.source_lost()
    lines = get(port, "/metrics")[1].splitlines()
    assert [line for line in lines if line.startswith("oni_logripper_")] == [
        f'oni_logripper_build_info{{version="{__version__}"}} 1.0',
        'oni_logripper_records_total{op="insert",worker="0"} 3.0',
        'oni_logripper_records_total{op="update",worker="0"} 2.0',
        'oni_logripper_records_total{op="delete",worker="0"} 1.0',
        'oni_logripper_records_total{op="truncate",worker="0"} 0.0',
        'oni_logripper_records_total{op="discard",worker="0"} 1.0',
        'oni_logripper_lag_seconds{worker="0"} 0.0',
        'oni_logripper_recovery_count{worker="0"} 1.0',
        'oni_logripper_worker_running{worker="0"} 0.0',
    ]
    assert get(port, "/")[0] == 404


def test_a_producer_that_has_yet_to_reach_kafka_is_not_healthy(served):
    port, supervisor = served
    with supervisor.running():
        assert health(port)[0] == 503
        assert value(port, "oni_producer_output_up") == 0


@pytest.mark.parametrize("state", ["ONLINE", "BUFFERING", "SUSPENDED"])
def test_the_producer_is_unhealthy_while_kafka_refuses(
    served, pipeline, private_informix, monkeypatch, state
):
    def refuse(*_, **__):
        raise OutputInterruptedError("Kafka is down")

    (port, supervisor), stop = served, Event()
    room = {"ONLINE": 0, "BUFFERING": 10**6, "SUSPENDED": 1}[state]
    config = Config(
        source=with_table(private_informix).settings,
        target={"mode": "kafka", "kafka": pipeline.kafka},
        buffering={"memory_max_bytes": room, "target_check_seconds": 0.1},
    )
    with ThreadPoolExecutor(1) as thread:
        producing = thread.submit(produce, config, stop, supervisor=supervisor)
        try:
            wait_until(lambda: health(port) == OK, "the start")
            with monkeypatch.context() as outage:
                outage.setattr(KafkaOutput, "write", refuse)
                outage.setattr(KafkaOutput, "connect", refuse)
                wait_until(lambda: value(port, "oni_logripper_recovery_count"), "the failure")
                insert(private_informix, 1, 2)
                wait_until(lambda: value(port, "oni_producer_buffer_state", state=state), state)
                if room:
                    wait_until(lambda: not supervisor.stats.snapshot().failing, "the buffer")
                assert health(port)[0] == 503
                assert value(port, "oni_producer_output_up") == 0
            wait_until(lambda: health(port) == OK, "the recovery")
            assert value(port, "oni_producer_output_up") == 1
        finally:
            stop.set()
        producing.result()


def test_a_taken_port_is_an_error(served):
    port, supervisor = served
    taken = serving(ProducerMetrics(supervisor), "127.0.0.1", port, "that key")
    with pytest.raises(OniError, match=f"127.0.0.1:{port}.*that key"), taken:
        pass


def test_it_lives_before_it_is_ready_and_a_standby_is_ready(served):
    port, supervisor = served
    assert (get(port, "/livez"), get(port, "/readyz")[0]) == (OK, 503)
    supervisor.is_standing_by = True
    assert (get(port, "/readyz"), health(port), value(port, "oni_producer_standby")) == (OK, OK, 1)


def test_a_sink_is_ready_while_it_reaches_its_target_even_with_a_suspended_table():
    state, meter = Health("postgres"), Meter()
    metrics, meter.suspended = SinkMetrics("g", state, meter, None), {"t"}
    assert not metrics.is_ready()
    state.target_is_up()
    assert metrics.is_ready()
    state.target_is_offline("gone")
    assert not metrics.is_ready()


def test_it_binds_to_ipv6():
    (port,) = free_ports(1)
    bind = Config(monitoring={"prometheus": {"bind": "[::1]"}}).monitoring.prometheus.bind
    with (
        serving(ProducerMetrics(Supervisor()), bind, port, ""),
        closing(HTTPConnection("::1", port)) as client,
    ):
        client.request("GET", "/livez")
        assert client.getresponse().status == 200


def test_a_log_in_json_has_one_object_a_line_and_no_secret(pipeline):
    pipeline.config["logging"]["format"] = "json"
    pipeline.target.settings["password"] = pipeline.target.settings["user"] = 'a"b'
    (run := pipeline.catch_up()).process.wait()
    [line] = map(json.loads, run.log.splitlines())
    assert (line["level"], line.keys()) == ("ERROR", {"time", "level", "logger", "message"})
    assert 'a"b' not in line["message"]


def test_the_client_library_is_not_loaded_while_monitoring_is_off():
    modules = "oni_producer.daemon.service, oni_producer.pipeline, oni_sinks.runner"
    code = f"import sys, {modules}; sys.exit('prometheus_client' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ('bind: " "', "IP address"),
        ("sink_ports: {postgress: 9102}", "Choose from postgres"),
        ("sink_ports: {postgres: 91020}", "65535"),
        ("sink_ports: 9102", "key: value"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, setting, words):
    (tmp_path / "cfg.yml").write_text(f"monitoring:\n  prometheus:\n    {setting}\n")
    with pytest.raises(ConfigError, match=words):
        load_config(tmp_path / "cfg.yml")


def test_a_histogram_shows_its_buckets_count_and_sum_alone():
    meter = Meter()
    metrics = SinkMetrics("g", Health("sqlite"), meter, SimpleNamespace(lag=None))
    for seconds in (0, 1, 1.5, 9):
        meter.observe_lag(seconds)
    [family] = (f for f in metrics.collect() if f.name == "oni_sink_end_to_end_lag_seconds")
    shown = {s.labels.get("le", s.name.removeprefix(family.name)): s.value for s in family.samples}
    above = ("10.0", "30.0", "60.0", "300.0", "900.0", "3600.0", "21600.0", "86400.0", "+Inf")
    full = dict.fromkeys((*above, "_count"), 4)
    assert shown == {"1.0": 2, "2.0": 3, "5.0": 3, **full, "_sum": 11.5}
    assert family.samples[-1].labels == {"target": "sqlite", "group": "g"}


def test_the_manifests_configuration_serves_the_ports_that_it_probes(tmp_path, monkeypatch):
    settings, *deployments = yaml.safe_load_all((SHARE / "kubernetes/oni.yml").read_text())
    (path := tmp_path / "cfg.yml").write_text(settings["data"]["cfg.yml"])
    for name in ("INFORMIX_PASSWORD", "PGPASSWORD"):
        monkeypatch.setenv(name, "a-secret")
    http = load_config(path).monitoring.prometheus
    containers = (each["spec"]["template"]["spec"]["containers"][0] for each in deployments)
    assert [c["ports"][0]["containerPort"] for c in containers] == [
        http.port,
        *http.sink_ports.values(),
    ]
