"""The compose file, as docker-compose reads it. No container is started."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from oni_shared.config import load_config

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "oni-stack"


@pytest.fixture(scope="module")
def services_of():
    program = CACHE / "compose/bin/docker-compose"
    if not program.exists():
        assert shutil.which("micromamba"), "docker-compose is fetched with micromamba. Install it."
        create = ["micromamba", "create", "-q", "-y", "-p", program.parents[1]]
        channel = ["--override-channels", "-c", "conda-forge"]
        subprocess.run([*create, *channel, "docker-compose"], check=True)

    def read(profile):
        command = [program, "-f", "docker-compose.kafka.yml", "--profile", profile, "config"]
        ended = subprocess.run([*command, "--format", "json"], cwd=CHECKOUT, capture_output=True)
        assert (ended.returncode, ended.stderr) == (0, b"")
        return json.loads(ended.stdout)["services"]

    return read


@pytest.fixture(scope="module")
def services(services_of):
    return services_of("*")


def mounts(service):
    bound = [volume for volume in service["volumes"] if volume["type"] == "bind"]
    return {volume["target"]: Path(volume["source"]) for volume in bound}


@pytest.mark.parametrize(
    ("profile", "added"),
    [
        ("", set()),
        ("postgres", {"postgres"}),
        ("informix", {"informix"}),
        ("oni", {"informix", "postgres", "producer", "sink"}),
        ("monitoring", {"prometheus", "grafana"}),
    ],
)
def test_a_profile_adds_its_services_to_kafka(services_of, profile, added):
    assert set(services_of(profile)) == {"kafka", *added}


def test_every_port_is_published_on_loopback(services):
    ports = [port for service in services.values() for port in service["ports"]]
    assert {port.get("host_ip") for port in ports} == {"127.0.0.1"}


def test_every_mounted_file_exists(services):
    sources = [path for service in services.values() for path in mounts(service).values()]
    assert [path for path in sources if not path.exists()] == []
    informix = services["informix"]
    script = mounts(informix)["/opt/ibm/config/" + informix["environment"]["RUN_FILE_POST_INIT"]]
    assert os.access(script, os.X_OK)


def test_the_programs_configuration_agrees_with_the_services(services, caplog):
    config = load_config(mounts(services["producer"])["/etc/oni/cfg.yml"])
    assert caplog.messages == []

    listeners = services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"].split(",")
    assert f"CONTAINERS://{config.kafka.brokers}" in listeners
    postgres = config.target.postgres
    for server in (config.source, postgres):
        assert services[server.host]["ports"][0]["target"] == server.port
    assert services[postgres.host]["environment"] == {
        "POSTGRES_DB": postgres.database,
        "POSTGRES_USER": postgres.user,
        "POSTGRES_PASSWORD": postgres.password.get_secret_value(),
    }

    scraping = mounts(services["prometheus"])["/etc/prometheus/prometheus.yml"].read_text()
    jobs = yaml.safe_load(scraping)["scrape_configs"]
    scraped = {t for job in jobs for group in job["static_configs"] for t in group["targets"]}
    served = config.monitoring.prometheus
    assert scraped == {f"producer:{served.port}", f"sink:{served.sink_ports['postgres']}"}


def test_grafana_finds_its_dashboards(services):
    mounted = mounts(services["grafana"])
    [path] = mounted["/etc/grafana/provisioning"].glob("dashboards/*")
    [provider] = yaml.safe_load(path.read_text())["providers"]
    assert list(mounted[provider["options"]["path"]].glob("*.json"))


def test_the_set_up_script_leaves_the_shell_that_sources_it_as_it_was():
    commands = "dbaccess() { :; }; onmode() { echo onmode $1; }; touch() { echo ready; }"
    script = f"{commands}; . share/compose/informix/prepare.sh; false; echo on$unset"
    environment = {"INFORMIXDIR": "/nowhere"}
    ended = subprocess.run(
        ["/bin/bash", "-c", script], cwd=CHECKOUT, env=environment, capture_output=True
    )
    assert ended.stdout == b"onmode -l\nready\non\n"
