"""A run ends at its limits, whatever its episodes do, and loses nothing when it goes on."""

import json
import multiprocessing
import re
import time

import gymnasium as gym
import numpy as np
import pytest

import toys
from protoobject_policies import Agent, evaluate, evolve, load_experiment, train
from protoobject_policies.training import loop
from protoobject_policies.training.checkpoint import Checkpoint

SMALL = {"population": 4, "episodes": 1, "subspace": False, "validation_episodes": 2}
pytestmark = pytest.mark.filterwarnings("ignore:.*(first generation|was extended)")


def wage(**options):
    return toys.agent_on(gym.make("Wage-v0", **options))


def test_time_runs_out_within_a_slow_endless_episode(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_CLOSING_SECONDS", 0.5)
    agent, started = wage(length=0, pause=0.01), time.monotonic()
    with pytest.warns(UserWarning, match="within the first generation"):
        evolve(agent, tmp_path, minutes=0.01, **SMALL, **toys.in_thread())
    assert time.monotonic() - started < 25  # One episode takes 50 s.
    assert Agent.load(tmp_path).num_params == agent.num_params


def test_steps_are_never_exceeded_and_a_longer_run_is_the_unbroken_one(tmp_path):
    for steps in (50, 130, 300):
        evolve(toys.agent(), tmp_path / "broken", steps=steps, **SMALL, **toys.in_thread())
        assert Checkpoint.read(tmp_path / "broken").last.steps == steps
    evolve(toys.agent(), tmp_path / "whole", steps=300, workers=2, progress=False, **SMALL)
    broken, whole = (Checkpoint.read(tmp_path / name) for name in ("broken", "whole"))
    assert [row.steps for row in broken.log] == [*range(40, 300, 40), 300]
    np.testing.assert_array_equal(broken.params, whole.params)


def test_an_endless_game_trains_under_default_limits_and_takes_a_shorter_one_later(tmp_path):
    evolve(wage(length=0), tmp_path, generations=1, **SMALL, **toys.in_thread())
    evolve(wage(length=0), tmp_path, generations=2, max_steps=10, **SMALL, **toys.in_thread())
    assert [row.steps for row in Checkpoint.read(tmp_path).log] == [20_000, 20_040]


def test_an_episode_that_is_still_stepping_is_no_hang():
    with pytest.warns(UserWarning, match="still running"):
        evolve(wage(length=0, pause=0.01), generations=1, timeout=0.5, **SMALL, **toys.in_thread())


def test_progress_moves_within_a_generation(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    pool = {**toys.in_thread(), "progress": True}
    evolve(wage(pause=0.01), generations=1, **{**SMALL, "population": 8}, **pool)
    assert len(set(re.findall(r"generation 0, (\d+) steps", capsys.readouterr().err))) > 2


def test_extending_a_run_keeps_the_agent_that_ended_it(tmp_path):
    first = evolve(toys.agent(), tmp_path, generations=2, **SMALL, **toys.in_thread())
    evolve(toys.agent(), tmp_path, generations=3, **SMALL, **toys.in_thread())
    assert np.array_equal(Agent.load(tmp_path / "agent-2.npz").get_params(), first.get_params())


def test_a_run_resumes_although_settings_were_added_since(tmp_path):
    settings = {**SMALL, "subspace": {"size": 2}, "stages": [{"after": 9, "sigma": 0.1}]}
    evolve(toys.agent(), tmp_path, generations=1, **settings, **toys.in_thread())
    record = json.loads((tmp_path / "settings.json").read_text())
    training = record["training"]
    del training["screen"], training["subspace"]["damping"], training["stages"][0]["revisit"]
    del record["agent"]["policy"]["options"]["prelu"]
    (tmp_path / "settings.json").write_text(json.dumps(record))
    with pytest.raises(ValueError, match="screen is 0 there and 2 here"):
        evolve(toys.agent(), tmp_path, screen=2, **settings, **toys.in_thread())
    evolve(toys.agent(), tmp_path, generations=2, **settings, **toys.in_thread())
    assert len(Checkpoint.read(tmp_path).log) == 2


def test_a_runs_directory_is_a_source(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    settings = {**SMALL, "stages": [{"after": 2, "optimizer": "cma"}]}
    whole = evolve(toys.agent(), generations=4, **settings, **toys.in_thread())
    evolve(toys.agent(), "~/run", generations=1, **settings, **toys.in_thread())
    resumed = train(*load_experiment("~/run", generations=4), "~/run", progress=False)
    assert np.array_equal(resumed.get_params(), whole.get_params())
    evolve(toys.agent(), "~/run", generations=5, **settings, **toys.in_thread())


def _score(_):
    return evaluate(wage(), 2, progress=False).mean


def test_it_works_inside_another_pools_worker():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map(_score, [0]) == [120]
