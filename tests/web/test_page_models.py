"""What the page says of classifiers and networks, in a real browser."""

import gzip
import json
import random
import re

import pytest
from playwright.sync_api import expect

from consumers.state.checkpoints import Schedule
from consumers.state.commands import Command, obey
from tests.decision import world
from tests.harness.pipelines import parsed, record
from tests.shared_data import data_file
from tests.web.shop import RISK, SEASON, fact

CLASSES = [f"payments.disputes.cardholder_not_present.reason_{n:02}" for n in range(22)]
FIELDS = [f"request.headers.forwarded_by_the_gateway_as_{name}" for name in ("origin", "region")]
PHONE = {"width": 390, "height": 800}


def score(page, event):
    page.get_by_label("An event as JSON").fill(json.dumps(event))
    page.get_by_role("button", name="Score").click()


def is_cut(locator):
    return locator.evaluate_all("all => all.some((one) => one.scrollWidth > one.clientWidth + 1)")


@pytest.fixture(scope="module")
def long_names(shared_shop):
    shop, chance = shared_shop({"kinds": {"type": "naive_bayes", "label": "kind"}}), random.Random(0)
    kinds = [0, *chance.choices(range(len(CLASSES)), range(40, 18, -1), k=3000)]
    shop.send({"kind": CLASSES[k], **{f: f"v{k + chance.randrange(3)}" for f in FIELDS}} for k in kinds)
    return shop


def test_confusion_rows_add_up_and_keep_their_whole_names_on_a_phone(page, long_names):
    page.set_viewport_size(PHONE)
    page.goto(long_names.url)
    expect(page.locator("#confusion th[scope=col]").last).to_have_text("no answer")
    view, rows = long_names.pipeline.learners["kinds"].view(), page.locator("#confusion tr:has(td)")
    labels = dict(zip(view["classes"], view["class_counts"], strict=True))
    shown = {row[0].lstrip("0123456789\n"): sum(map(int, row[1:])) for row in rows.evaluate_all(
        "rows => rows.map((row) => [...row.cells].map((cell) => cell.innerText))"
    )}  # fmt: skip
    assert len(shown) == 20 and shown.items() <= labels.items()

    page.locator("#confusion > div").evaluate("matrix => matrix.scrollTo(1000, 0)")
    name = rows.first.locator("th").bounding_box()
    assert name["x"] > 0 and name["width"] > 120 and not is_cut(rows.locator("th"))
    score(page, dict.fromkeys(FIELDS, "v3"))
    for field in FIELDS:
        expect(page.locator("#answers .name", has_text=field)).to_be_visible()
    assert not is_cut(page.locator("#answers .name"))
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_try_names_unknown_fields_and_gives_no_answer_without_a_known_one(page, long_names):
    page.goto(long_names.url)
    misspelt = FIELDS[0].replace("origin", "Orign")
    score(page, {misspelt: "v3", "colour": "red"})
    expect(page.locator("#answers")).to_contain_text("knows none of these fields")
    expect(page.locator("#answers li")).to_have_text([f"{misspelt}: did you mean {FIELDS[0]}?", "colour"])
    expect(page.locator("#answers .verdict, #answers .bars")).to_have_count(0)
    score(page, {FIELDS[1]: "v3", "colour": "red", "kind": CLASSES[0]})
    expect(page.locator("#answers .verdict")).to_contain_text("reason_0")
    expect(page.locator("#answers li")).to_have_text(["colour"])


def test_the_rare_class_a_profile_drift_and_checkpoints(page, open_shop):
    shop = open_shop({"risk": RISK | {"type": "naive_bayes", "profiles": ["customer_id"]}})
    shop.pipeline.process([record(next(shop.orders), at, time=1_772_323_200_000 + at) for at in range(5000)])
    schedule = Schedule(shop.pipeline, [])
    schedule.see_batch()
    list(schedule.due(lambda: 0))
    page.goto(shop.url)
    expect(page.locator("#attention h2")).to_have_text("Nothing is wrong")
    view = shop.pipeline.learners["risk"].view()
    figures = view["class_figures"][view["classes"].index("true")]
    precision, recall = (f"{figures[name]:.1%}" for name in ("precision", "recall"))
    expect(page.locator("#rare .legend")).to_contain_text(f"precision{precision}recall{recall}")
    expect(page.locator("#precision tbody tr").first).to_have_text(re.compile(f"^true.*{precision}{recall}$"))
    expect(page.locator("#checkpoints td").nth(1)).to_have_text("0.5000")
    expect(page.locator("#decisions")).to_contain_text("Cost of an event, measured")

    score(page, {"customer_id": "c7", "amount": 40})
    expect(page.locator("#answers .profile")).to_contain_text("this customer_id's usual amount is")

    shop.send(next(shop.orders) | {"payment": None} for _ in range(SEASON // 2))
    obey(shop.pipeline, Command(id="1", learner="risk", learning="paused"), [], bytes)
    expect(page.locator("#warnings")).to_contain_text(
        re.compile("what is usual: .*payment.*risk is not learning")
    )
    expect(page.locator("#drift")).to_contain_text("payment changed: it is missing")
    expect(fact(page, "Learning")).to_have_text("paused")
    alert = page.locator("#alerts li", has_text="payment changed")
    expect(alert.locator("figure")).to_contain_text("Share of events without paymentusually0%at the alert")
    expect(alert.locator(".badge")).to_have_class("badge warn")


def test_a_challenger_stands_beside_its_champion_and_estimates_are_called_so(page, open_shop):
    champion = world.RISK | {"exclude": ["device"]}
    shop = open_shop(
        {"risk": champion, "new": {"type": "naive_bayes", "shadow_of": "risk"}}, source={"id": "id"}
    )
    shop.pipeline.process(world.history(world.payments(4000)))
    shop.pipeline.go_live()
    world.live(
        lambda records: parsed(shop.pipeline.process(records).predictions), world.payments(3000, 1, 4000)
    )
    page.goto(shop.url)
    costs, contest = (
        shop.pipeline.learners[n].view()[part] for n, part in (("risk", "decisions"), ("new", "comparison"))
    )
    expect(page.locator("#comparison th")).to_have_text(["", "risk", "new"])
    expect(page.locator("#comparison")).to_contain_text("new is better")
    expect(page.locator("#comparison")).to_contain_text(f"measured on {contest['events']:,} events")
    expect(page.locator("#decisions")).to_contain_text("partly estimated")
    expect(page.locator("#decisions")).to_contain_text(
        f"{costs['estimated_events']:,} events can get no label"
    )


def test_a_plugins_large_ids_are_exact_and_its_answer_to_strange_fields_is_doubted(page, open_shop):
    shop = open_shop({"odd": {"type": "river", "model": "anomaly.HalfSpaceTrees"}})
    ids = [2**63 - 25, 2**64 + 3]
    shop.send(json.dumps({"order_id": one, "amount": 0.5}).encode() for one in ids)
    page.goto(shop.url)
    for one in ids:
        expect(page.locator("#outliers .name", has_text=str(one))).to_be_visible()
    score(page, {"amuont": 0.5})
    expect(page.locator("#answers")).to_contain_text(re.compile("may rest on nothing.*did you mean amount"))


def test_a_large_network_is_zoomed_and_one_variables_edges_stand_out(page, open_shop, tmp_path):
    (file := tmp_path / "net.bif").write_bytes(
        gzip.decompress(data_file("networks/hailfinder.bif.gz").read_bytes())
    )
    long = {"type": "bayes_net", "edges": [FIELDS], "query": FIELDS[:1]}
    shop = open_shop({"hail": {"type": "bayes_net", "network": str(file)}, "long": long})
    page.goto(shop.url)
    expect(page.locator("[data-key=long] .graph text")).to_have_text(FIELDS)
    card, edges = page.locator("[data-key=hail]"), shop.pipeline.learners["hail"].model.edges
    picture = card.locator("svg")
    card.get_by_label("Fit the graph").click()
    fitted = picture.bounding_box()["width"]
    assert fitted <= card.bounding_box()["width"]
    card.get_by_label("Zoom in").click()
    assert picture.bounding_box()["width"] == pytest.approx(1.4 * fitted, rel=0.01)
    for name, choose in [
        ("Scenario", card.get_by_label("Highlight a variable").select_option),
        ("CombMoisture", lambda name: card.locator(f"[data-name={name}]").click()),
    ]:
        choose(name)
        near = card.locator(".edge.near title").all_text_contents()
        assert sorted(near) == sorted(" → ".join(edge) for edge in edges if name in edge)
