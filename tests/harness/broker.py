"""Apache Kafka from its own jars, fetched with Maven. `python -m tests.harness.broker` runs one on port 9092."""

import base64
import hashlib
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient
from filelock import FileLock

GIVEN_BROKER = "STREAM_NB_TEST_KAFKA"
POM = Path(__file__).with_name("broker-pom.xml")
VERSION = re.search(r"kafka_[\d.]+</artifactId>\s*<version>(.+)<", POM.read_text())[1]
# A test broker lives for minutes and shares its cores with the code under test.
JAVA_OPTIONS = ["-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
PROPERTIES = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 2,
    "transaction.state.log.num.partitions": 2,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.index.size.max.bytes": 1 << 20,
    "num.network.threads": 2,
    "num.io.threads": 4,
}


def can_run_jars():
    return bool(shutil.which("java") and shutil.which("mvn"))


def kafka_jars():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stream-nb"
    folder = cache / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / "kafka.lock"):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=cache) as work:
                pom, jars = shutil.copy(POM, work), Path(work, "jars")
                fetch = ["dependency:copy-dependencies", f"-DoutputDirectory={jars}"]
                subprocess.run(["mvn", "-q", "-B", "-f", pom, *fetch], check=True)
                jars.rename(folder)
    return folder


def free_ports(count):
    """From below the ephemeral range, where no outgoing connection can take one before it is used."""
    ports = set()
    while len(ports) < count:
        with (
            suppress(OSError),
            socket.create_server(("127.0.0.1", 10_000 + secrets.randbelow(22_768))) as free,
        ):
            ports.add(free.getsockname()[1])
    return list(ports)


def _kafka_uuid():
    # A leading "-" would read as an option.
    return "A" + base64.urlsafe_b64encode(uuid.uuid4().bytes).decode()[1:22]


class Node:
    """One broker process, which keeps its data across restarts."""

    def __init__(self, folder, port, properties):
        self.folder, self.port, self.process = folder, port, None
        self.file = folder / "server.properties"
        folder.mkdir()
        lines = {**properties, "log.dirs": folder / "data"}.items()
        self.file.write_text("".join(f"{name}={value}\n" for name, value in lines))

    def _java(self, *arguments):
        quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
        with (self.folder / "log").open("ab") as log:
            command = ["java", *JAVA_OPTIONS, quiet, "-cp", f"{kafka_jars()}/*", *arguments]
            return subprocess.Popen(command, stdout=log, stderr=log)

    def format(self, *options):
        if self._java("kafka.tools.StorageTool", "format", "-c", self.file, *options).wait():
            raise RuntimeError(f"formatting failed:\n{self.log()}")

    def start(self):
        self.process = self._java("kafka.Kafka", self.file)

    def stop(self, how=signal.SIGKILL):
        if self.process:
            self.process.send_signal(how)
            self.process.wait()

    def log(self):
        return (self.folder / "log").read_text()[-4000:]


class Cluster:
    """Brokers on loopback. `properties` and `format_options` are added to those of every node.

    `node_properties` has a dict for each node. Listeners are added to the usual two.
    """

    def __init__(self, folder, size=1, port=None, properties=None, format_options=(), node_properties=None):
        ports = free_ports(2 * size)
        ports[0] = port or ports[0]
        voters = ",".join(f"{n}@127.0.0.1:{ports[size + n]}" for n in range(size))
        shared = {
            **PROPERTIES,
            "controller.quorum.voters": voters,
            "default.replication.factor": size,
            "offsets.topic.replication.factor": size,
            "transaction.state.log.replication.factor": size,
            "transaction.state.log.min.isr": size // 2 + 1,
            "min.insync.replicas": size // 2 + 1,
            **(properties or {}),
        }
        self.nodes = []
        cluster_id = _kafka_uuid()
        for n in range(size):
            own = {**shared, **(node_properties[n] if node_properties else {}), "node.id": n}
            usual = [f"PLAINTEXT://127.0.0.1:{ports[n]}", f"CONTROLLER://127.0.0.1:{ports[size + n]}"]
            own.setdefault("advertised.listeners", own.get("listeners"))
            for name in ("listeners", "advertised.listeners"):
                own[name] = ",".join(filter(None, [*usual, own.get(name)]))
            self.nodes.append(Node(Path(folder, f"node-{n}"), ports[n], own))
            self.nodes[n].format("-t", cluster_id, *format_options)
        self.servers = ",".join(f"127.0.0.1:{node.port}" for node in self.nodes)

    def wait_until_up(self, seconds=240):
        admin = AdminClient(
            {"bootstrap.servers": self.servers, "log_level": 0, "reconnect.backoff.max.ms": 500}
        )
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and all(node.process.poll() is None for node in self.nodes):
            try:
                if len(admin.list_topics(timeout=2).brokers) == len(self.nodes):
                    return
            except KafkaException:
                pass
            time.sleep(0.2)
        raise RuntimeError("Kafka did not start:\n" + "\n".join(node.log() for node in self.nodes))


@contextmanager
def running_cluster(**options):
    with tempfile.TemporaryDirectory(prefix="stream-nb-kafka-") as folder, ExitStack() as stack:
        cluster = Cluster(folder, **options)
        for node in cluster.nodes:
            node.start()
            stack.callback(node.stop)
        cluster.wait_until_up()
        yield cluster


class NoBroker(Exception):
    pass


def _docker_runs():
    import docker

    try:
        return docker.from_env(timeout=5).ping()
    except docker.errors.DockerException:
        return False


@contextmanager
def _container():
    from testcontainers.core.container import DockerContainer
    from testcontainers.core.wait_strategies import LogMessageWaitStrategy

    (port,) = free_ports(1)
    properties = {
        **PROPERTIES,
        "node.id": 0,
        "controller.quorum.voters": "0@localhost:9093",
        "listeners": f"PLAINTEXT://:{port},CONTROLLER://localhost:9093",
        "advertised.listeners": f"PLAINTEXT://127.0.0.1:{port}",
        "offsets.topic.replication.factor": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
    }
    container = DockerContainer(f"apache/kafka:{VERSION}").with_bind_ports(port, port)
    for name, value in properties.items():
        container.with_env("KAFKA_" + name.upper().replace(".", "_"), str(value))
    with container.waiting_for(LogMessageWaitStrategy("Kafka Server started")):
        yield f"127.0.0.1:{port}"


@contextmanager
def any_broker():
    """The bootstrap servers of the broker in STREAM_NB_TEST_KAFKA, else of a container, else of the jars."""
    if servers := os.environ.get(GIVEN_BROKER):
        yield servers
    elif _docker_runs():
        with _container() as servers:
            yield servers
    elif can_run_jars():
        with running_cluster() as cluster:
            yield cluster.servers
    else:
        raise NoBroker(
            "no Kafka broker: set STREAM_NB_TEST_KAFKA, start Docker, or install Java 17 and Maven"
        )


def main():
    if not can_run_jars():
        sys.exit("This needs Java 17 and Maven.")
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit())
    with running_cluster(port=9092) as cluster:
        print(f"Kafka is on {cluster.servers}. Ctrl-C stops it and deletes its data.", flush=True)
        cluster.nodes[0].process.wait()
        sys.exit(cluster.nodes[0].log())


if __name__ == "__main__":
    main()
