"""The general recipe, and PPO on fixed stretches."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import courts  # noqa: F401
import toys
from gym_protoobjects import ProtoObjectObservation
from protoobject_policies import (
    PPO,
    Agent,
    General,
    PoolingPolicy,
    TablePolicy,
    evaluate,
    evolve,
    learn,
    load_experiment,
    train,
)
from protoobject_policies.ppo.rewards import RewardSense
from protoobject_policies.training.checkpoint import Checkpoint

QUICK = {"workers": 1, "validation_episodes": 3, "progress": False}
pytestmark = pytest.mark.filterwarnings("ignore:.*(was extended|first generation)")


def score(agent):
    return evaluate(agent, 10, **toys.in_thread()).mean


def test_one_command_learns_a_game_whose_reward_comes_late(tmp_path):
    result = toys.run(
        "train", "courts:Court-v0", "--out", tmp_path, "--steps", 80_000, "--workers", 1
    )
    assert result.returncode == 0, result.stderr
    agent = Agent.load(tmp_path)
    assert type(agent.policy) is TablePolicy and (tmp_path / "agent.npz").stat().st_size < 2e6
    assert score(load_experiment("Court-v0")[0]) < 2 and score(agent) > 5  # Of 6.
    assert Checkpoint.read(tmp_path).last.steps == 80_000
    record = json.loads((tmp_path / "settings.json").read_text())
    assert record["found"]["reward_unit"] == 1 and record["training"]["steps_before"] > 4000


class Answering(toys.Sides):
    """`Sides` in any action space. The first part of an action says the side."""

    def __init__(self, space):
        super().__init__()
        self.action_space = space

    def step(self, action):
        assert self.action_space.contains(action)
        return super().step(int(np.ravel(action)[0] > 0))


gym.register("Answering-v0", Answering, max_episode_steps=toys.STEPS)
SPACES = [spaces.Box(-2, 2, (2,)), spaces.MultiDiscrete([2, 3]), spaces.MultiBinary(3)]


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_the_table_learns_in_every_action_space(space, no_processes):
    assert score(learn(gym.make("Answering-v0", space=space), generations=1, **QUICK)) > 9.5


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_an_lstm_learns_from_stretches_in_every_action_space(space, no_processes):
    env = ProtoObjectObservation(gym.make("Answering-v0", space=space))
    heads = [{"red": (1, 0.4), "x": (0, 1)}]
    agent = Agent(env, PoolingPolicy(env.observation_space, env.action_space, heads))
    settings = PPO(stretch=16, generations=1, workers=1, validation_episodes=3)
    assert score(train(agent, settings, progress=False)) > 9.5


def test_resuming_mid_episode_and_the_number_of_workers_change_nothing(tmp_path):
    options = {**QUICK, "rounds": 3, "stretch": 25, "streams": 3, "validate_every": 4}
    learn("Court-v0", tmp_path / "whole", generations=4, **options | {"workers": 2})
    learn("Court-v0", tmp_path / "broken", generations=1, **options)
    learn("Court-v0", tmp_path / "broken", steps=6500, **options)
    learn(tmp_path / "broken", tmp_path / "broken", generations=4, progress=False)
    whole, broken = ((tmp_path / x / "agent.npz").read_bytes() for x in ("whole", "broken"))
    assert whole == broken
    with pytest.raises(ValueError, match="other settings"):
        learn("Court-v0", tmp_path / "whole", seed=1, **options)


def test_a_lost_worker_costs_nothing(tmp_path):
    def params(**env_options):
        agent = toys.agent(**env_options)
        settings = PPO(
            stretch=7, streams=2, rounds=4, generations=1, workers=2, validation_episodes=1
        )
        return train(agent, settings, progress=False).get_params()

    struck = params(fault="crash", every=2, marker=str(tmp_path / "struck"))
    assert (tmp_path / "struck").exists() and np.array_equal(struck, params())


def test_a_run_that_the_first_release_began_from_a_bare_id_resumes(tmp_path, no_processes):
    run = shutil.copytree(
        Path(__file__).parents[1] / "project" / "format-1" / "bare", tmp_path / "run"
    )
    before = Checkpoint.read(run)
    agent = train(*load_experiment("toys:Sides-v0", generations=3, workers=1), run, progress=False)
    assert type(agent.policy).__name__ == "AttentionPolicy"
    np.testing.assert_array_equal(Checkpoint.read(run).log[0], before.log[0])
    assert len(Checkpoint.read(run).log) == 3


def test_a_ppo_run_of_the_first_release_resumes(tmp_path):
    run = shutil.copytree(
        Path(__file__).parents[1] / "project" / "format-1" / "ppo", tmp_path / "run"
    )
    before = Checkpoint.read(run)
    learn(run, run, generations=len(before.log) + 1, progress=False)
    after = Checkpoint.read(run)
    assert after.learner["actor.updates"] == before.learner["actor.updates"] + 12
    assert after.last.validation_mean > 9


@pytest.mark.parametrize(
    ("name", "repeat"), [("CarRacing-v0", 3), ("CartPole-v1", None), ("ALE/Pong-v5", None)]
)
def test_the_action_repeat_follows_the_games_pace(name, repeat):
    agent, settings = load_experiment(name)
    assert agent.recipe.wrappers[0].options.get("num_repeats") == repeat
    assert isinstance(settings, General) and settings.steps == 10**6


def test_the_table_tells_an_old_episode_from_a_young_one():
    agent = load_experiment("Court-v0")[0]
    with agent.make_env() as env:
        observation = env.reset(seed=0)[0]

    def cues_after(steps):
        agent.reset()
        for _ in range(steps):
            agent.act(observation)  # Untrained, it always takes the same action.
        return agent.policy.encode(observation)

    young, old = cues_after(50), cues_after(200)
    assert (young != old).sum() == 1 and np.array_equal(cues_after(50), young)


def test_a_time_limit_replaces_the_default_steps():
    assert General(minutes=3).steps is None


def test_a_small_table_can_be_evolved(tmp_path):
    (tmp_path / "my.toml").write_text(
        'env = "Sides-v0"\n[policy]\nname = "TablePolicy"\n'
        "rows = 32\nwidth = 2\nhidden = 4\n[general]"
    )
    agent, _ = load_experiment(tmp_path / "my.toml")
    evolved = evolve(agent, generations=2, population=8, subspace=False, **toys.in_thread())
    assert evolved.policy.block("table").any()


def test_what_it_makes_of_rewards():
    sense = RewardSense()
    sense.include(np.array([0, -4.0]), [])
    assert (sense.unit, sense.patience) == (4, np.inf) and sense.scarcity > 0.9
    sense.include(np.tile([20.0, 0, -1], 5000), [30] * 300)
    assert (sense.unit, sense.patience, sense.scarcity) == (20, 240, 0)
    assert sense.squashed(np.array([20, -2000, 0])) == pytest.approx([1, -9.2, 0], abs=0.05)
