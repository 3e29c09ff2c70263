import pickle
import random
from datetime import UTC, datetime

import numpy as np
import pytest

from stream_nb import BoostedBayes, Profiled, Profiles, StateError, dumps, loads
from stream_nb.events.packing import pack_event, unpack_event
from stream_nb.events.paths import flatten
from tests.profiles.recount import DAY, HOUR, Recount, added, close_to, random_events

KEYS = ["card", "shop", ["card", "shop"]]
NOON = 1_700_049_600


def labelled(seed, count, classes=("ok", "ok", "ok", "fraud")):
    chance = random.Random(seed)
    times, events = zip(*random_events(chance, count), strict=True)
    return list(events), [chance.choice([*classes, None]) for _ in events], list(times)


@pytest.mark.parametrize("classes", [("ok", "ok", "fraud"), ("ok", "stolen", "friendly")])
def test_profiles_equal_a_recount(classes):
    events, labels, times = labelled(0, 250, classes)
    recount = Recount(KEYS, ["amount"], "ok")
    results = Profiles(KEYS, ["amount"], usual="ok").process_many(events, labels, times)
    for x, y, time, result in zip(events, labels, times, results, strict=True):
        assert added(result) == close_to(recount.see(x, time))
        assert result.items() >= x.items()
        if y:
            recount.label(x, y, time)


@pytest.mark.parametrize("seed", range(4))
def test_nothing_depends_on_batch_cuts_or_saving_or_later_events(seed):
    events, labels, times = labelled(seed, 600, "abc"[: 2 + seed % 2])
    chance = random.Random(seed)
    for x in events:
        x["device"] = chance.randrange(400)  # more than there is room for
    times = [chance.choice([None, 5, 4e9]) if chance.random() < 0.03 else time for time in times]
    whole, cut = (Profiles([*KEYS, "device"], max_keys=150) for _ in range(2))
    expected, at = whole.process_many(events, labels, times), 0
    while at < len(events):
        part = slice(at, at := at + chance.randint(1, 40))
        assert cut.process_many(events[part], labels[part], times[part]) == expected[part]
        cut = chance.choice([cut, loads(dumps(cut)), pickle.loads(pickle.dumps(cut))])
    assert dumps(cut) == dumps(whole)
    assert whole.table.evicted and whole.amounts == ["amount"]


def test_transform_gives_what_process_would_and_changes_nothing():
    events, labels, times = labelled(1, 150)
    profiles = Profiles(KEYS, ["amount"])
    for x, y, time in zip(events, labels, times, strict=True):
        before, peeked = dumps(profiles), profiles.transform_one(x, time)
        assert dumps(profiles) == before
        assert profiles.process_one(x, time) == peeked
        profiles.label_one(x, y, time)
    together = Profiles(KEYS, ["amount"])
    together.process_many(events, labels, times)
    assert dumps(together) == dumps(profiles)


def test_packed_events_gain_the_same_fields_as_dicts():
    events, labels, times = labelled(2, 80, ("ok", "é" * 200, "c"))
    events[5:8] = [{}, {f"f{n}": n for n in range(20)} | {"card": 1}, {f"f{n}": n for n in range(70_000)}]
    profiles = Profiles(KEYS, ["amount"])
    fields = {field: [x.get(field) for x in events] for field in profiles.fields}
    arrived = profiles.arrive(events, [1000 * time for time in times], fields)
    values = profiles.take(arrived, np.ones(len(events), bool), profiles.numbered(labels)).values
    packed = profiles.appended(list(map(pack_event, events)), values)
    expected = Profiles(KEYS, ["amount"]).process_many(events, labels, times)
    assert [flatten(unpack_event(event)) for event in packed] == expected


def test_the_idlest_keys_leave_at_the_limit():
    profiles = Profiles("card", max_keys=100)
    profiles.process_many([{"card": card} for number in range(1000) for card in ("regular", number)])
    held = [n for n in range(1000) if profiles.transform_one({"card": n})["_profile.card.count_30d"]]
    assert 90 <= len(held) < 100 and held == list(range(1000 - len(held), 1000))
    assert profiles.transform_one({"card": "regular"})["_profile.card.count_30d"] > 900
    assert profiles.table.evicted == 1000 - len(held)


def test_a_key_is_spelled_as_an_id_is_and_may_be_nested():
    profiles = Profiles("user.id")
    events = [
        {"user": {"id": 17}},
        {"user.id": "17"},
        {"user": {"id": 17.0}},
        {"user": {"id": ""}},
        {"user": 3},
    ]
    results = profiles.process_many(events, times=[NOON] * 5)
    assert [x.get("_profile.user.id.count_1d") for x in results] == [0, 1, 2, None, None]


@pytest.mark.parametrize("wild", [5, NOON * 2, NOON - 400 * DAY])
def test_a_wild_time_costs_no_history(wild):
    events, times = [{"card": 1}] * 40, [NOON + n for n in range(40)]
    clean = Profiles("card").process_many(events, times=times)
    times[20] = wild
    for ours, theirs in zip(Profiles("card").process_many(events, times=times), clean, strict=True):
        assert ours == pytest.approx(theirs, rel=0.003, abs=0.001)  # it counts a second early


def test_a_key_recovers_from_a_clock_that_was_wrong_for_long():
    profiles = Profiles("card")
    profiles.process_many([{"card": 1}] * 50, times=[2 * NOON] * 50)
    profiles.process_many([{"card": 2}] * 500, times=[NOON] * 500)
    last = profiles.process_many([{"card": 1}] * 2, times=[NOON, NOON + HOUR])[-1]
    assert (last["_profile.card.count_1h"], last["_profile.card.idle_hours"]) == (25.5, 1)


def test_without_times_each_event_takes_a_minute_and_there_is_no_calendar():
    profiles = Profiles("card")
    last = profiles.process_many([{"card": card} for card in "abcdea"])[-1]
    assert last["_profile.card.count_5m"] == 0.5
    assert "_profile.hour" not in last | profiles.transform_one({"card": "a"})


def test_the_calendar_is_in_utc():
    x = Profiles("card").transform_one({}, datetime(2026, 3, 1, 9, 30, tzinfo=UTC))
    assert x == {"_profile.hour": 9, "_profile.weekday": 6}
    assert Profiles("card").transform_one({}, "2026-03-01T11:30+02:00") == x
    assert Profiles("card").transform_one({}, np.datetime64("2026-03-01T09:30", "ns")) == x


def test_a_time_in_a_smaller_unit_is_read_as_the_service_reads_it():
    found = [Profiles("card").transform_one({}, NOON * 1000**power) for power in range(4)]
    assert found == [found[0]] * 4 and found[0]["_profile.hour"] == 12


@pytest.mark.parametrize("time", [1e30, float("nan"), np.datetime64("NaT", "s")])
def test_a_number_that_is_no_time_is_refused(time):
    with pytest.raises(ValueError, match="counts from 1970"):
        Profiles("card").process_one({"card": 1}, time)


def test_a_new_key_is_described_as_new():
    profiles = Profiles(["card", "shop"])
    profiles.process_one({"card": 1, "shop": "k"}, NOON)
    x = profiles.transform_one({"card": 2, "shop": "k"}, NOON)
    assert profiles.describe("_profile.card.shop_distinct", x) == "this card has no history"
    assert profiles.describe("_profile.shop.card_distinct", x).startswith("this shop had 2 distinct card")
    assert profiles.describe("_profile.hour", x) == "the hour is 12 UTC"


def test_every_class_but_the_commonest_is_positive():
    profiles = Profiles("card")
    profiles.process_many([{"card": 1}] * 22, ["fraud"] + ["ok"] * 20 + ["fraud"])
    x = profiles.transform_one({"card": 1})
    assert x["_profile.card.run"] == 1 and x["_profile.card.rate_30d"] < 0.06


@pytest.mark.parametrize("junk", [1e200, float("inf"), float("nan"), "n/a", True, [1], 10**400, 1e25])
def test_one_absurd_amount_hardly_moves_the_usual(junk):
    profiles = Profiles("card", "amount")
    profiles.process_many([{"card": 1, "amount": amount} for amount in [10] * 30 + [junk] + ["10.0"] * 30])
    assert profiles.transform_one({"card": 1, "amount": 50})["_profile.card.amount_ratio"] == pytest.approx(
        5, 0.04
    )


def test_sizes_are_chosen_as_amounts_and_codes_and_excluded_fields_are_not():
    chance = random.Random(0)
    events = [
        {
            "card": chance.randrange(50),
            "merchantId": chance.randrange(5000),
            "sequence": number,
            "sent": NOON + chance.randrange(DAY),
            "latitude": chance.uniform(50, 53),
            "gift": chance.random() < 0.5,
            "refund": chance.expovariate(1),
            "order": {"cents": chance.randrange(9000)},
            **({"tip": chance.expovariate(1)} if number > 1000 else {}),
        }
        for number in range(20_200)
    ]
    profiles = Profiles("card", exclude=["refund"])
    profiles.process_many(events[:200])
    assert profiles.amounts == ["order.cents"]
    profiles.process_many(events[200:])
    assert profiles.amounts == ["order.cents", "tip"]


def test_other_options_keep_the_history_that_still_applies():
    events, labels, times = labelled(3, 200)
    for x in events:
        x |= {"device": 1, "fee": 2.0}
    old = Profiles(["device", "card", "shop"], ["fee", "amount"], usual="ok")
    old.process_many(events, labels, times)
    new = Profiles(["shop", "ip", "card"], ["amount", "tip"], usual="ok")
    new.restore(old.to_state())
    x = {"card": 3, "shop": "b", "amount": 4, "ip": 5, "device": 1}
    before, after = old.transform_one(x), new.transform_one(x)
    kept = {name: value for name, value in before.items() if "device" not in name and "fee" not in name}
    assert after.items() >= kept.items() and len(kept) > 25
    assert new.table.keys_by_kind() == [5, 0, 12]


def test_a_profiled_model_is_saved_whole():
    events, labels, times = labelled(4, 200)
    scorer = Profiled(BoostedBayes(), Profiles(KEYS))
    for x, y, time in zip(events, labels, times, strict=True):
        scorer.learn_one(x, y or "ok", time)
    opened = loads(dumps(scorer))
    assert opened.predict_proba_one(events[0]) == scorer.predict_proba_one(events[0])
    assert any(field.startswith("_profile.") for field in opened.explain_one(events[0]))


@pytest.mark.parametrize("keys", [[], ["a", "a"], [["a", "b"], ["b", "a"]], [[]], [""], list("abcdefghi")])
def test_bad_keys_are_refused(keys):
    with pytest.raises(ValueError, match="key"):
        Profiles(keys)


@pytest.mark.parametrize(
    ("part", "column", "value"),
    [("rows", "key", 7), ("rows", "last_label", 9), ("progress", "usual", 5), ("progress", "rows", 900)],
)
def test_misshapen_state_is_refused(part, column, value):
    profiles = Profiles(KEYS)
    profiles.process_many(*labelled(5, 30))
    state = profiles.to_state()
    state["table"][part][column][:] = value
    with pytest.raises(StateError):
        Profiles.from_state(state)


def test_unobserved_events_lower_a_keys_rates_and_end_no_run():
    profiles, x = Profiles(["shop"], amounts=[], usual="ok"), {"shop": "k"}
    for _ in range(4):
        profiles.process_one(x, time=3600)
    profiles.label_one(x, "fraud", time=3600)
    for _ in range(3):
        profiles.unobserved_one(x)
    fields = profiles.transform_one(x)
    assert fields["_profile.shop.rate_7d"] == pytest.approx(1 / 4.5)
    assert (fields["_profile.shop.run"], profiles.classes) == (1, ["ok", "fraud"])


@pytest.mark.parametrize(("day", "wait", "run"), [(29, 1, 1), (31, 1, None), (70, 60, 1), (245, 60, None)])
def test_a_key_that_stays_blocked_is_tried_afresh_after_a_month_and_four_waits(day, wait, run):
    profiles, x, times = (
        Profiles(["shop"], amounts=[], usual="ok"),
        {"shop": "k"},
        range(1, day * 86_400, 600),
    )
    profiles.process_many([x] * len(times), ["fraud"] + [None] * (len(times) - 1), times)
    assert profiles.transform_one(x)["_profile.shop.run"] == 1
    profiles.unobserved_one(x, times[-1] - wait * 86_400)
    assert profiles.transform_one(x).get("_profile.shop.run") == run


def test_a_label_that_comes_a_week_late_keeps_its_events_time():
    profiles, x, times = (
        Profiles(["shop"], amounts=[], usual="ok"),
        {"shop": "k"},
        range(1, 7 * 86_400 + 2, 600),
    )
    profiles.process_many([x] * len(times), None, times)
    profiles.label_one(x, "fraud", times[0])
    assert profiles.transform_one(x)["_profile.shop.positive_days"] == 7


def test_a_count_of_one_is_singular():
    profiles, fields = Profiles(["card"], amounts=[]), ["_profile.card.count_1d", "_profile.card.positives"]
    assert [profiles.describe(field, {field: 1.0}) for field in fields] == [
        "this card had about 1 event in the last day",
        "this card had about 1 positive label in the last month",
    ]
