"""Debezium's events, as a consumer sees them."""

import json
from collections import Counter

from confluent_kafka.admin import AdminClient

from tests.support.topics import Topic


class Events:
    def __init__(self, pipeline, **settings):
        self._pipeline, self.prefix = pipeline, f"{pipeline.topic.name}-dbz"
        self.settings = pipeline.config["target"]["debezium"] = {"prefix": self.prefix, **settings}
        pipeline.sink["targets"] = {"debezium": {"group": self.prefix}}

    def start(self, *options, failpoint=""):
        return self._pipeline.start("oni-sink", "debezium", *options, failpoint=failpoint)

    def catch_up(self, failpoint=""):
        return self.start("--until-caught-up", failpoint=failpoint)

    def messages(self, name):
        """Each one's key and value."""
        messages = Topic(self._pipeline.kafka["brokers"], f"{self.prefix}.{name}").messages()
        return [tuple(part and json.loads(part) for part in (m.key(), m.value())) for m in messages]

    def payloads(self, name):
        return [tuple(part and part["payload"] for part in pair) for pair in self.messages(name)]

    def rows(self, table):
        """As one consumer has them by key, and another by adding and taking away."""
        by_key, counted = {}, Counter()
        for key, event in self.payloads(f"informix.{table}"):
            before, after = (event and event[side] for side in ("before", "after"))
            counted.subtract([tuple(before.values())] if before else [])
            counted.update([tuple(after.values())] if after else [])
            if key:
                by_key[str(key)] = after and tuple(after.values())
        assert not -counted
        assert not by_key or Counter(filter(None, by_key.values())) == +counted
        return +counted

    def offsets(self):
        return self._pipeline.topic.group_offsets(self.prefix)

    def close(self):
        admin = AdminClient({"bootstrap.servers": self._pipeline.kafka["brokers"]})
        names = [
            name for name in admin.list_topics(timeout=30).topics if name.startswith(self.prefix)
        ]
        for request in admin.delete_topics(names).values() if names else ():
            request.exception(30)
