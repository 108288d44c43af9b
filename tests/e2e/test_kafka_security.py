"""SASL_SSL with SCRAM on a private broker, under just the ACLs that docs/kafka.md lists."""

import re
from base64 import urlsafe_b64decode
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ConfigResource,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from oni_producer.outputs.kafka.moving import move_tables
from oni_shared.config.kafka import KafkaConfig
from oni_shared.errors import OniError
from oni_shared.kafka.clients import client_settings
from tests.producer.kafka.stream import Stream
from tests.support.certificates import certificate
from tests.support.oauth import Provider
from tests.support.pipeline import Pipeline, wait_until
from tests.support.stack import kafka_module
from tests.support.workload import Workload

CHECKOUT = Path(__file__).parents[2]
PASSWORD = "correct-horse-9"
SECURE = """\
listeners=PLAINTEXT://{{broker}},CONTROLLER://{{controller}},SASL_SSL://{address}
advertised.listeners=PLAINTEXT://{{broker}},SASL_SSL://{address}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL
ssl.keystore.type=PEM
ssl.keystore.location={keystore}
sasl.enabled.mechanisms=SCRAM-SHA-512,OAUTHBEARER
listener.name.sasl_ssl.oauthbearer.sasl.jaas.config=\\
org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required \\
unsecuredLoginStringClaim_sub="broker";
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=\\
org.apache.kafka.common.security.scram.ScramLoginModule required;
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
# The plain listener is the administrator's.
super.users=User:ANONYMOUS;User:oauth
"""
RESOURCES = {
    "topic": ResourceType.TOPIC,
    "group": ResourceType.GROUP,
    "transactional-id": ResourceType.TRANSACTIONAL_ID,
    "cluster": ResourceType.BROKER,
}
DOCUMENTED = [
    (role, resource, name, operation)
    for role, resource, name, operations in re.findall(
        r"^\| (producer|sink|move) \| (\S+) \| `(\S+)` \| (.+) \|$",
        (CHECKOUT / "docs/kafka.md").read_text(),
        re.MULTILINE,
    )
    for operation in operations.split(", ")
]
NEEDED = [acl for acl in DOCUMENTED if acl[2] != "oni_cdc.control"]
READ_TOPIC = ("producer", "topic", "oni_cdc", "Read")


class Cluster:
    def __init__(self, brokers, secure, authority):
        self.brokers = brokers
        self._admin = AdminClient({"bootstrap.servers": self.brokers, "log_level": 2})
        self._secure = secure
        self._authority = authority

    def user(self, topic, *roles, without=None, among=DOCUMENTED):
        """The settings of a new user, with the documented ACLs of these roles."""
        user = "-".join((topic, *roles))
        scram = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        credentials = [UserScramCredentialUpsertion(user, scram, PASSWORD.encode())]
        self._admin.alter_user_scram_credentials(credentials)[user].result()
        acls = [_acl(user, topic, *a[1:]) for a in among if a[0] in roles and a != without]
        for answer in self._admin.create_acls(acls).values():
            answer.result()
        theirs = AclBindingFilter(
            *(ResourceType.ANY, None, ResourcePatternType.ANY),
            *(f"User:{user}", None, AclOperation.ANY, AclPermissionType.ANY),
        )
        wait_until(lambda: len(self._admin.describe_acls(theirs).result()) == len(acls), "ACLs")
        return {
            "brokers": self._secure,
            "security_protocol": "SASL_SSL",
            "sasl_mechanism": "scram-sha-512",
            "sasl_username": user,
            "sasl_password": PASSWORD,
            "properties": {"ssl.ca.location": str(self._authority), "debug": "security,conf"},
        }

    def by_token(self, mechanism, properties):
        login = {"security_protocol": "SASL_SSL", "sasl_mechanism": mechanism}
        trust = {"ssl.ca.location": str(self._authority)}
        return {"brokers": self._secure, **login, "properties": trust | properties}


def _acl(user, topic, resource, name, operation):
    name = name.replace("oni_cdc", topic).replace("oni-sink-postgres", topic)
    operation = AclOperation[operation.replace("Configs", "_configs").upper()]
    return AclBinding(
        *(RESOURCES[resource], name, ResourcePatternType.LITERAL),
        *(f"User:{user}", "*", operation, AclPermissionType.ALLOW),
    )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secure")
    shown, keystore = certificate(folder, "broker"), folder / "keystore.pem"
    keystore.write_text(shown.key.read_text() + shown.cert.read_text())
    service = kafka_module().Kafka(folder)
    address = f"127.0.0.1:{service.port('secure')}"
    service.more_settings = SECURE.format(address=address, keystore=keystore)
    try:
        service.start()
        service.wait_until_ready()
        yield Cluster(service.address(), address, shown.cert)
    finally:
        service.stop()


@pytest.fixture
def pipeline(tmp_path, unique_name, cluster, target):
    with closing(Pipeline(tmp_path, unique_name, cluster.brokers, target)) as running:
        running.config["logging"]["verbose"] = True
        running.capture.table("t", {"id": "integer"})
        running.capture.save()
        yield running
    for log in tmp_path.glob("*.log"):
        assert PASSWORD not in log.read_text()


def test_the_documented_acls_are_enough(cluster, pipeline, unique_name):
    workload = Workload(pipeline.capture, "secure")
    workload.run(200)
    pipeline.kafka.update(cluster.user(unique_name, "producer"))
    pipeline.produce().succeeds()
    pipeline.kafka.update(cluster.user(unique_name, "sink"))
    pipeline.catch_up().succeeds()
    pipeline.assert_replicated(workload)

    sink = AdminClient(client_settings(KafkaConfig(**pipeline.kafka)))
    topic = ConfigResource(ResourceType.TOPIC, unique_name)
    assert sink.describe_configs([topic])[topic].result()["retention.ms"].value == "604800000"
    assert sink.describe_consumer_groups([unique_name])[unique_name].result().members == []

    mover = pipeline.kafka | cluster.user(unique_name, "producer", "move")
    move_tables(KafkaConfig(**mover, table_groups=[["*"]]))

    reset = ConsumerGroupTopicPartitions(unique_name, [TopicPartition(unique_name, 0, 1)])
    sink.alter_consumer_group_offsets([reset])[unique_name].result()
    assert pipeline.topic.group_offsets(unique_name)[0] == 1


@pytest.mark.parametrize("fault", ["password", "authority"])
def test_a_bad_login_stops_both_programs(cluster, pipeline, unique_name, tmp_path, fault):
    pipeline.kafka.update(cluster.user(unique_name, "producer"))
    if fault == "password":
        pipeline.kafka["sasl_password"] = f"{PASSWORD}0"
        words = "refused access", "sasl_password"
    else:
        pipeline.kafka["properties"]["ssl.ca.location"] = str(certificate(tmp_path, "other").cert)
        words = "certificate verify failed", "ssl.ca.location"
    for run in (pipeline.produce(), pipeline.follow()):
        run.fails(*words, code=2 if fault == "password" else 1)
        assert "[WARNING]" not in run.log


@pytest.mark.parametrize(
    "acl", [a for a in NEEDED if a[0] == "producer" and a != READ_TOPIC], ids="-".join
)
def test_the_producer_stops_without_any_one_acl(cluster, unique_name, acl):
    stream = Stream(cluster.brokers, unique_name)
    stream.source.insert("a")
    remedy = "kafka-topics.sh" if acl[3] == "Create" else f"ACLs on the {acl[1].replace('-', ' ')}"
    with pytest.raises(OniError, match=remedy):
        stream.publish(**cluster.user(unique_name, "producer", without=acl))


@pytest.mark.parametrize(
    "acl", [READ_TOPIC, *(a for a in DOCUMENTED if a[0] == "move")], ids="-".join
)
def test_a_move_does_not_pass_over_a_group_that_it_cannot_see(cluster, unique_name, acl):
    stream = Stream(cluster.brokers, unique_name)
    stream.source.insert("a", "b")
    stream.publish()
    stream.add_partitions(7)
    stream.commit_offsets(unique_name, {0: 0})
    settings = stream.settings | cluster.user(unique_name, "producer", "move", without=acl)
    with pytest.raises(OniError, match=r"docs/kafka\.md"):
        move_tables(KafkaConfig(**settings))


@pytest.mark.parametrize(
    "acl", [a for a in NEEDED if (a[0], a[3]) == ("sink", "Read")], ids="-".join
)
def test_a_sink_that_may_not_read_stops(cluster, pipeline, unique_name, acl):
    Stream(cluster.brokers, unique_name).publish()
    pipeline.kafka.update(cluster.user(unique_name, "sink", without=acl))
    pipeline.follow().fails(f"ACLs on the {acl[1]}")


def test_changes_flow_without_the_control_topic(cluster, pipeline, unique_name):
    table = pipeline.capture.table("u", {"id": "integer"}, ["id"])
    pipeline.capture.insert(table, [1])
    for role, start in (("producer", pipeline.produce), ("sink", pipeline.catch_up)):
        pipeline.kafka.update(cluster.user(unique_name, role, among=NEEDED))
        start().succeeds()
    pipeline.assert_rows(table, [1])


def test_a_sink_that_may_see_its_group_but_not_join_it_stops(cluster, pipeline, unique_name):
    Stream(cluster.brokers, unique_name).publish()
    joining = ("sink", "group", "oni-sink-postgres", "Read")
    pipeline.kafka.update(cluster.user(unique_name, "sink", "move", without=joining))
    pipeline.follow().fails("ACLs on the group")


@pytest.fixture
def provider(cluster, pipeline):
    with closing(Provider(PASSWORD)) as provider:
        pipeline.kafka.update(cluster.by_token("OAUTHBEARER", provider.properties))
        yield provider


def test_oauth_waits_out_its_providers_outage(pipeline, provider):
    table = pipeline.capture.table("u", {"id": "integer"})
    pipeline.capture.insert(table, (1,))
    pipeline.kafka["flush_timeout_ms"] = 2000
    producer, sink = pipeline.produce(), pipeline.follow()
    for run in (producer, sink):
        run.wait_until(lambda run=run: "[WARNING]" in run.log, "a warning")
    provider.status = 503
    provider.start()
    producer.wait_until(lambda: provider.asked >= 2, "tries")
    provider.status = 200
    producer.succeeds()
    sink.wait_until(lambda: pipeline.target.rows(table), "the row")
    sink.stop()


def test_a_secret_that_the_provider_refuses_stops_both_programs(pipeline, provider):
    provider.start()
    pipeline.kafka["properties"]["sasl.oauthbearer.client.secret"] = f"not-{PASSWORD}"
    for run in (pipeline.produce(), pipeline.follow()):
        run.fails("invalid_client", "sasl.oauthbearer", code=2)


def test_msk_iam_offers_a_token_that_is_signed_with_the_keys(cluster, pipeline, monkeypatch):
    """No broker here can check one, so it is refused."""
    keys = {"ACCESS_KEY_ID": "AKIDEXAMPLE", "SECRET_ACCESS_KEY": PASSWORD}
    for name, text in (keys | {"EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(f"AWS_{name}", text)
    pipeline.kafka.update(cluster.by_token("aws_msk_iam", {}), aws_region="eu-west-1")
    token, _ = client_settings(KafkaConfig(**pipeline.kafka))["oauth_cb"]("")
    url = urlsplit(urlsafe_b64decode(f"{token}==").decode())
    assert url.hostname == "kafka.eu-west-1.amazonaws.com"
    assert parse_qs(url.query)["X-Amz-Credential"][0].startswith("AKIDEXAMPLE/")
    for run in (pipeline.produce(), pipeline.follow()):
        run.fails("refused access", "invalid_token", code=2)
