import random
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

import stream_nb
from stream_nb import SlidingApriori
from tests.harness.pipelines import metric
from tests.rules import brute_force
from tests.rules.brute_force import drifting_baskets
from tests.rules.streams import compacted, pipeline_with, records_of

START = 1_700_000_000
YEAR = 365 * 86_400


def minute_window(**settings):
    return SlidingApriori(timedelta(minutes=1), 0, slide=timedelta(seconds=10), **settings)


def held(miner):
    return {item for itemset in miner.itemsets() for item in itemset}


@pytest.mark.parametrize("per_second", [1, 10**3, 10**6, 10**9])
def test_a_time_is_read_in_the_unit_that_its_size_shows(per_second):
    miner = minute_window()
    miner.update_many([[row] for row in range(200)], [(START + row) * per_second for row in range(200)])
    assert held(miner) == set(range(140, 200))


@given(seed=st.integers(0, 10**6), gap=st.sampled_from([0.5, 4, 25]))
def test_each_slide_equals_a_recount_by_time(seed, gap):
    rng, times = random.Random(seed), [START]
    baskets = drifting_baskets(rng, 200, longest=4)
    for row in range(1, len(baskets)):
        times.append(times[-1] + round(rng.expovariate(1 / gap), 3) + 200 * (row > 5 and rng.random() < 0.02))
    miner, ends = minute_window(), []
    for _ in miner.slides(baskets, times):
        ends.append(end := miner.baskets.ends_at / 1000)
        inside = [
            basket for basket, time in zip(baskets, times, strict=True) if end - 60 <= round(time, 3) < end
        ]
        assert len(miner) == len(inside)
        assert miner.itemsets() == brute_force.itemsets(inside, 0)
    assert ends == sorted(set(ends))
    undecided = len(miner.baskets.clock.undecided)
    assert undecided <= 120 and all(end > times[-1 - undecided] - 10 for end in ends[-1:])


@pytest.mark.parametrize("at", [0, 3, 50])
@pytest.mark.parametrize("ahead", [45, YEAR, 3000 * YEAR])
def test_one_wild_timestamp_neither_empties_nor_blocks_the_window(at, ahead):
    miner, sane = minute_window(), minute_window()
    for row in range(200):
        miner.update([row], START + row + ahead * (row == at))
        sane.update([row], START + row)
        assert held(miner) - {at, row} == held(sane) - {at, row}
    assert miner.baskets.clock.wild == 1
    assert (miner.baskets.late, miner.baskets.dropped) == (0, 0)


def test_a_run_of_wild_timestamps_costs_no_basket():
    miner = minute_window()
    miner.update_many(range(300), [START + row + YEAR * (100 <= row < 120) for row in range(300)])
    assert held(miner) == set(range(240, 300))
    assert miner.baskets.dropped == 0


def test_the_window_recovers_from_a_run_that_outlasts_the_traffic():
    miner = minute_window()
    miner.update_many(range(500), [START + row + YEAR * (100 <= row < 220) for row in range(500)])
    assert held(miner) == set(range(440, 500))
    assert miner.baskets.dropped == 120 and not miner.baskets.overfull


def test_late_baskets_join_the_open_slide_unless_older_than_the_window():
    miner = minute_window()
    miner.update_many(range(100), range(START, START + 100))
    miner = stream_nb.loads(stream_nb.dumps(miner))
    miner.update("late", datetime.fromtimestamp(START + 70, UTC))
    miner.update("stale", START + 10)
    assert held(miner) == {*range(40, 100), "late"}
    assert (miner.baskets.late, miner.baskets.dropped) == (1, 1)


def test_a_flood_is_held_to_max_baskets():
    miner = minute_window(max_baskets=100)
    for start in range(0, 200_000, 1000):
        miner.update_many(range(start, start + 1000), [START] * 1000)
    assert held(miner) == set(range(199_900, 200_000))
    assert miner.baskets.overfull
    assert len(miner.baskets.log.vocabulary) < 100_000


def test_a_window_of_time_asks_for_times():
    with pytest.raises(ValueError, match="time of each basket"):
        minute_window().update(["a"])


def test_the_service_reads_time_from_a_field_and_counts_odd_events():
    def event(second, *items):
        return {"at": datetime.fromtimestamp(START + second, UTC).isoformat(), "items": items}

    events = [event(second, *(["old", "rule"] if second < 60 else ["new", "rule"])) for second in range(121)]
    events[100:100] = [event(YEAR, "new", "rule"), event(80, "new", "rule"), event(1, "old", "rule")]
    pipeline = pipeline_with(source={"time": "at"}, window="1m", slide="10s", publish="all", tolerance=0)
    rules = compacted(pipeline.process(records_of(events)).rules)
    assert {(*r["antecedent"], *r["consequent"], r["count"]) for r in rules} == {
        ("new", "rule", 62),
        ("rule", "new", 62),
    }
    assert [metric(pipeline, "late_baskets", outcome=outcome) for outcome in ("counted", "dropped")] == [1, 1]
    assert metric(pipeline, "future_baskets") == 1
