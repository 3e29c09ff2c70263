from itertools import pairwise

import numpy as np
import pytest

from stream_nb import NaiveBayes, StateError
from stream_nb.quality.error_monitor import ErrorMonitor
from stream_nb.storage import pack, unpack
from tests.classifier.examples import hits
from tests.shared_data import read_stream


def misses(*spells, seed=0):
    """Independent errors, at each (rate, length) in turn."""
    rates = np.concatenate([np.broadcast_to(rate, length) for rate, length in spells])
    return np.random.default_rng(seed).random(len(rates)) < rates


def bursts(length, calm, upset, run, seed=0):
    """A steady stream that is upset a fifth of the time, for `run` labels on average."""
    rng, count = np.random.default_rng(seed), length // run
    lengths = rng.geometric(np.tile([1 / (4 * run), 1 / run], count))
    return rng.random(length) < np.repeat(np.tile([calm, upset], count), lengths)[:length]


@pytest.mark.parametrize(
    ("before", "after", "within"), [(0.05, 0.5, 600), (0.1, 0.25, 1200), (0, 0.05, 2400), (0.2, 0.27, 9000)]
)
@pytest.mark.parametrize("seed", range(5))
def test_a_lasting_rise_alerts_once(before, after, within, seed):
    [rise] = ErrorMonitor().update(misses((before, 30_030), (after, 200_000), seed=seed))
    assert 0 < rise.index - 30_030 < within
    assert rise.before == pytest.approx(before, abs=0.015)
    assert rise.after == pytest.approx(after, rel=0.3)
    assert rise.p_value < 1e-7


def test_the_figures_are_those_of_the_labels_counted():
    missed = misses((0.1, 2000), (0.5, 1000))
    [rise] = ErrorMonitor().update(missed)
    split = rise.index + 1 - rise.labels_after
    assert rise.after == missed[split : rise.index + 1].mean()
    assert rise.before == missed[split - rise.labels_before : split].mean()


def test_a_slow_rise_is_seen():
    assert ErrorMonitor().update(misses((0.1, 200_000), (np.linspace(0.1, 0.2, 200_000), 200_000)))


def test_a_rise_is_seen_through_runs_of_errors():
    missed = np.concatenate([bursts(50_000, 0.03, 0.5, 30), bursts(50_000, 0.25, 0.8, 30)])
    [rise] = ErrorMonitor().update(missed)
    assert 50_000 < rise.index < 56_000


def test_a_second_incident_alerts_again():
    rises = ErrorMonitor().update(misses(*[(0.1, 5000), (0.5, 3000)] * 2))
    assert [rise.index // 1000 for rise in rises] == [5, 13]


@pytest.mark.parametrize("rate", [0, 0.001, 0.02, 0.3, 0.9, 1])
def test_a_steady_stream_raises_none(rate):
    assert ErrorMonitor().update(misses((rate, 3_000_000))) == []


@pytest.mark.parametrize(
    ("calm", "upset", "run"), [(0, 1, 5), (0.02, 0.6, 30), (0.1, 0.5, 100), (0.1, 0.3, 200)]
)
def test_runs_of_errors_raise_none(calm, upset, run):
    assert ErrorMonitor().update(bursts(3_000_000, calm, upset, run)) == []


def test_a_fall_and_a_short_upset_raise_none():
    assert ErrorMonitor().update(misses((0.5, 9000), (0.2, 9000), (0.01, 9000), (1, 250), (0.01, 9000))) == []


def test_a_real_stream_alerts_only_once_its_labels_are_spoiled():
    events, labels = read_stream("weather")
    spoiled = np.random.default_rng(0).choice(sorted(set(labels)), 6000).tolist()
    [rise] = ErrorMonitor().update(~hits(NaiveBayes(), events + events[:6000], labels + spoiled))
    assert rise.index > len(labels)


def test_batch_cuts_and_saving_change_nothing():
    missed = misses(*[(0.1, 5000), (0.5, 3000)] * 3)
    whole, monitor, rises = ErrorMonitor(), ErrorMonitor(), []
    cuts = np.sort(np.random.default_rng(0).integers(len(missed), size=300)).tolist()
    for start, stop in pairwise([0, *cuts, len(missed)]):
        rises += [rise._replace(index=start + rise.index) for rise in monitor.update(missed[start:stop])]
        monitor = ErrorMonitor.from_state(unpack(pack(monitor.to_state())))
        monitor.warm_up()
    assert len(rises) == 3
    assert rises == whole.update(missed)
    assert pack(monitor.to_state()) == pack(whole.to_state())


def test_misshapen_state_is_refused():
    with pytest.raises(StateError):
        ErrorMonitor.from_state(ErrorMonitor().to_state() | {"marks": np.zeros((1, 1), np.int64)})
