"""How often RuleMonitor raises a false alert, and how surely and soon a true one.

`--full` runs 1,000 shuffled slides of every file and 100 seeds of every change.
"""

import random
import sys
from statistics import median

from benchmarks.measure import report
from stream_nb import RuleMonitor
from tests.rules.streams import with_rule
from tests.shared_data import read_baskets

WINDOW, SLIDE = 10_000, 500
FILES = ["retail", "t10i4d100k", "groceries", "online_retail", "mushroom"]
# A's share of the baskets, the chance of B with A, and the chance of B without it: before, then after.
CHANGES = {
    "confidence falls from 0.7 to 0.35": [(0.05, 0.7, 0.02), (0.05, 0.35, 0.02)],
    "a rule arises among known items": [(0.05, 0.1, 0.1), (0.05, 0.7, 0.1)],
    "a rule arises among new items": [(0, 0, 0), (0.05, 0.7, 0)],
}


def new_monitor(name="retail"):
    support = {"mushroom": 0.2, "online_retail": 0.015}.get(name, 0.005)
    return RuleMonitor(window=WINDOW, slide=SLIDE, min_support=support, min_confidence=0.5)


def false_alerts(name, baskets, slides):
    rng, monitor, stream = random.Random(0), new_monitor(name), []
    while len(stream) < WINDOW + slides * SLIDE:
        stream += rng.sample(baskets, len(baskets))
    return len(monitor.update_many(stream[: WINDOW + slides * SLIDE]))


def planted(baskets, phases, seed):
    """The delay of the first alert on A and B, or None, and the number of all alerts."""
    rng = random.Random(seed)
    change = rng.randrange(WINDOW, 2 * WINDOW)
    shuffled = rng.sample(baskets, change + 2 * WINDOW)
    stream = []
    for part, (share, confidence, elsewhere) in zip(
        (shuffled[:change], shuffled[change:]), phases, strict=True
    ):
        stream += with_rule(rng, part, confidence, share, elsewhere)
    alerts = new_monitor().update_many(stream)
    delays = [a.position - change for a in alerts if a.antecedent | a.consequent == {"A", "B"}]
    return min(delays, default=None), len(alerts)


def main():
    full = "--full" in sys.argv
    files = {name: read_baskets(name) for name in FILES}
    for name, baskets in files.items():
        slides = 1000 if full or name in ("retail", "groceries") else 200
        alerts = false_alerts(name, baskets, slides)
        report(f"Alerts in {slides:,} slides of shuffled {name}", alerts, at_most=slides // 1000)
    seeds = range(100 if full else 40)
    for what, phases in CHANGES.items():
        runs = [planted(files["retail"], phases, seed) for seed in seeds]
        delays = [
            delay for delay, alerts in runs if delay is not None and 0 < delay <= WINDOW and alerts <= 3
        ]
        detail = f"median delay {median(delays):,.0f} baskets; most alerts {max(n for _, n in runs)}; {len(runs)} seeds"
        report(f"Reported in time: {what}", 100 * len(delays) / len(runs), "%", at_least=95, detail=detail)
    for name, baskets in files.items():
        window = WINDOW if len(baskets) > WINDOW else 2000
        monitor = RuleMonitor(window, window // 20, new_monitor(name).miner.min_support)
        slides = (len(baskets) - window) * 20 // window
        report(
            f"Alerts in the real order of {name}",
            len(monitor.update_many(baskets)),
            detail=f"{slides} slides",
        )


if __name__ == "__main__":
    main()
