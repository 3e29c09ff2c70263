"""Compares what a deployment published and stored with an undisturbed run of the pipeline on the same input."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import count
from operator import itemgetter

import orjson

from consumers.config.loading import parse_config
from consumers.errors import UserError
from consumers.kafka.connecting import connect
from consumers.kafka.service.recovery import read_shard
from consumers.kafka.service.topics import Names
from consumers.pipeline.exchange import Inbox
from consumers.pipeline.pipeline import Pipeline
from stream_nb.storage import pack


@dataclass
class Verdict:
    outputs: int = 0
    lost: int = 0
    duplicated: int = 0
    differences: list[str] = field(default_factory=list)

    def count(self, what, found, expected):
        found, expected = Counter(found), Counter(expected)
        if found != expected:
            example = next(iter(found - expected or expected - found))
            self.differences.append(f"the {what}, such as {example!r:.300}")
        self.outputs += expected.total()
        self.lost += (expected - found).total()
        self.duplicated += (found - expected).total()

    def compare(self, what, found, expected):
        if found != expected:
            self.differences.append(what)

    @property
    def passed(self):
        return self.outputs > 0 and not (self.lost or self.duplicated or self.differences)


def input_by_shard(topics, settings):
    """Each shard's records: as they are in a single partition, and otherwise by time."""
    config = parse_config(settings)
    records = [
        (one.timestamp()[1], topic, one.partition(), one.offset(), one.key(), one.value(), one.headers())
        for topic in (*config.input.topics, *config.label_topics)
        for one in topics.read(topic)
    ]
    records.sort(key=(lambda record: record[:4]) if config.label_topics else (lambda record: record[3]))
    return [[one for one in records if one[2] % config.shards == shard] for shard in range(config.shards)]


def heard_by_shard(topics, topic):
    """Of two shards, each hears the other."""
    shared = [
        (0, topic, one.partition(), one.offset(), None, one.value(), None) for one in topics.read(topic)
    ]
    return [[one for one in shared if one[2] != shard] for shard in range(2)]


def _with_heard(records, heard, seqs):
    """The input at the seqs that its outputs gave, and what the shard heard between."""
    free = (seq for seq in count() if seq not in seqs)
    placed = [*zip(sorted(seqs), records, strict=False), *zip(free, heard, strict=False)]
    return [one for _, one in sorted(placed, key=itemgetter(0))] + records[len(seqs) :]


def _seqs(shard, predictions, letters):
    headers = (dict(message.headers()) for message in letters)
    return {orjson.loads(value)["seq"] for value in _of_shard(predictions, shard)} | {
        int(one["stream-nb.seq"]) for one in headers if int(one["stream-nb.shard"]) == shard
    }


def _answered(value):
    answer = orjson.loads(value)
    return answer["learner"], answer["id"], *answer["source"].values()


def _letter_source(message):
    headers = {name: text.decode() for name, text in message.headers()}
    return headers["stream-nb.topic"], int(headers["stream-nb.partition"]), int(headers["stream-nb.offset"])


def _of_shard(values, shard):
    return [value for value in values if orjson.loads(value)["shard"] == shard]


def _counts(pipeline):
    """What does not depend on the order of partitions: records, events, dead letters and repeated labels."""
    labels = Counter()
    for sample in pipeline.metrics():
        if sample.metric.name == "late_labels":
            labels[sample.labels["learner"]] += sample.value * (
                sample.labels["outcome"] in ("duplicate", "contradiction")
            )
    return pipeline.seq, pipeline.events, pipeline.activity.dead_letters, labels


def _baskets(records):
    """Each is a shard, a key and a value. A large partial takes several records."""
    inbox = Inbox()
    joined = (inbox._completed((0, "", shard, 0, key, value, None)) for shard, key, value in records if value)
    partials = filter(None, joined)
    return [(name, repr(basket)) for name, data in partials for basket in data.get("baskets", ())]


def without_repeats(rules):
    """Of keys and values. One partial can end several slides, so a rule may go and come back at the same seq."""
    last, seqs = {}, {}
    for key, value in rules:
        seq = orjson.loads(value)["seq"] if value else seqs.get(key, 0)
        if last.get(key, b"") != value and seq >= seqs.get(key, 0):
            last[key], seqs[key] = value, seq
            yield key, value


def _check_gathering(verdict, topics, client, config, expected):
    """The shards' baskets mix in no fixed order, but each must be sent once and be mined once."""
    names = Names(config.name)
    baskets = _baskets((shard, *one) for shard, outputs in enumerate(expected) for one in outputs.partials)
    sent = ((one.partition(), one.key(), one.value()) for one in topics.read(names.partials))
    verdict.count("baskets sent", _baskets(sent), baskets)
    try:
        stored = read_shard(client, config, config.gathering_shard).pipeline
    except UserError as error:
        verdict.differences.append(str(error))
        return
    for name, total in Counter(name for name, _ in baskets).items():
        verdict.compare(f"the baskets that {name} mined", stored.learners[name].model.baskets.end, total)
    published = {rule.key: orjson.loads(rule.value) for rule in stored.republish_rules()}
    verdict.compare("the rules in force", topics.read_table(names.rules), published)
    written = [(one.key(), one.value()) for one in topics.read(names.rules)]
    verdict.count("rules", written, without_repeats(written))


def check(topics, settings, inputs, in_fixed_order):
    """With several partitions a shard, the order of live records is not fixed, so only counts are compared."""
    config = parse_config({**settings, "kafka": {"bootstrap.servers": topics.servers}})
    names, verdict = Names(config.name), Verdict()
    pipelines = [Pipeline(config.for_shard(shard), shard) for shard in range(config.shards)]
    for pipeline in pipelines:
        pipeline.go_live()  # as a worker does
    predictions, alerts = (
        [one.value() for one in topics.read(name)] for name in (names.predictions, names.alerts)
    )
    dead, heard = topics.read(names.dead_letters), heard_by_shard(topics, names.shared_labels)
    # When a shard hears a label depends on the other's pace, so the reference hears it when the shard did.
    expected = [
        pipeline.process(
            _with_heard(inputs[shard], heard[shard], _seqs(shard, predictions, dead))
            if in_fixed_order
            else inputs[shard] + heard[shard]
        )
        for shard, pipeline in enumerate(pipelines)
    ]
    shared = [one[5] for own in heard for one in own]
    told = (value for one in expected for value in one.shared_labels)
    verdict.count("shared labels", shared, told if in_fixed_order else set(shared))

    verdict.count(
        "predictions",
        map(_answered, predictions),
        (_answered(p) for one in expected for p in one.predictions),
    )
    letters = (letter.record[1:4] for one in expected for letter in one.dead_letters)
    verdict.count("dead letters", map(_letter_source, dead), letters)
    gathered = [alert for alert in alerts if config.learners[orjson.loads(alert)["learner"]].gathers]
    own = [alert.value for one in expected for alert in one.alerts]
    verdict.count("alerts", alerts, [*own, *set(gathered)] if in_fixed_order else set(alerts))

    with closing(connect(config.kafka)) as client:
        _check_gathering(verdict, topics, client, config, expected)
        for shard, (reference, outputs) in enumerate(zip(pipelines, expected, strict=True)):
            try:
                stored = read_shard(client, config, shard).pipeline
            except UserError as error:
                verdict.differences.append(str(error))
                continue
            counts = (_counts(one) for one in (stored, reference))
            verdict.compare(f"the records that shard {shard} applied", *counts)
            if in_fixed_order:
                verdict.compare(
                    f"the predictions of shard {shard}", _of_shard(predictions, shard), outputs.predictions
                )
                # A pickle's bytes depend on which of its strings are shared, so river's state shows in use.
                for name in (name for name, one in config.learners.items() if one.type != "river"):
                    states = (pack(one.learners[name].to_state()) for one in (stored, reference))
                    verdict.compare(f"the state of {name} on shard {shard}", *states)
                again = (
                    replace(one.process(inputs[shard][:300]), partials=[]) for one in (stored, reference)
                )
                verdict.compare(f"what shard {shard} answers next", *again)
    return verdict
