"""The consumer groups that read the topic, and what each has yet to read."""

from collections.abc import Collection, Iterator
from contextlib import closing

from confluent_kafka import ConsumerGroupState, ConsumerGroupTopicPartitions, KafkaException
from confluent_kafka.admin import AclOperation, AdminClient  # type: ignore[attr-defined]  # public, but not in __all__

from oni_producer.outputs.kafka.checkpoint import TableEntry
from oni_producer.outputs.kafka.topics import Topics
from oni_shared.config.kafka import KafkaConfig
from oni_shared.errors import OniError
from oni_shared.kafka.admin import Admin
from oni_shared.kafka.clients import REQUEST_SECONDS
from oni_shared.kafka.reader import TopicReader


def groups_behind(
    kafka: KafkaConfig, topics: Topics, tables: Collection[TableEntry]
) -> Iterator[tuple[str, str]]:
    """Each group that has not consumed every change of these tables, with one such table."""
    keys = {table.full_name.encode() for table in tables}
    firsts = topics.offsets(kafka.topic, topics.partitions, "earliest")
    lasts = topics.offsets(kafka.topic, topics.partitions, "latest")
    ends = {table.partition: lasts[table.partition] for table in tables}
    for group, offsets in sorted(group_offsets(kafka).items()):
        # An offset past the end was taken from an earlier topic of this name.
        starts = {
            p: offsets[p] if firsts[p] <= offsets.get(p, -1) <= end else firsts[p]
            for p, end in ends.items()
        }
        with closing(TopicReader(kafka).starting(starts)) as reader:
            unread = (message.key() for message in reader.read_to(ends))
            key = next((key for key in unread if key in keys), None)
        if key:
            yield group, key.decode()


def group_offsets(kafka: KafkaConfig) -> dict[str, dict[int, int]]:
    """Of each group with offsets on the topic, or with a member that has yet to commit any."""
    admin = Admin(kafka).client
    _require_sight_of_all_groups(admin)
    listing = admin.list_consumer_groups(request_timeout=REQUEST_SECONDS).result()
    if listing.errors:
        raise KafkaException(listing.errors[0])
    found: dict[str, dict[int, int]] = {}
    if active := [g.group_id for g in listing.valid if g.state != ConsumerGroupState.EMPTY]:
        described = admin.describe_consumer_groups(active, request_timeout=REQUEST_SECONDS)
        for group, description in described.items():
            for member in description.result().members:
                if any(place.topic == kafka.topic for place in member.assignment.topic_partitions):
                    found[group] = {}
    for listed in listing.valid:
        group = listed.group_id
        answers = admin.list_consumer_group_offsets(
            [ConsumerGroupTopicPartitions(group)], request_timeout=REQUEST_SECONDS
        )
        for place in answers[group].result().topic_partitions:
            if place.topic == kafka.topic and place.offset >= 0:
                found.setdefault(group, {})[place.partition] = place.offset
    return found


def _require_sight_of_all_groups(admin: AdminClient) -> None:
    """Otherwise Kafka leaves groups out of its list without a word."""
    cluster = admin.describe_cluster(
        request_timeout=REQUEST_SECONDS, include_authorized_operations=True
    ).result()
    if AclOperation.DESCRIBE not in (cluster.authorized_operations or ()):
        raise OniError(
            "Kafka does not show this user every consumer group, so no table was moved. "
            "Grant it Describe on the cluster and on all groups (docs/kafka.md)."
        )
