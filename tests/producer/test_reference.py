"""Every key that the Log Ripper documents, and every YAML example that it prints."""

import re
from functools import reduce
from pathlib import Path

import pytest
import yaml
from pydantic import SecretStr

from oni_producer.informix.session import Pace
from oni_shared.config import Config, load_config
from oni_shared.errors import ConfigError
from oni_shared.informix.login import Login
from oni_shared.kafka.clients import client_settings

CHECKOUT = Path(__file__).resolve().parents[2]
REQUIRED = object()
HERE = "tests/producer/test_reference.py"
DEPARTS = "docs/ripper.md"
MONITORING = "tests/monitoring"
ALTERING = "tests/e2e/test_schema_changes.py"
DAEMON, ARCHIVES = "tests/producer/daemon", "tests/producer/archives"
BUFFERING, SOURCE = "tests/producer/buffering", "tests/producer/informix"
SECURITY, SELECTION = "tests/e2e/test_kafka_security.py", "tests/producer/test_selection.py"

# The key's default, another value, and where its effect is tested or its departure is told.
KEYS = {
    "source.database": ("", "stores", HERE),
    "source.server": ("", "ol_prod", HERE),
    "source.user": ("", "informix", DEPARTS),
    "source.password": ("", "0123456", HERE),
    "source.start_lsn": (0, 4096, SOURCE),
    "source.schema_archive_dir": (None, Path("ddl"), ALTERING),
    "source.control_dir": (None, Path("control"), ALTERING),
    "source.tables.0.name": (REQUIRED, "t_*", SELECTION),
    "source.tables.0.columns": ((), ("!body",), SELECTION),
    "source.tables.0.skip_unsupported_columns": (False, True, SELECTION),
    "source.tables.0.recover_unsupported_via_log": (False, True, SELECTION),
    "target.mode": (("file",), ("json",), ARCHIVES),
    "target.sql_dialect": (None, "mssql", DEPARTS),
    "target.file.directory": (Path(), Path("out"), ARCHIVES),
    "target.json.directory": (Path(), Path("out"), ARCHIVES),
    "target.csv.directory": (Path(), Path("out"), ARCHIVES),
    "target.csv.delimiter": (",", "\t", ARCHIVES),
    "target.csv.include_header": (True, False, ARCHIVES),
    "target.kafka.brokers": (REQUIRED, "a:1,b:2", HERE),
    "target.kafka.topic": (REQUIRED, "cdc", "tests/producer/kafka"),
    "target.kafka.acks": ("all", "1", DEPARTS),
    "target.kafka.compression": ("none", "zstd", "tests/producer/kafka"),
    "target.kafka.client_id": ("oni_ripper", "other", HERE),
    "target.kafka.flush_timeout_ms": (30000, 500, "tests/producer/test_cli.py"),
    "target.kafka.security_protocol": ("plaintext", "ssl", SECURITY),
    "target.kafka.sasl_mechanism": ("", "PLAIN", SECURITY),
    "target.kafka.sasl_username": ("", "ripper", SECURITY),
    "target.kafka.sasl_password": ("", "sesame", SECURITY),
    "target.informix.database": (REQUIRED, "dw@ol_dw", HERE),
    "target.informix.server": ("", "ol_dw", HERE),
    "target.informix.connection": ("targetconn", "other", DEPARTS),
    "target.informix.user": ("", "informix", HERE),
    "target.informix.password": ("", "sesame", HERE),
    "target.odbc.dsn": (REQUIRED, "dw", "tests/sinks/test_odbc.py"),
    "target.odbc.user": ("", "oni", "tests/sinks/test_odbc.py"),
    "target.odbc.password": ("", "sesame", "tests/sinks/test_odbc.py"),
    "threading.sessions_per_thread": (10, 3, DEPARTS),
    "threading.max_threads": (4, 3, DEPARTS),
    "threading.cdc_timeout": (5, 0, DEPARTS),
    "threading.max_recs_per_read": (None, 9, DEPARTS),
    "threading.cleanup_orphans": (True, False, SOURCE),
    "logging.verbose": (False, True, DAEMON),
    "logging.debug_trace": (False, True, DAEMON),
    "logging.debug_sql": (False, True, DAEMON),
    "logging.debug_cdc": (False, True, DAEMON),
    "logging.debug_detail": (False, True, DAEMON),
    "logging.debug_hex": (False, True, DAEMON),
    "logging.status_interval": (0, 9, DAEMON),
    "logging.logfile": (None, Path("log"), DAEMON),
    "logging.pidfile": (Path("/tmp/oni_ripper.pid"), Path("pid"), DAEMON),
    "logging.log_maxsize": (0, 9, DAEMON),
    "logging.log_keep": (5, 0, DAEMON),
    "logging.state_file": (None, Path("state"), ARCHIVES),
    "logging.clean_restart": (False, True, "tests/producer/test_cli.py"),
    "logging.skip_decimal_check": (False, True, "tests/sinks/test_naming.py"),
    "alerting.discard_command": ("", "echo ${RIPPER_LSN}", DAEMON),
    "alerting.discard_alert_min_sec": (60, 0, DAEMON),
    "buffering.memory_max_bytes": (0, 9, BUFFERING),
    "buffering.disk_overflow_path": (None, Path("spill"), BUFFERING),
    "buffering.disk_max_bytes": (0, 9, BUFFERING),
    "buffering.target_check_seconds": (30, 9, BUFFERING),
    "buffering.on_shutdown": ("flush", "drain", BUFFERING),
    "monitoring.prometheus.port": (0, 9090, MONITORING),
    "monitoring.prometheus.bind": ("127.0.0.1", "127.0.0.2", MONITORING),
    "security.decrypt_keystore": (None, Path("keys"), DEPARTS),
    "skip_charset_check": (False, True, "tests/sinks/test_naming.py"),
}
LEAST = """
source: {tables: [{name: t, key: k}]}
target:
  kafka: {brokers: b, topic: t}
  informix: {database: d, port: 1}
  odbc: {dsn: d, user: ""}
"""


@pytest.fixture
def load(tmp_path, caplog):
    def load(text):
        (tmp_path / "cfg.yml").write_text(text)
        config = load_config(tmp_path / "cfg.yml")
        assert caplog.messages == []
        return config

    return load


def file_with(key, value):
    *sections, name = key.split(".")
    values = section = yaml.safe_load(LEAST)
    for step in sections:
        section = section[0] if step == "0" else section.setdefault(step, {})
    if name.startswith("sasl"):
        section |= {"security_protocol": "sasl_ssl", "sasl_mechanism": "PLAIN"}
    section[name] = str(value) if isinstance(value, Path) else value
    return yaml.safe_dump(values)


def value_of(config, key):
    steps = [0 if step == "0" else step for step in key.split(".")]
    value = reduce(lambda section, step: section[step], steps, config.model_dump(by_alias=True))
    return value.get_secret_value() if isinstance(value, SecretStr) else value


@pytest.mark.parametrize("key", KEYS)
def test_a_key_is_known_and_has_its_default(load, key):
    default, other, _ = KEYS[key]
    assert value_of(load(file_with(key, other)), key) == other
    if default is REQUIRED:
        with pytest.raises(ConfigError, match="is required"):
            load(file_with(key, None))
    else:
        assert value_of(load(LEAST), key) == default


@pytest.mark.parametrize("key", KEYS)
def test_a_key_is_named_by_its_tests_or_among_the_departures(key):
    place = CHECKOUT / KEYS[key][2]
    text = "".join(path.read_text() for path in sorted(place.glob("*.py")) or [place])
    if KEYS[key][2] == HERE:
        text = text.rpartition("def test_the_logins")[2]
    assert key.rpartition(".")[2] in text


@pytest.fixture(scope="module")
def reference(shared_data):
    folder = shared_data.parent / "reference"
    if not folder.is_dir():
        pytest.skip("the Log Ripper's pages are not beside this checkout")
    return folder


def test_no_key_of_the_reference_is_left_out(reference):
    text = (reference / "configuration.txt").read_text()
    tables = text[text.index("\nsource\n") : text.index("Metric families")]
    rows = re.findall(r"^\| ([a-z_.]+(?:,\s[a-z_.]+)*) \|(?:\n|\s)[a-zI][\w ()]* \|", tables, re.M)
    named = {name for row in rows for name in re.split(r",\s", row)}
    # The other rows are of target modes, and `tables` stands here by its entries.
    named -= {"informix", "odbc", "postgres", "db2", "kafka", "tables"}
    assert len(named) > 55
    assert [name for name in named if not any(key.endswith(f".{name}") for key in KEYS)] == []


def test_every_yaml_example_of_the_reference_loads(reference, load):
    pages = "\n".join(path.read_text() for path in sorted(reference.iterdir()))
    start = rf"^(?:{'|'.join(Config.model_fields)}):.*\n"
    examples = re.findall(rf"{start}(?:(?: +.*)?\n)*", pages, re.M)
    assert len(examples) >= 15
    for example in examples:
        assert load(example) != Config(), example


@pytest.mark.parametrize(
    ("threading", "pace"),
    [
        ({}, Pace(0, 256)),
        ({"cdc_timeout": 7}, Pace(7, 1)),
        ({"cdc_timeout": 0, "max_recs_per_read": 9}, Pace(5, 9)),
    ],
)
def test_the_threading_keys_set_the_pace_of_reads(threading, pace):
    assert Pace.of(Config(threading=threading).threading) == pace


def test_the_logins_take_the_file_before_the_environment(load, monkeypatch):
    monkeypatch.setenv("INFORMIXSERVER", "ol_env")
    for keys, server in [
        ("database: db", "ol_env"),
        ("database: db, server: ol_file", "ol_file"),
        ("database: db@ol_at", "ol_at"),
    ]:
        section = f"{{{keys}, host: 127.0.0.1, user: u, password: 0123456}}"
        config = load(f"source: {section}\ntarget: {{informix: {section}}}")
        target = Login.of_target(config.target.informix, config.target.tls)
        for login in (Login.of_source(config.source), target):
            assert (login.database, login.server) == ("db", server)
            assert (login.user, login.password) == ("u", "0123456")


def test_kafka_clients_get_their_brokers_and_name(load):
    config = load("target: {kafka: {brokers: 'a:1,b:2', topic: t, client_id: books}}")
    settings = client_settings(config.kafka)
    assert (settings["bootstrap.servers"], settings["client.id"]) == ("a:1,b:2", "books")
