"""Compiles the kernels of every built-in learner into NUMBA_CACHE_DIR, so that the image starts warm."""

from consumers.config.loading import parse_config
from consumers.pipeline.pipeline import Pipeline

CLASSIFIERS = ("naive_bayes", "online_adaboost", "window_adaboost", "boosted_bayes")
DECISION = {"loss": {"block": {"yes": 0, "no": 1}, "pass": {"yes": 10, "no": 0}}, "reject_cost": 0.5}
LATE = {"wait": "1h", "assume": "none"}
LEARNERS = {
    **{kind: {"type": kind, "label": "label"} for kind in CLASSIFIERS},
    "decided": {"type": "naive_bayes", "label": "label", "decision": DECISION, "labels": LATE},
    "network": {"type": "bayes_net", "label": "label"},
    "by_count": {"type": "apriori", "items": "items"},
    "by_time": {"type": "apriori", "items": "items", "window": "20m", "publish": "all"},
}

Pipeline(parse_config({"input": {"id": "id"}, "learners": LEARNERS})).warm_up()
