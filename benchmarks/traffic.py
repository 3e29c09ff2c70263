"""Events at a steady rate, and the times at which a read-committed consumer sees their predictions."""

import threading
import time
from contextlib import contextmanager
from itertools import cycle, islice

from confluent_kafka import TopicPartition

from tests.harness.topics import wait_for

_TIMED_A_SECOND = 1000


class Traffic:
    """`timings` has (sent, seen) for about a thousand events a second, in the order seen."""

    def __init__(self, deployment, values, rate):
        self._deployment, self._values, self._rate = deployment, values, rate
        self._sent, self.timings = {}, []
        self.sending, self.watching = True, True
        self._producer = deployment.topics.producer(**{"linger.ms": 0, "queue.buffering.max.messages": 0})

    def send(self):
        deployment, values, count = self._deployment, cycle(self._values), 0
        stride, run, started = max(round(self._rate / _TIMED_A_SECOND), 1) | 1, id(self), time.perf_counter()
        while self.sending:
            due = int((time.perf_counter() - started) * self._rate) - count
            for value in islice(values, due):
                key = None
                if count % stride == 0:
                    key = b"%d %d" % (run, count)
                    self._sent[key] = time.perf_counter()
                self._producer.produce(deployment.input, value, key, count % deployment.partitions)
                count += 1
            self._producer.poll(0)
            time.sleep(0.001)
        self._producer.flush()

    def watch(self, consumer):
        while self.watching:
            if (first := consumer.poll(0.1)) is not None:
                messages, seen = [first, *consumer.consume(5000, 0)], time.perf_counter()
                keys = (key for message in messages if (key := message.key()) in self._sent)
                self.timings += [(self._sent.pop(key), seen) for key in keys]

    def all_answered(self):
        return not self._sent


@contextmanager
def steady_traffic(deployment, values, rate):
    """Sends until the block ends, and then waits for the last prediction."""
    traffic, output = Traffic(deployment, values, rate), f"{deployment.name}.predictions"
    consumer = deployment.topics.consumer()
    partitions = [TopicPartition(output, number) for number in range(deployment.partitions)]
    for partition in partitions:
        partition.offset = consumer.get_watermark_offsets(partition)[1]
    consumer.assign(partitions)
    consumer.poll(0.7)
    sender = threading.Thread(target=traffic.send, daemon=True)
    watcher = threading.Thread(target=traffic.watch, args=[consumer], daemon=True)
    sender.start()
    watcher.start()
    try:
        yield traffic
        traffic.sending = False
        sender.join()
        wait_for(traffic.all_answered, "the last predictions")
    finally:
        traffic.sending = traffic.watching = False
        watcher.join()
        consumer.close()
