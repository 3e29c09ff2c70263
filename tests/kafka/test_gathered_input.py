"""The merge of partials, and what the gathering shard makes of it, against one shard that reads everything."""

import random
from collections import Counter
from types import SimpleNamespace

import pytest

from consumers.config.loading import parse_config
from consumers.kafka.client import Progress
from consumers.kafka.service import gathering
from consumers.pipeline.exchange import GREETING
from consumers.pipeline.pipeline import Pipeline
from consumers.records import Outputs
from consumers.state.entries import JournalEntry
from consumers.state.resharding import Homes, Move, resharded
from tests.harness.pipelines import parsed, record, restarted
from tests.learners.test_incidents import payments

START, MINUTE, YEAR, SHARDS, PER_MINUTE = 1_700_000_400_000, 60_000, 365 * 86_400_000, 3, 200
MINER = {"type": "apriori", "items": "items", "window": "5m", "slide": "1m", "max_length": 2}
MINER |= {
    "min_confidence": 0.01,
    "min_lift": 0,
    "publish": "all",
    "tolerance": 0,
    "min_count": 1,
    "alerts": False,
}


class Deployment:
    """Shards, and a gathering shard that reads their partials as a broker might hand them over."""

    def __init__(self, learners, **source):
        config = parse_config({"shards": SHARDS, "learners": learners, "input": {"time": "at"} | source})
        self.alone = Pipeline(config.model_copy(update={"shards": 1}))
        *self.shards, self.gathering = (Pipeline(config.for_shard(n), n) for n in range(SHARDS + 1))
        self.outputs, self.behind, self._chance = Outputs(), set(), random.Random(0)
        self._sent, self._read, self._paused = [[GREETING] for _ in self.shards], [0] * SHARDS, {}
        self._lanes = [("shop.partials", n) for n in range(SHARDS)]
        layout = SimpleNamespace(shards=SHARDS, partitions=lambda shard: [("events", shard)])
        starts = dict.fromkeys(self._lanes, 0)
        self._input = gathering.GatheredInput(self, self.committed, "shop", layout, self, starts)

    def feed(self, shard, batches):
        for batch in batches:
            outputs = self.shards[shard].process(batch)
            self._sent[shard] += outputs.partials
            self.outputs.predictions += outputs.predictions

    def gather(self):
        """All goes through the journal, and some through a snapshot."""
        quiet = 0
        while (quiet := quiet + 1) < 30:
            if records := self._input.take(self._chance.randint(1, 20), 0):
                (entry := JournalEntry()).add(records, Outputs(), 0)
                self.outputs.add(self.gathering.process(entry.records()))
                self.gathering = restarted(self.gathering) if self._chance.random() < 0.1 else self.gathering
                quiet = 0

    def poll(self, limit, seconds):
        n = self._chance.randrange(SHARDS)
        first = self._read[n]
        some = [] if self._paused.get(n) else self._sent[n][first : first + self._chance.randint(1, 9)]
        self._read[n] += len(some)
        return [(0, "shop.partials", n, first + row, *one, None) for row, one in enumerate(some)]

    def progress(self):
        return {at: Progress(self._read[at[1]], len(self._sent[at[1]])) for at in self._lanes}

    def pause(self, at, paused):
        self._paused[at[1]] = paused

    def log_offsets(self, partitions, which):
        return {at: len(self._sent[at[1]]) if at in self._lanes else 1 for at in partitions}

    def committed(self, partitions):
        return {at: SimpleNamespace(offset=int(at[1] not in self.behind)) for at in partitions}


@pytest.fixture(autouse=True)
def ask_at_every_fetch(monkeypatch):
    monkeypatch.setattr(gathering, "_ASK_EVERY_SECONDS", -1)


def orders(minutes, wrong=0.0):
    chance = random.Random(1)
    for number in range(minutes * PER_MINUTE + 100):
        store = chance.randrange(SHARDS)
        items = [item for item in ("tea", "jam", "milk", f"local {store}") if chance.random() < 0.5]
        at = START + number * MINUTE // PER_MINUTE + YEAR * (chance.random() < wrong)
        yield {"id": number, "at": at, "store": store, "items": items}


def batches(events, shard, size=150):
    own = [record(event) for event in events if event["store"] == shard]
    return [own[at : at + size] for at in range(0, len(own), size)]


def sizes(outputs):
    """The baskets in the window at the end of each slide."""
    rules = parsed(rule.value for rule in outputs.rules if rule.value)
    slides, found = Counter(), {}
    for rule in (one for one in rules if (one["antecedent"], one["consequent"]) == (["tea"], ["jam"])):
        slides[by := str(rule.get("by"))] += 1
        found[by, slides[by]] = rule["baskets"]
    return found


@pytest.mark.parametrize("held_bytes", [64 << 20, 20_000])
@pytest.mark.parametrize("more", [{}, {"by": "store"}, {"recommend": 2}], ids=str)
def test_a_backlog_beside_an_idle_shard_is_mined_as_on_one_shard(more, held_bytes, monkeypatch):
    monkeypatch.setattr(gathering, "_HELD_BYTES", held_bytes)
    events, many = [one for one in orders(20) if one["store"]], Deployment({"baskets": MINER | more})
    for shard in range(SHARDS):
        many.feed(shard, batches(events, shard))
    many.gather()
    whole = many.alone.process(list(map(record, events)))
    assert sizes(many.outputs) == sizes(whole) and len(sizes(whole)) >= 15
    assert len(many.outputs.predictions) == len(whole.predictions)


def test_grouped_lines_are_mined_as_on_one_shard():
    lines = [one | {"items": item} for one in orders(20) for item in one["items"]]
    many = Deployment({"baskets": MINER | {"group": {"by": "id", "gap": "20s"}}})
    for shard in range(SHARDS):
        many.feed(shard, batches(lines, shard))
    many.gather()
    whole = many.alone.process(list(map(record, lines)))
    assert sizes(many.outputs) == sizes(whole) and len(sizes(whole)) >= 15


@pytest.mark.parametrize("size", [3, 20])
def test_thin_traffic_is_grouped_as_on_one_shard_wherever_its_batches_end(size):
    """Each order is a leap for its shard's clock, which holds it back into the next batch."""
    thin = [one for one in orders(200) if one["id"] % 20 == 0]
    lines = [one | {"items": item} for one in thin for item in one["items"]]
    many = Deployment({"baskets": MINER | {"group": {"by": "id", "gap": "20s"}}})
    for shard in range(SHARDS):
        many.feed(shard, batches(lines, shard, size))
    many.gather()
    ours, whole = sizes(many.outputs), sizes(many.alone.process(list(map(record, lines))))
    assert list(ours.items())[:150] == list(whole.items())[:150] and len(whole) >= 150
    assert many.gathering.learners["baskets"].model.baskets.late == 0


def test_alerts_on_one_rule_within_one_partial_have_ids_of_their_own():
    many = Deployment({"baskets": {"type": "apriori", "items": "items", "window": 200, "slide": 20}})
    breaking = [
        ["tea", "jam" if number // 600 % 2 else "milk"] if number % 2 else ["soap"] for number in range(3000)
    ]
    many.feed(0, [[record({"at": START + number, "items": items}) for number, items in enumerate(breaking)]])
    many.gather()
    alerts = parsed(alert.value for alert in many.outputs.alerts)
    assert (
        len({(one["rule"], one["seq"]) for one in alerts}) < len({one["id"] for one in alerts}) == len(alerts)
    )
    assert [one["id"].encode() for one in alerts] == [alert.key for alert in many.outputs.alerts]


def test_a_wrong_time_at_the_end_of_a_batch_misplaces_no_other_basket():
    events, many = list(orders(30, wrong=0.02)), Deployment({"baskets": MINER})
    own = [one for one in events if one["store"] == 0]
    for event in own[149:1500:450]:
        event["at"] = START + 2 * YEAR
    for shard in range(SHARDS):
        many.feed(shard, batches(events, shard))
    many.gather()
    ours, whole = sizes(many.outputs), sizes(many.alone.process(list(map(record, events))))
    # A wrong time has no place of its own, so it may fall on either side of a slide's end.
    assert ours == pytest.approx(whole, abs=4) and len(whole) >= 25


@pytest.mark.parametrize("culprit", [0, 1])
def test_a_wrong_time_does_not_let_the_others_pass_a_shard_that_is_behind(culprit):
    events, many = list(orders(20)), Deployment({"baskets": MINER})
    first, rest = events[: 5 * PER_MINUTE], events[5 * PER_MINUTE :]
    [one for one in first if one["store"] == culprit][-1]["at"] += YEAR
    many.behind = {0} if culprit == 0 else set()
    for shard in range(SHARDS):
        many.feed(shard, batches(first, shard))
    many.gather()
    many.behind = {0}
    for shard in (1, 2):
        many.feed(shard, batches(rest, shard))
    many.gather()
    assert len(sizes(many.outputs)) <= 5
    many.feed(0, batches(rest, 0))
    many.behind = set()
    many.gather()
    assert sizes(many.outputs) == pytest.approx(sizes(many.alone.process(list(map(record, events)))), abs=1)


@pytest.mark.parametrize("shards", [1, 2])
def test_a_basket_that_waits_for_its_wrong_time_outlasts_a_reshard(shards):
    """The deployment stopped while a shard's last watermark, a year ahead, was still waiting in the topic."""
    events, many = list(orders(3)), Deployment({"baskets": MINER})
    first, rest = events[: 2 * PER_MINUTE], [one | {"store": 0} for one in events[2 * PER_MINUTE :]]
    [one for one in first if one["store"] == 2][-1]["at"] += YEAR
    for shard in range(SHARDS):
        many.feed(shard, batches(first, shard))
    held = [
        (0, "shop.partials", n, 0, *one, None)
        for n, own in enumerate(many._sent)
        for one in own[: -1 if n == 2 else None]
    ]
    many.gathering.process(gathering.in_turn(held))
    assert many.gathering.learners["baskets"].model.baskets.end < len(first)
    config = many.alone.config.model_copy(update={"shards": shards})
    homes, move = list(map(Homes, many.shards)), Move(SHARDS, shards, SHARDS)
    new = list(map(restarted, resharded(many.shards, many.gathering, homes, config, move)))
    sent = new[0].process(list(map(record, rest))).partials
    new[-1].process([(0, "shop.partials", 0, 0, *one, None) for one in sent])
    assert len(new[-1].learners["baskets"].model.baskets.contents()[0]) == len(events)


def test_any_basket_that_one_shard_takes_can_be_sent():
    deep = "tea"
    for _ in range(300):
        deep = [deep]
    odd = [b'["tea", 1.5, null, true, 18446744073709551615, {"a": [1]}]', b'"tea"', b'{"jam": 2}', b"[]"]
    odd.append(repr(deep).replace("'", '"').encode())
    records = [record(b'{"at": %d, "items": %s}' % (START + n, odd[n % 5])) for n in range(50)]
    many = Deployment({"baskets": {"type": "apriori", "items": "items"}})
    many.feed(0, [records])
    many.gather()
    many.alone.process(records)
    ours, whole = (one.learners["baskets"].model.baskets.contents() for one in (many.gathering, many.alone))
    assert ours == whole and len(whole[0]) >= 40


@pytest.mark.parametrize("labels", ["inline", "late", "after the events"])
def test_the_mistakes_of_all_shards_make_one_incident(labels):
    late = {} if labels == "inline" else {"labels": {"topic": "labels", "wait": "9h", "assume": "none"}}
    learners = {
        "ops": {"type": "incidents", "fields": ["shop", "kind"], "watch": {"wrong": {"mistakes_of": "risk"}}},
        "risk": {"type": "naive_bayes", "label": "label", "error_alerts": False, **late},
    }
    many, stream = Deployment(learners, time="ts", id="id", topic="events"), payments(bool(late))
    if labels == "after the events":  # but for those that teach the models first
        stream[2000:] = sorted(stream[2000:], key=lambda one: one[1])
    for shard in range(SHARDS):
        own = [one for one in stream if parsed([one[5]])[0]["id"] % SHARDS == shard]
        many.feed(shard, [own[at : at + 50] for at in range(0, len(own), 50)])
    many.gather()
    alerts = parsed(alert.value for alert in many.outputs.alerts)
    assert Counter((one["kind"], str(one["slice"])) for one in alerts) == {
        ("incident_opened", "{'shop': 's3'}"): 1
    }
