"""State stored by a release opens whole in every later one. stored_formats.py says how the files are made."""

import pytest

import stream_nb
from consumers.config.loading import parse_config
from consumers.state.restore import restore
from stream_nb.storage import FORMAT_VERSION
from tests.state.stored_formats import published, read_fixture

VERSIONS = range(1, FORMAT_VERSION + 1)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_stored_shard_goes_on_as_it_would_have(version):
    fixture = read_fixture(version)
    log = [
        (0, "state", 0, offset, key, value, None)
        for offset, (key, value) in enumerate(fixture["state topic"])
    ]
    config = parse_config(fixture["config"])
    restored = restore(lambda: log, config, 0)
    assert (restored.pipeline.events, restored.positions.offsets) == (330, {("events", 0): 330})
    restored.pipeline.reconfigure(config)
    now = published(restored.pipeline.process(list(map(tuple, fixture["next records"]))))
    # A later release may add fields to its records.
    assert {key: now.get(key, "absent") for key in fixture["next outputs"]} == pytest.approx(
        fixture["next outputs"], abs=1e-4
    )


@pytest.mark.parametrize("version", VERSIONS)
def test_exported_models_load(version):
    kinds = {type(stream_nb.loads(saved)).__name__ for saved in read_fixture(version)["models"]}
    assert kinds == {
        "BoostedBayes",
        "NaiveBayes",
        "OnlineAdaBoost",
        "WindowAdaBoost",
        "BayesNet",
        "SlidingApriori",
    }
