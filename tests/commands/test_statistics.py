import numpy as np
import pytest
from scipy import stats

from protoobject_policies.suites.aggregates import improvement, interquartile_mean
from protoobject_policies.suites.scales import ATARI, known_scale, read_scale


@pytest.mark.parametrize("seed", range(12))
def test_the_statistics_equal_scipys(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.integers(0, 9, (2, rng.integers(1, 6), rng.integers(1, 9)))
    assert interquartile_mean(first).value == pytest.approx(stats.trim_mean(first, 0.25, None))
    wins = stats.mannwhitneyu(first, second, axis=1).statistic.mean() / first.shape[1] ** 2
    assert improvement(first, second).value == pytest.approx(wins)


def test_the_bootstrap_draws_runs_and_never_tasks():
    assert interquartile_mean([[0, 0], [1, 1], [2, 2], [9, 9]]) == pytest.approx([1.5] * 3)


def test_the_interval_covers_the_truth():
    tasks = np.random.default_rng(0).normal(size=(3, 200, 15)) + np.reshape([-1, 0, 1], (3, 1, 1))
    _, low, high = interquartile_mean(tasks)
    assert 0.89 < np.mean((low < 0) & (high > 0)) < 0.99


def test_a_task_with_more_seeds_weighs_no_more():
    assert interquartile_mean([[0] * 2, [1] * 10]).value == pytest.approx(0.5)


def test_atari_is_scaled_by_people():
    assert len(read_scale(ATARI)) == 57
    assert known_scale(["ALE/Pong-v5"], None)[0]["ALE/Pong-v5"] == (-20.7, 14.6)
    assert known_scale(["ALE/Pong-v5", "CartPole-v1"], None) is None


@pytest.mark.parametrize(
    "text",
    [
        "",
        "task,low\na,1",
        "task,low,high\na,1,1",
        "task,low,high\na,1,1,000",
        "task,low,high\na,0,1\na,0,2",
        "task;low;high\na;0;1,5",
    ],
)
def test_a_scale_that_is_unclear_is_refused(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(ValueError, match=r"a\.csv"):
        read_scale(tmp_path / "a.csv")
