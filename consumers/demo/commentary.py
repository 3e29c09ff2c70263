"""What the demo prints."""

from collections import Counter, defaultdict
from typing import Any

import orjson
from rich.console import Console

from consumers.cli.wording import describe_alert, describe_rule
from consumers.demo.orders import season_at
from consumers.records import Outputs

ROWS_PER_SEASON = 5
RULES_SHOWN = 8


class Commentary:
    """A row of scores for each stretch of orders, with the alerts and the changes of season between them."""

    def __init__(self, season_orders: int) -> None:
        self._console = Console(highlight=False, markup=False, soft_wrap=True)
        self._season_orders = season_orders
        self._row_orders = max(season_orders // ROWS_PER_SEASON, 1)
        self._orders = 0
        self._rules: dict[bytes, bytes | None] = {}
        self._tallies: dict[str, Counter[tuple[bool, bool]]] = defaultdict(Counter)
        """For each classifier, how often each pair of (is fraud, called fraud) arose in this stretch."""

    def introduce(self, url: str, endless: bool) -> None:
        self._console.print(
            "stream-nb demo: a generated stream of shop orders, with no broker.", style="bold"
        )
        self._console.print(
            "Each order is scored for fraud, then learned from, and its basket is mined for rules."
        )
        self._console.print(f"Metrics: {url}/metrics" + ("    Ctrl-C stops." if endless else ""))

    def follow(self, batch: list[dict[str, Any]], outputs: Outputs) -> None:
        answers, happenings = defaultdict(list), defaultdict(list)
        for answer in map(orjson.loads, outputs.predictions):
            answers[answer["seq"]].append(answer)
        for message in outputs.rules:
            happenings[message.seq].append((True, message))
        for message in outputs.alerts:
            happenings[message.seq].append((False, message))
        for seq, order in enumerate(batch, self._orders):
            if seq % self._season_orders == 0:
                self._announce_season()
            self._orders += 1
            for answer in answers[seq]:
                self._tallies[answer["learner"]][order["fraud"], answer["prediction"] == "true"] += 1
            for is_rule, (_, key, value) in happenings.get(seq, ()):
                if is_rule:
                    self._rules[key] = value
                elif value:
                    alert = describe_alert(orjson.loads(value))
                    self._console.print(f"{self._orders:>9,}  ALERT {alert}", style="yellow")
            if self._orders % self._row_orders == 0:
                self._print_scores()

    def conclude(self) -> None:
        self._print_scores()
        self._print_rules()
        self._console.print("\nNext, on your own data: stream-nb init SAMPLE")

    def _announce_season(self) -> None:
        self._print_rules()
        lead = f"From order {self._orders + 1:,}, unknown to the learners," if self._orders else "At first,"
        self._console.print(f"\n{lead} {season_at(self._orders, self._season_orders).story}.", style="cyan")
        self._console.print(
            f"{'orders':>9}  {'learner':<10}{'accuracy':>9}{'fraud caught':>14}{'false alarms':>14}",
            style="dim",
        )

    def _print_scores(self) -> None:
        for row, (name, seen) in enumerate(self._tallies.items()):
            frauds = seen[True, True] + seen[True, False]
            accuracy = _share(seen[True, True] + seen[False, False], seen.total())
            caught, false_alarms = (
                _share(seen[True, True], frauds),
                _share(seen[False, True], seen.total() - frauds),
            )
            orders = "" if row else f"{self._orders:,}"
            self._console.print(f"{orders:>9}  {name:<10}{accuracy:>9}{caught:>14}{false_alarms:>14}")
        self._tallies.clear()

    def _print_rules(self) -> None:
        rules = sorted(
            map(orjson.loads, filter(None, self._rules.values())), key=lambda rule: -rule["support"]
        )
        if rules:
            self._console.print(f"\nThe commonest rules after {self._orders:,} orders:", style="bold")
        for rule in rules[:RULES_SHOWN]:
            self._console.print(f"  {describe_rule(rule)}")


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "-"
