"""What only Kafka's admin interface tells. Every method may raise KafkaException."""

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType  # type: ignore[attr-defined]

from oni_shared.config.kafka import KafkaConfig
from oni_shared.kafka import REQUEST_SECONDS, client_settings, error_of


class Admin:
    def __init__(self, kafka: KafkaConfig) -> None:
        self._kafka = kafka
        self._client = AdminClient(client_settings(kafka))

    def members(self, group: str) -> list[str]:
        """The host of each process in the group."""
        answers = self._client.describe_consumer_groups([group], request_timeout=REQUEST_SECONDS)
        return [member.host.lstrip("/") for member in answers[group].result().members]

    def retention(self) -> tuple[float, int]:
        """The topic's limits in seconds and in bytes. A negative one is no limit."""
        # Serves the client's log, which would otherwise pile up.
        self._client.poll(0)
        topic = ConfigResource(ResourceType.TOPIC, self._kafka.topic)
        answers = self._client.describe_configs([topic], request_timeout=REQUEST_SECONDS)
        try:
            settings = answers[topic].result()
        except KafkaException as exception:
            if error_of(exception).code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise
            # A sink's user need not have the DescribeConfigs right.
            return self._kafka.retention_hours * 3600, -1
        return int(settings["retention.ms"].value) / 1000, int(settings["retention.bytes"].value)
