"""Three private Kafka nodes, each a broker and a controller."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tests.support.pipeline import wait_until
from tests.support.stack import kafka_module

_SETTINGS = """\
node.id={number}
controller.quorum.voters={voters}
offsets.topic.replication.factor=3
transaction.state.log.replication.factor=3
transaction.state.log.min.isr=2
broker.session.timeout.ms=4000
leader.imbalance.check.interval.seconds=5
"""


class Cluster:
    name = "kafka"

    def __init__(self, folder, more_settings="", plugins=None):
        self.nodes = {n: kafka_module().Kafka(folder / f"node-{n}") for n in (1, 2, 3)}
        voters = ",".join(f"{n}@127.0.0.1:{k.port('controller')}" for n, k in self.nodes.items())
        for number, node in self.nodes.items():
            node.more_settings = _SETTINGS.format(number=number, voters=voters) + more_settings
            node.plugins = plugins
        self.address = ",".join(node.address() for node in self.nodes.values())

    def start(self):
        """Those that are down. Returns once every replica is in step."""
        down = [node for node in self.nodes.values() if not node.running()]
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda node: node.start(), down))
        for node in down:
            node.wait_until_ready()
        wait_until(self._is_whole, "every replica to be in step")

    def stop(self):
        # A clean stop of the last ones would wait for a quorum.
        for number in self.nodes:
            self.halt(number, crash=True)

    def halt(self, number, crash):
        if crash and (pid := self.nodes[number].running()):
            os.kill(pid, signal.SIGKILL)
        self.nodes[number].stop()

    def admin(self):
        up = ",".join(node.address() for node in self.nodes.values() if node.running())
        return AdminClient({"bootstrap.servers": up, "log_level": 0})

    def partitions(self, topic):
        return self.admin().list_topics(timeout=30).topics[topic].partitions

    def coordinator(self, log, name):
        """The leader of the partition of Kafka's own log to which Java's hash of the name leads."""
        code = sum(ord(c) * 31**n for n, c in enumerate(reversed(name))) % 2**32
        partitions = self.partitions(log)
        return partitions[min(code, 2**32 - code) % len(partitions)].leader

    def _is_whole(self):
        with suppress(KafkaException):
            found = self.admin().list_topics(timeout=5)
            partitions = (p for topic in found.topics.values() for p in topic.partitions.values())
            is_in_step = all(len(each.isrs) == len(each.replicas) for each in partitions)
            return len(found.brokers) == len(self.nodes) and is_in_step
        return False
