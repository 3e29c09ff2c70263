import pytest

from stream_nb import BayesNet
from tests.bayes.network.examples import Enumerated, random_queries
from tests.bayes.network.references import NETWORKS, bif_text, in_pgmpy, in_pyagrum, network_file

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def check_against_pyagrum(net, theirs, count):
    import pyagrum

    for target, evidence in random_queries(net, count):
        engine = pyagrum.LazyPropagation(theirs)
        engine.setEvidence(evidence)
        engine.addTarget(target)
        # pyAgrum reads a file's numbers in single precision.
        assert list(net.query(target, evidence).values()) == pytest.approx(
            engine.posterior(target).tolist(), abs=1e-5
        )


@pytest.mark.parametrize("name", ["asia", "alarm", "hailfinder", "win95pts", "andes"])
def test_posteriors_match_pyagrum(name, tmp_path):
    check_against_pyagrum(BayesNet.from_bif(network_file(name)), in_pyagrum(bif_text(name), tmp_path), 20)


def test_pyagrum_reads_an_export(tmp_path):
    net = Enumerated(3, size=12, sizes=(2, 3)).network()
    check_against_pyagrum(net, in_pyagrum(net.to_bif(), tmp_path), 20)


@pytest.mark.slow
@pytest.mark.parametrize("name", NETWORKS)
def test_posteriors_match_pgmpy(name):
    inference = pytest.importorskip("pgmpy.inference")
    net, theirs = (
        BayesNet.from_bif(network_file(name)),
        inference.VariableElimination(in_pgmpy(bif_text(name))),
    )
    for share in (0.25, 0.5) if name == "munin1" else (0, 0.1, 0.25, 0.5):
        for target, evidence in random_queries(net, 10, share=share):
            factor, answer = (
                theirs.query([target], evidence, show_progress=False),
                net.query(target, evidence),
            )
            assert answer.exact
            assert answer == pytest.approx(
                dict(zip(factor.state_names[target], factor.values, strict=True)), abs=1e-6
            )


@pytest.mark.slow
def test_what_is_learned_from_alarm_matches_counting_and_pgmpy():
    pytest.importorskip("pgmpy")
    from benchmarks import network_learning as bench

    source, rows, frame, unseen = bench.alarm_samples(seed=7)
    assert bench.table_gap(source, rows, frame) < 1e-12
    ours, theirs = bench.tree_weights(rows, frame)
    assert ours == pytest.approx(theirs, abs=1e-9)
    ours, theirs = bench.graph_likelihoods(rows, frame, unseen)
    assert ours[0] >= theirs[0]
