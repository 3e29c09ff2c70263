"""Plugins that misbehave."""

import random
from typing import Literal

from pydantic import SecretStr

from stream_nb.plugins import Options, Plugin

outside = {"failing": set(), "down": False}
"""What a model cannot know from its events, and so does not repeat in a replay."""


class TallyOptions(Options):
    kind: Literal["classifier", "regressor", "anomaly"] = "classifier"
    flaw: Literal["random", "forgets", "hashes"] | None = None
    token: SecretStr | None = None

    def role(self, label):
        return self.kind


class Tally:
    """Every call changes it before it can fail, and every answer shows all that it has been through."""

    def __init__(self, options):
        self.options, self.total, self.classes = options, 0, []

    def _enter(self, step, x):
        if outside["down"]:
            raise ConnectionError("the feature store is down")
        self.total = (self.total * 31 + x.get("n", 1)) % 997
        if x.pop("fail", None) == step or (step, x.get("n")) in outside["failing"]:
            raise RuntimeError(
                f"cannot {step} {self.options.token and self.options.token.get_secret_value()}"
            )

    def learn_one(self, x, y=None):
        self.classes += [y] if isinstance(y, str) and y not in self.classes else []
        self._enter("learn", x)

    def score_one(self, x):
        self._enter("predict", x)
        noise = {"random": random.random(), "hashes": hash("a") % 1009 / 1009}.get(self.options.flaw, 0)
        return float(x.get("answer", (self.total + noise) / 1000))

    predict_one = score_one

    def predict_proba_one(self, x):
        chance = self.score_one(x)
        return dict(zip(self.classes, (chance, 1 - chance), strict=False))

    def explain_one(self, x, y):
        return {"small": 0.1, "large": -2.0}

    def to_state(self):
        return {"total": 0 if self.options.flaw == "forgets" else self.total, "classes": self.classes}

    def restore(self, state):
        self.total, self.classes = state["total"], state["classes"]


tally = Plugin("tally", TallyOptions, Tally)
no_methods = Plugin("no_methods", Options, lambda options: object())
