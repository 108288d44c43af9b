import logging

from oni_sinks.health import Health, Retention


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
