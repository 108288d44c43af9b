import subprocess

import yaml

from tests.support.monitoring import SHARE

RULES = SHARE / "prometheus/alerts.yml"
GROUP = '{group="g"}'
LEFT, BEHIND = f"oni_sink_retention_left_seconds{GROUP}", f"oni_sink_consumer_lag_seconds{GROUP}"
RELEASED = 'oni_producer_table_state{state="released"}'
# Each series' value when all is well, and each alert with values that must fire it alone.
WELL = {
    'up{job="oni-sink"}': 1,
    'up{job="another"}': 0,
    "oni_producer_source_up": 1,
    "oni_producer_output_up": 1,
    'oni_producer_buffer_state{state="ONLINE"}': 1,
    'oni_producer_buffer_state{state="SUSPENDED"}': 0,
    "oni_producer_log_headroom_ratio": 0.3,
    "oni_producer_log_lag_bytes": 0,
    "oni_producer_load_tables_waiting": 0,
    RELEASED: 1,
    "oni_sink_target_up": 1,
    "oni_sink_kafka_up": 1,
    "oni_sink_stalled": 0,
    f"oni_sink_dead_letters{GROUP}": 0,
    BEHIND: 200,
    LEFT: 3400,
}
TROUBLES = [
    ("OniProcessDown", {'up{job="oni-sink"}': "0x20"}),
    ("OniSourceDown", {"oni_producer_source_up": "0x20"}),
    ("OniOutputDown", {"oni_producer_output_up": "0x20"}),
    ("OniCaptureSuspended", {'oni_producer_buffer_state{state="SUSPENDED"}': "1x20"}),
    ("OniLogHeadroomLow", {"oni_producer_log_headroom_ratio": "0.2 stale"}),
    ("OniCaptureFallingBehind", {"oni_producer_log_lag_bytes": "4096+4096x20"}),
    ("OniLoadWaiting", {"oni_producer_load_tables_waiting": "1x20"}),
    ("OniTableSuspended", {'oni_producer_table_state{state="suspended"}': "1x20"}),
    ("OniTableReleased", {RELEASED: "1x90"}),
    ("OniSinkTableSuspended", {f"oni_sink_table_suspended{GROUP}": "1x20"}),
    ("OniSinkStopped", {f"oni_producer_sink_stopped{GROUP}": "1x20"}),
    ("OniTargetDown", {"oni_sink_target_up": "0x20"}),
    ("OniSinkKafkaDown", {"oni_sink_kafka_up": "0x20"}),
    ("OniSinkStalled", {"oni_sink_stalled": "1x20"}),
    ("OniSinkBehind", {BEHIND: "400x20"}),
    ("OniRetentionNear", {LEFT: "100x20"}),
    ("OniRetentionNear", {LEFT: "0x20", BEHIND: "stale"}),
    ("OniDeadLetters", {f"oni_sink_dead_letters{GROUP}": "2x20"}),
]


def promtool(programs, *arguments):
    done = subprocess.run([programs / "promtool", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def case(alerts, changed):
    series = {name: f"{value}x20" for name, value in WELL.items()} | changed
    firing = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "80m" if RELEASED in changed else "15m",
        "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts],
    }
    return {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [firing],
    }


def test_the_scrape_example_and_its_rules_are_valid(programs):
    assert "rules found" in promtool(programs, "check", "config", RULES.with_name("prometheus.yml"))


def test_each_alert_fires_for_its_own_cause_and_none_when_all_is_well(programs, tmp_path):
    (group,) = yaml.safe_load(RULES.read_text())["groups"]
    assert {rule["alert"] for rule in group["rules"]} == {name for name, _ in TROUBLES}
    cases = [case([], {}), *(case([name], changed) for name, changed in TROUBLES)]
    (tmp_path / "test.yml").write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": cases}))
    promtool(programs, "test", "rules", tmp_path / "test.yml")
