import pytest

from consumers.config.loading import ConfigError, parse_config


def config(**decision):
    loss = {"block": {"fraud": 0, "ok": 5}, "pass": {"fraud": 80, "ok": 0}}
    labels = {"wait": "7d", "assume": "ok", "means": "fraud"}
    learner = {"label": "outcome", "labels": labels, "decision": {"loss": loss, **decision}}
    return {"input": {"id": "id"}, "learners": {"risk": learner}}


def test_a_default_fallback_that_would_never_end_the_warm_up_is_refused():
    with pytest.raises(ConfigError, match=r"choose `decision\.fallback`"):
        parse_config(config(observed=["pass"]))
    parse_config(config(observed=["pass"], fallback="pass"))
    parse_config(config(observed=["pass"], fallback="reject"))
    parse_config(config(observed=["pass", "reject"]))
