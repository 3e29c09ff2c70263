"""Checkpoints, rollbacks and seeds, without a broker."""

import pytest

from consumers.config.loading import parse_config
from consumers.pipeline.pipeline import Pipeline
from consumers.state import checkpoints
from consumers.state.checkpoints import CATALOGUE, MODELS, Schedule
from consumers.state.commands import Command, obey
from consumers.state.saved_models import save_all, seed
from stream_nb import NaiveBayes, loads
from tests.decision.world import DECISION, RISK, history, payments
from tests.harness.pipelines import metric, parsed, pipeline_of, record, restarted

HOUR = 3_600_000
STREAM = list(payments(6000))
PROBES = [{"amount": 60, "country": country, "device": "old", "till": 1} for country in "AX"]


class Deployment:
    """A pipeline, and its checkpoints topic as compaction leaves it. An hour has 500 events."""

    def __init__(self, **section):
        self.pipeline = pipeline_of(
            {"risk": RISK | {"checkpoints": {"every": "1h", "keep": 4}} | section}, id="id"
        )
        self.schedule, self.topic, self.answers = Schedule(self.pipeline, []), {}, {}

    def run(self, stream):
        for start in range(0, len(stream), 100):
            time = HOUR + stream[start][0]["id"] * HOUR // 500
            self.pipeline.process([(time, *one[1:]) for one in history(stream[start : start + 100])])
            self.schedule.see_batch()
            for partition, key, value in self.schedule.due(lambda: 0) or ():
                self.topic[partition, key] = value
                self.answers[time] = self.probe()

    def probe(self):
        return [self.pipeline.try_event(x)["risk"] for x in PROBES]

    @property
    def catalogue(self):
        stored = [record(value, key=key) for (at, key), value in self.topic.items() if at == CATALOGUE]
        return checkpoints.read_catalogue(stored)

    def command(self, **what):
        def load(entry):
            return b"".join(self.topic[MODELS, key] for key in entry.part_keys)

        outputs = obey(self.pipeline, Command(id="a", learner="risk", **what), self.catalogue, load)
        return parsed(alert.value for alert in outputs.alerts)


def poisoned(stream):
    return [(event, fraud or event["country"] == "A") for event, fraud in stream]


def test_checkpoints_follow_event_time_in_bounded_room():
    deployment = Deployment()
    deployment.run(STREAM)
    assert [entry.time // HOUR for entry in deployment.catalogue] == [9, 10, 11, 12]
    assert len(deployment.topic) == 8


def test_a_shard_reports_only_its_own_checkpoints():
    deployment = Deployment()
    deployment.run(STREAM[:3000])
    pipeline, own = deployment.pipeline, deployment.catalogue
    assert metric(pipeline, "checkpoints") == len(own) == 4
    Schedule(pipeline, [*own, own[-1].model_copy(update={"shard": 1, "time": 99 * HOUR})])
    assert metric(pipeline, "checkpoints") == 4
    assert metric(pipeline, "checkpoint_timestamp_seconds") == own[-1].time / 1000


@pytest.mark.parametrize(
    "section", [{}, {"type": "boosted_bayes", "profiles": ["till"]}, {"type": "bayes_net"}]
)
def test_a_rollback_gives_the_checkpoints_answers_and_keeps_waiting_events_and_counters(section):
    deployment = Deployment(**section)
    deployment.run(STREAM[:2100] + poisoned(STREAM[2100:3000]))
    pipeline, good = deployment.pipeline, deployment.answers[5 * HOUR]
    assert deployment.probe()[0]["probabilities"]["fraud"] > 0.1 > good[0]["probabilities"]["fraud"]
    counters = [metric(pipeline, name) for name in ("labels", "pending_events", "realised_cost")]
    alerts = deployment.command(back_to=5 * HOUR + 1000, learning="paused")
    assert [alert["kind"] for alert in alerts] == ["rolled_back", "learning_paused"]
    assert deployment.probe() == good
    assert counters == [metric(pipeline, name) for name in ("labels", "pending_events", "realised_cost")]

    pipeline = restarted(pipeline)
    answers = parsed(pipeline.process(history(STREAM[3000:3300])).predictions)
    assert {answer["model_version"] for answer in answers} == {alerts[0]["after"]}
    assert metric(pipeline, "labels") > counters[0] + 100
    deployment.pipeline = pipeline
    deployment.command(learning="resumed")
    assert (
        parsed(pipeline.process(history(STREAM[3300:3600])).predictions)[-1]["model_version"]
        != alerts[0]["after"]
    )


def test_a_rollback_drops_a_class_that_came_since():
    deployment = Deployment(decision=None, calibrate=True)
    deployment.run(STREAM[:1100])
    deployment.pipeline.process([record({"id": 1099, "outcome": "junk"}, topic="chargebacks")])
    deployment.run(STREAM[1100:1400])
    assert "junk" in deployment.probe()[0]["probabilities"]
    deployment.command(back_to=3 * HOUR)
    last = parsed(restarted(deployment.pipeline).process(history(STREAM[1400:1800])).predictions)[-1]
    assert last["probabilities"].keys() == {"ok", "fraud"}


@pytest.mark.parametrize(("old", "new"), [(2, 4), (4, 2), (2, 1)])
def test_a_rollback_goes_back_past_a_reshard_with_the_profiles_of_every_partition(old, new):
    def shard_of(number, shards, topic):
        deployment = Deployment(profiles=["till"])
        config = deployment.pipeline.config.model_copy(update={"shards": shards})
        deployment.pipeline, deployment.topic = Pipeline(config.for_shard(number), number), topic
        deployment.schedule = Schedule(deployment.pipeline, deployment.catalogue)
        return deployment

    def profile(deployment, till):
        return deployment.pipeline.learners["risk"].profiling.profiles.transform_one({"till": till}, 10**5)

    topic, then = {}, []
    for number in range(old):
        deployment = shard_of(number, old, topic)
        deployment.run([one for one in STREAM[:2000] if one[0]["till"] % old == number])
        deployment.command(back_to=9 * HOUR)
        then.append(deployment)
    for number in range(new):
        heir = shard_of(number, new, topic)
        assert [alert["kind"] for alert in heir.command(back_to=9 * HOUR)] == ["rolled_back"]
        assert (
            heir.pipeline.learners["risk"].loop.learned
            == then[number % old].pipeline.learners["risk"].loop.learned
        )
        for till in range(number, 4, new):
            assert profile(heir, till) == profile(then[till % old], till) and len(profile(heir, till)) > 5


def test_a_command_that_cannot_be_carried_out_changes_nothing_and_says_why():
    deployment = Deployment()
    deployment.run(STREAM[:1100])
    before = deployment.probe()
    (early,) = deployment.command(back_to=0, learning="paused")
    deployment.topic = {
        at: value if at[0] == CATALOGUE else value[:-1] for at, value in deployment.topic.items()
    }
    (damaged,) = deployment.command(back_to=9 * HOUR)
    assert (early["kind"], damaged["kind"]) == ("command_failed", "command_failed")
    assert "The oldest is from 1970-01-01T01:" in early["message"]
    assert "damaged" in damaged["message"]
    assert (deployment.probe(), metric(deployment.pipeline, "learning_paused")) == (before, 0)


def seeded(tmp_path, shards=1):
    config = parse_config(
        {"learners": {"risk": RISK | {"profiles": ["till"]}}, "input": {"id": "id"}, "shards": shards}
    )
    trained, new = Pipeline(config), Pipeline(config)
    trained.process(history(STREAM[:1000])[:-1])
    save_all(trained, tmp_path)
    seed(new, config, "risk", tmp_path / "risk.snb")
    return trained, new


def test_a_seed_brings_the_whole_learner_and_still_opens_as_a_model(tmp_path):
    trained, new = seeded(tmp_path)
    assert isinstance(loads((tmp_path / "risk.snb").read_bytes()).model, NaiveBayes)
    late = [record({"id": 900}, topic="chargebacks"), *history(STREAM[1000:1500])]
    ours, theirs = (parsed(one.process(late).predictions) for one in (new, trained))
    assert [(one["probabilities"], one["action"]) for one in ours] == [
        (one["probabilities"], one["action"]) for one in theirs
    ]
    assert new.learners["risk"].view()["late"] == trained.learners["risk"].view()["late"]
    assert metric(new, "late_labels", outcome="unknown") == 0


def test_several_shards_are_seeded_without_the_waiting_events(tmp_path):
    trained, new = seeded(tmp_path, shards=2)
    assert (metric(new, "pending_events"), new.try_event(PROBES[1])) == (0, trained.try_event(PROBES[1]))


def test_a_rollback_undoes_the_price_that_false_labels_put_on_a_capped_action():
    deployment = Deployment(decision=DECISION | {"max_share": {"block": 0.15}})
    deployment.run(STREAM[:2100] + poisoned(STREAM[2100:3000]))
    deployment.command(back_to=5 * HOUR + 1000, learning="paused")
    risky = [(PROBES[1] | {"id": number, "amount": 20}, False) for number in range(3000, 3005)]
    answers = parsed(deployment.pipeline.process(history(risky)).predictions)
    assert (answers[0]["action"], answers[0]["note"]) == ("block", None)
