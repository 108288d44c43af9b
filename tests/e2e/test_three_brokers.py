"""A cluster as people host it. One test, so that parallel workers start it once."""

import logging
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka.admin import NewTopic

from oni_producer.outputs.kafka.topics import Topics
from oni_shared.config.kafka import KafkaConfig
from oni_shared.errors import OniError
from oni_shared.kafka.admin import Admin
from tests.support.cluster import Cluster
from tests.support.pipeline import Pipeline, wait_until
from tests.support.stack import kafka_module
from tests.support.topics import Topic

UNCLEAN = "unclean.leader.election.enable"


@pytest.fixture
def cluster(tmp_path):
    policy, jars = Path(__file__).with_name("HostedPolicy.java"), kafka_module().jars()
    subprocess.run(["javac", "-cp", jars / "*", "-d", tmp_path / "plugins", policy], check=True)
    own = Cluster(tmp_path, "create.topic.policy.class.name=HostedPolicy\n", tmp_path / "plugins")
    try:
        own.start()
        yield own
    finally:
        own.stop()


def topics(cluster, name):
    return Topics(KafkaConfig(brokers=cluster.address, topic=name), may_create=True)


def a_hosts_policy_is_met(cluster):
    assert topics(cluster, "hosted").settings("hosted.checkpoints")["cleanup.policy"] == "compact"


def weak_topics_are_noticed(cluster, caplog):
    admin = cluster.admin()
    wanted = [NewTopic("single", 1, 1), NewTopic("lax", 1, 3, config={UNCLEAN: "true"})]
    for answer in admin.create_topics(wanted).values():
        answer.result()
    time.sleep(1)
    with pytest.raises(OniError, match=f"--topic lax --add-config {UNCLEAN}=false"):
        topics(cluster, "lax")
    Topic(cluster.address, "lax").configure({UNCLEAN: "false"})
    time.sleep(1)
    with caplog.at_level(logging.WARNING):
        topics(cluster, "lax"), topics(cluster, "single"), topics(cluster, "sound")
    [lax, single] = [text for text in caplog.messages if text.startswith("Topic")]
    assert "--topic lax --add-config min.insync.replicas=2" in lax
    assert "single has one replica" in single


def no_topic_is_made_weaker(cluster, monkeypatch):
    wait_until(lambda: len(cluster.admin().list_topics(timeout=30).brokers) == 2, "its absence")
    with monkeypatch.context() as without_the_right:
        topics(cluster, "late")
        without_the_right.setattr(Admin, "broker_settings", lambda *_: {})
        made = topics(cluster, "later")
    for name in ("late", "later", "later.checkpoints", "later.control"):
        assert {len(each.replicas) for each in cluster.partitions(name).values()} == {3}
        assert made.settings(name)["min.insync.replicas"] == "2"


@pytest.mark.timeout(300)
def test_three_brokers(cluster, tmp_path, target, informix, caplog, monkeypatch):
    a_hosts_policy_is_met(cluster)
    weak_topics_are_noticed(cluster, caplog)

    informix.execute("CREATE TABLE t (id SERIAL PRIMARY KEY)")
    with closing(Pipeline(tmp_path, "flow", cluster.address, target)) as pipeline:
        pipeline.config["source"] = informix.settings | {"snapshot": "initial"}
        pipeline.config["buffering"] = {"target_check_seconds": 1}
        producer, sink = pipeline.start("oni-producer"), pipeline.follow()
        wait_until(lambda: "Loaded" in sink.log, "the load")
        cluster.halt(cluster.coordinator("__consumer_offsets", "flow"), crash=True)
        no_topic_is_made_weaker(cluster, monkeypatch)
        for count in range(1, 16):
            informix.execute("INSERT INTO t VALUES (0)")
            wait_until(lambda n=count: len(target.query("SELECT 1 FROM t")) == n, "a row")
            news = [line for line in sink.log.splitlines() if "ealthy" in line]
            assert not news or "Healthy again" in news[-1], sink.log
            time.sleep(1)
        assert (producer.process.poll(), sink.process.poll()) == (None, None)
