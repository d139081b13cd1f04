"""The callback, and what PPO logs."""

import gymnasium as gym
import numpy as np
import pytest

import toys
from protoobject_policies import PPO, evolve, train
from protoobject_policies.training.checkpoint import Checkpoint
from protoobject_policies.training.directory import read_log


@pytest.mark.filterwarnings("ignore:.*was extended")
def test_a_callback_sees_each_row_and_can_stop_a_run_that_then_resumes(tmp_path):
    rows, options = [], {"generations": 6, "population": 4, "validate_every": 4, **toys.in_thread()}
    evolve(toys.agent(), tmp_path / "whole", callback=rows.append, **options)
    np.testing.assert_array_equal(rows, Checkpoint.read(tmp_path / "whole").log)

    evolve(toys.agent(), tmp_path / "cut", callback=lambda row: row.generation < 2, **options)
    assert np.isnan(read_log(tmp_path / "cut")["validation_mean"]).tolist() == [True, False]
    evolve(toys.agent(), tmp_path / "cut", **options)
    assert len({(tmp_path / x / "agent.npz").read_bytes() for x in ("whole", "cut")}) == 1


def test_a_callback_that_raises_loses_nothing(tmp_path):
    with pytest.raises(ZeroDivisionError):
        evolve(
            toys.agent(),
            tmp_path,
            callback=lambda row: 1 / (3 - row.generation),
            **toys.in_thread(),
        )
    assert len(read_log(tmp_path)) == 3


@pytest.mark.parametrize("stretch", [None, 48])
@pytest.mark.parametrize(("max_steps", "cut_short"), [(None, 0), (8, 1)])
@pytest.mark.parametrize(("box", "entropy"), [(False, np.log(3)), (True, np.log(2 * np.pi) + 1)])
def test_what_ppo_logs(tmp_path, stretch, max_steps, cut_short, box, entropy):
    settings = PPO(
        generations=1,
        rounds=1,
        stretch=stretch,
        max_steps=max_steps,
        workers=1,
        validation_episodes=1,
    )
    train(toys.agent_on(gym.make("Wage-v0", box=box)), settings, tmp_path, progress=False)
    (row,) = read_log(tmp_path)
    assert row["entropy"] == pytest.approx(entropy, rel=0.1)  # That of an untrained policy.
    assert row["cut_short"] == cut_short
    assert Checkpoint.read(tmp_path).last.kl > 1e-9 and row["value_loss"] > 0
