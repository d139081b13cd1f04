import pickle

import numpy as np
import pytest

from protoobject_policies.evolution.optimizers import OPTIMIZERS, DiagonalCMA, FullCMA

every_optimizer = pytest.mark.parametrize("cls", OPTIMIZERS.values(), ids=OPTIMIZERS)
PEAK = np.array([1.0, -2.0, 0.5, 0.0])


def climb(optimizer, generations):
    for _ in range(generations):
        candidates = optimizer.ask()
        assert candidates.shape == (optimizer.population, optimizer.size)
        optimizer.tell(-((candidates - PEAK) ** 2).sum(axis=1))
    return optimizer.recommend()


@every_optimizer
def test_it_maximises(cls):
    best = climb(cls(4, 40, 0.5, np.random.default_rng(0)), 100)
    np.testing.assert_allclose(best, PEAK, atol=0.3)


@every_optimizer
def test_it_uses_only_its_own_stream_and_no_files(cls, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    a, b, c = (climb(cls(4, 12, 0.5, np.random.default_rng(seed)), 5) for seed in (0, 0, 1))
    assert np.array_equal(a, b)
    assert not np.array_equal(a, c)
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002
    assert not list(tmp_path.iterdir())


@every_optimizer
def test_equal_fitness_does_no_harm(cls):
    optimizer = cls(4, 40, 0.5, np.random.default_rng(0))
    for _ in range(5):
        optimizer.ask()
        optimizer.tell(np.zeros(40))
    np.testing.assert_allclose(climb(optimizer, 100), PEAK, atol=0.3)


def test_only_plain_cma_shrinks_its_steps():
    spreads = []
    for hold in (True, False):
        optimizer = DiagonalCMA(4, 12, 0.5, np.random.default_rng(0), hold_sigma=hold)
        climb(optimizer, 150)
        spreads.append(optimizer.ask().std(axis=0).mean())
    assert spreads[0] > 0.05 > 0.001 > spreads[1]


def test_the_papers_cma_keeps_its_steps_when_each_generation_has_its_own_seeds():
    rng = np.random.default_rng(0)
    optimizer = FullCMA(300, 32, 0.1, rng, hold_sigma=False)
    for _ in range(100):
        peak = rng.normal(0, 0.1, 3)  # Few parameters matter, and the seeds move their best values.
        optimizer.tell(-((optimizer.ask()[:, :3] - peak) ** 2).sum(axis=1))
    assert optimizer.ask().std(axis=0).mean() > 0.05  # Adapting by two points leaves 0.024.


def test_a_covariance_that_cannot_fit_is_refused():
    with pytest.raises(ValueError, match="diagonal-cma"):
        FullCMA(10**6, 16, 0.1, np.random.default_rng(0))
