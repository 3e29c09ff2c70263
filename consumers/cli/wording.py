"""Records and counts as text for a terminal."""

import json
from typing import Any


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(value: Any) -> str:
    """Text from an event, with its control characters spelt out so that it cannot drive the terminal."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def describe_rule(rule: dict[str, Any]) -> str:
    sides = " -> ".join(", ".join(map(printable, rule[side])) for side in ("antecedent", "consequent"))
    figures = "confidence {confidence:4.0%}  support {support:6.2%}  lift {lift:.1f}".format_map(rule)
    return f"{sides:<36}  {figures}"


def describe_alert(alert: dict[str, Any]) -> str:
    return printable(f"{alert['learner']}: {alert['message']}")
