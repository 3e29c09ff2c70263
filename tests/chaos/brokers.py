"""A cluster that the workers reach through relays, and the faults that strike it."""

import shutil
import signal
import time
from contextlib import closing, contextmanager

from confluent_kafka import Consumer, KafkaException, TopicPartition

from tests.chaos.proxy import Proxy
from tests.harness.broker import free_ports, running_cluster

OFFSETS_TOPIC = "__consumer_offsets"
GROUPS = ["b", "a"]
"""One on each partition of that topic, by Java's hash of the name."""


class Brokers:
    def __init__(self, cluster, proxies):
        self.cluster, self._proxies = cluster, proxies
        self.relayed_servers = ",".join(f"127.0.0.1:{proxy.port}" for proxy in proxies)

    def cut_connections(self, chance):
        for proxy in self._proxies:
            proxy.losing_replies = True
        time.sleep(chance.choice([0, 0.5, 2, 5]))
        for proxy in self._proxies:
            proxy.cut()

    def restart_one(self, chance, topics):
        self._restart([chance.choice(self.cluster.nodes)], signal.SIGTERM, topics)

    def restart_all(self, topics):
        self._restart(self.cluster.nodes, signal.SIGKILL, topics)

    def lose_leader(self, topic, topics, while_down):
        leader = topics.admin.list_topics(topic, timeout=60).topics[topic].partitions[0].leader
        self._restart([self.cluster.nodes[leader]], signal.SIGKILL, topics, while_down)

    def _restart(self, nodes, how, topics, while_down=lambda: None):
        for node in nodes:
            node.stop(how)
        while_down()
        for node in nodes:
            node.start()
        self.cluster.wait_until_up()

        deadline = time.monotonic() + 40
        while stuck := _out_of_sync(topics) or _not_coordinating(topics):
            if time.monotonic() > deadline:
                # Until it restarts, a follower that meets a stale leader epoch can give a partition up, and the
                # leader of the groups' offsets can refuse every client.
                print(f"Broker {min(stuck)} did not come back whole, and is started again.", flush=True)
                self._restart([self.cluster.nodes[min(stuck)]], signal.SIGKILL, topics)
            time.sleep(0.3)

    def keep_logs(self, folder):
        for number, node in enumerate(self.cluster.nodes):
            shutil.copy(node.folder / "log", folder / f"broker-{number}.log")


def _out_of_sync(topics):
    found = topics.admin.list_topics(timeout=60).topics.values()
    return {
        node
        for topic in found
        for one in topic.partitions.values()
        for node in set(one.replicas) - set(one.isrs)
    }


def _not_coordinating(topics):
    """Asked by a new client, past the relays, of groups that no worker uses."""
    found = topics.admin.list_topics(timeout=60).topics.get(OFFSETS_TOPIC)
    for number, partition in found.partitions.items() if found else ():
        settings = {"bootstrap.servers": topics.servers, "group.id": GROUPS[number], "log_level": 0}
        with closing(Consumer(settings)) as consumer:
            try:
                consumer.committed([TopicPartition(OFFSETS_TOPIC, 0)], timeout=5)
            except KafkaException:
                return {partition.leader}
    return set()


@contextmanager
def relayed_cluster(size=3):
    ports = free_ports(size)
    proxies = [Proxy(port) for port in ports]
    shared = {
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,RELAYED:PLAINTEXT",
        "group.min.session.timeout.ms": 1000,
        "broker.session.timeout.ms": 5000,
        "broker.heartbeat.interval.ms": 1000,
    }
    own = [
        {
            "listeners": f"RELAYED://127.0.0.1:{port}",
            "advertised.listeners": f"RELAYED://127.0.0.1:{proxy.port}",
        }
        for port, proxy in zip(ports, proxies, strict=True)
    ]
    with running_cluster(size=size, properties=shared, node_properties=own) as cluster:
        yield Brokers(cluster, proxies)
