import pytest
from confluent_kafka.admin import ConfigResource

from oni_producer.outputs.kafka.topics import Topics
from oni_shared.config.kafka import KafkaConfig
from oni_shared.errors import OniError
from tests.support.pipeline import wait_until


def settings_of(stream, topic):
    resource = ConfigResource("topic", topic.name)
    found = stream.admin.describe_configs([resource])[resource].result()
    return {name: entry.value for name, entry in found.items()}


def test_topics_are_created_as_configured(stream):
    stream.publish(retention_hours=2, max_message_bytes=100_000, partitions=2)
    assert stream.checkpoint()["since"] == [1, 1]
    assert settings_of(stream, stream.topic).items() >= {
        ("cleanup.policy", "delete"),
        ("retention.ms", "7200000"),
        ("max.message.bytes", "100000"),
        ("min.insync.replicas", "1"),
    }
    assert settings_of(stream, stream.checkpoints)["cleanup.policy"] == "compact"


@pytest.mark.parametrize("settings", [{"create_topics": False}, {"replication_factor": 9}])
def test_topics_that_cannot_be_created_are_asked_for(stream, settings):
    with pytest.raises(OniError) as raised:
        stream.publish(**settings)
    _, data, checkpoints = str(raised.value).splitlines()
    assert f"--create --topic {stream.topic.name} --partitions 3" in data
    assert f"--topic {stream.checkpoints.name} --partitions 1" in checkpoints
    assert "--config cleanup.policy=compact" in checkpoints


@pytest.mark.parametrize(
    ("which", "partitions", "policy", "message"),
    [
        ("topic", 1, "compact,delete", "is compacted"),
        ("checkpoints", 1, "delete", "would discard the checkpoint"),
        ("checkpoints", 1, "compact,delete", "would discard the checkpoint"),
        ("checkpoints", 2, "compact", "must have one"),
    ],
)
def test_an_unfit_topic_is_refused(stream, which, partitions, policy, message):
    getattr(stream, which).create(partitions, **{"cleanup.policy": policy})
    with pytest.raises(OniError, match=message):
        stream.publish()


def test_a_topic_created_again_is_not_taken_for_the_old_one(stream):
    def create_again():
        name = stream.topic.name
        stream.admin.delete_topics([name])[name].result()
        stream.topic.create(3)
        wait_until(lambda: name in stream.admin.list_topics(timeout=30).topics, "the new topic")

    stream.source.once(create_again)
    stream.source.insert("a")
    for _ in ("while running", "at start-up"):
        with pytest.raises(OniError, match="deleted and created again"):
            stream.publish(mark_interval_ms=1)
    assert stream.topic.messages() == []


def test_a_time_out_that_the_broker_forbids_is_not_retried(stream):
    with pytest.raises(OniError, match=r"Lower target\.kafka\.transaction_timeout_ms"):
        stream.publish(transaction_timeout_ms=100_000_000)


def test_a_cluster_between_controllers_has_not_lost_its_topic(stream, monkeypatch):
    kafka = KafkaConfig(**stream.settings)
    topics, real = Topics(kafka, may_create=True), Topics.metadata

    def during_an_election(*arguments):
        found = real(*arguments)
        found.controller_id = -1
        return found

    monkeypatch.setattr(Topics, "metadata", during_an_election)
    assert Topics(kafka, may_create=False).topic_id == topics.topic_id
    assert not topics.has_changed()
