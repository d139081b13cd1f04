"""Files of format version 1 open, whole, in every release. Never regenerate them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import toys
from protoobject_policies import Agent, evaluate, evolve
from protoobject_policies.agent import shipped_agents
from protoobject_policies.training.checkpoint import Checkpoint

SAVED = Path(__file__).parent / "format-1"
SETTINGS = {"population": 16, "validate_every": 10, "validation_episodes": 8, "screen": 2}


def test_a_saved_agent_still_drives():
    agent = Agent.load(SAVED / "agent.npz")
    assert agent.num_params == 1406
    assert np.median(evaluate(agent, 5, **toys.in_thread()).scores) > 890


def test_a_saved_run_resumes(tmp_path):
    run = shutil.copytree(SAVED / "run", tmp_path / "run")
    before = Checkpoint.read(run)
    assert (len(before.log), list(before.history)) == (25, [10, 20])
    evolve(toys.agent(), run, generations=27, **SETTINGS, **toys.in_thread())
    after = Checkpoint.read(run)
    np.testing.assert_array_equal(after.log[:24], before.log[:24])
    assert len(after.log) == 27
    assert np.corrcoef(before.params, after.params)[0, 1] > 0.95


# Below each agent's published score, but above what needs no eyes: on Take Cover, a blind sweep
# averages 774. With each floor goes the number of episodes that makes it safe on any processor.
FLOORS = {
    "car-racing": (860, 9),
    "take-cover": (950, 30),
    "take-cover-evolved": (500, 30),  # Too near the sweep to tell in a test; random play is 204.
    "saccade": (0.8, 30),
    "breakout": (60, 3),
    "seaquest": (1500, 3),
}


@pytest.mark.parametrize("name", shipped_agents())
def test_each_shipped_agent_plays(name):
    floor, episodes = FLOORS[max(filter(name.startswith, FLOORS), key=len)]
    scores = evaluate(Agent.load(name), episodes, **toys.in_thread()).scores
    assert stats.trim_mean(scores, 0.15) > floor
