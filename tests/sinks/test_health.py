import logging
from time import monotonic

from oni_sinks.health import Health, Retention


def test_kafka_is_not_offline_while_it_delivers():
    health, asked = Health("postgres"), monotonic()
    health.kafka_is_offline("timed out", asked)
    assert health.status.problems
    health.kafka_has_delivered()
    health.kafka_is_offline("timed out", asked)
    assert not health.status.problems
    health.kafka_is_offline("timed out", monotonic())
    assert health.status.problems


def test_an_outage_keeps_its_start_and_is_logged_once(caplog):
    caplog.set_level(logging.INFO)
    health = Health("postgres")
    health.target_is_offline("connection lost")
    first = health.status
    health.target_is_offline("connection refused")
    health.kafka_is_up(Retention(3600))

    assert health.status.problems
    assert health.status.target_outage == (first.target_outage.since, "connection refused")
    assert health.status.retention.seconds_left == 3600

    health.target_is_up()
    assert not health.status.problems
    assert caplog.messages == [f"Unhealthy: {first.problems[0]}", "Healthy again."]
