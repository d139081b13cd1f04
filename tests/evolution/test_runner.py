import gymnasium as gym
import numpy as np
import pytest

import toys
from protoobject_policies import Agent, Block, Optimizer, Policy, evaluate, evolve
from protoobject_policies.evolution.subspace import Subspace
from protoobject_policies.rollouts import seeds
from protoobject_policies.rollouts.episodes import play
from protoobject_policies.rollouts.player import Player
from protoobject_policies.rollouts.pools import open_pool
from protoobject_policies.training.checkpoint import Checkpoint

SMALL = {"population": 12, "episodes": 2, "validation_episodes": 4, "validate_every": 3}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"optimizer": "cma", "optimizer_options": {"hold_sigma": False}, "subspace": None},
        {"optimizer": "de", "sigma": 0.2, "subspace": None},
    ],
    ids=["default", "cma", "de"],
)
def test_it_learns(settings):
    agent = toys.agent()
    before = agent.get_params()
    best = evolve(agent, generations=40, population=32, episodes=3, **settings, **toys.in_thread())
    assert evaluate(agent, 30, **toys.in_thread()).mean < 6.5
    assert evaluate(best, 30, **toys.in_thread()).mean > 8
    assert np.array_equal(agent.get_params(), before)


def test_the_seed_alone_decides_the_result():
    def params(seed, **pool):
        return evolve(toys.agent(), generations=4, seed=seed, **SMALL, **pool).get_params()

    expected = params(0, **toys.in_thread())
    assert np.array_equal(params(0, workers=1), expected)
    assert np.array_equal(params(0, workers=3), expected)
    assert not np.array_equal(params(1, **toys.in_thread()), expected)


@pytest.fixture
def resets(monkeypatch):
    """The seed of each episode that is played in this process."""
    seen, reset = [], toys.Sides.reset

    def spy(self, *, seed=None, options=None):
        seen.append(seed)
        return reset(self, seed=seed)

    monkeypatch.setattr(toys.Sides, "reset", spy)
    return seen


def test_candidates_share_seeds_and_the_three_kinds_never_meet(resets):
    best = evolve(toys.agent(), generations=2, screen=0, subspace=None, **SMALL, **toys.in_thread())
    first, second, validation = np.split(resets[1:], [24, 48])  # After one step to warm up.
    assert [np.unique(g, return_counts=True)[1].tolist() for g in (first, second)] == [[12, 12]] * 2
    assert not set(first) & set(second)
    assert all(int(seed) in seeds.TRAINING for seed in [*first, *second])
    assert validation.tolist() == list(seeds.VALIDATION[:4])
    resets.clear()
    evaluate(best, 3, **toys.in_thread())
    assert resets[1:] == [0, 1, 2]
    assert seeds.TEST.stop <= seeds.VALIDATION.start < seeds.VALIDATION.stop <= seeds.TRAINING.start


def test_each_group_has_seeds_of_its_own_whose_ease_does_not_count(resets, monkeypatch, tmp_path):
    step = toys.Sides.step

    def with_a_gift(self, action):
        frame, reward, *rest = step(self, action)
        return frame, reward + 1000 * (resets[-1] % 7), *rest

    monkeypatch.setattr(toys.Sides, "step", with_a_gift)
    settings = {**SMALL, "group": 5, "subspace": None, **toys.in_thread()}
    evolve(toys.agent(), tmp_path, generations=1, **settings)
    played = [tuple(pair) for pair in np.reshape(resets[1:25], (12, 2))]
    assert played == [played[0]] * 5 + [played[5]] * 5 + [played[10]] * 2
    assert len(set(resets[1:25])) == 6
    assert 0 < np.ptp(Checkpoint.read(tmp_path).learner["fitness"]) <= 2 * toys.STEPS


def test_screening_trains_on_the_worst_seed(resets):
    agent = toys.agent()
    evolve(agent, generations=1, screen=9, subspace=None, **SMALL, **toys.in_thread())
    screened, trained = resets[1:10], resets[10:34]
    worst = min(screened, key=lambda seed: play(agent, agent.make_env(), seed).score)
    assert set(trained) & set(screened) == {worst}


def test_a_hard_seed_is_revisited(resets):
    settings = {**SMALL, "screen": 3, "revisit": 0.999, "subspace": None}
    evolve(toys.agent(), generations=2, **settings, **toys.in_thread())
    hard, second_screening = resets[4], resets[28:32]
    assert hard in resets[1:4]
    assert second_screening[-1] == hard


def test_stages_and_frozen_blocks(tmp_path):
    stages = [{"after": 2, "population": 6, "step_sizes": {"wrappers": 0}}]
    frozen = {"wrappers": 0, "attention": 0, "output": [0, 1]}
    settings = {**SMALL, "validate_every": 1, "step_sizes": frozen, "screen": 0, "subspace": None}
    evolve(toys.agent(), tmp_path, generations=3, stages=stages, **settings, **toys.in_thread())
    run, agent = Checkpoint.read(tmp_path), toys.agent()
    assert [row.episodes for row in run.log] == [24, 48, 60]
    agent.set_params(run.history[2])
    assert not agent.policy.block("attention").any()
    assert agent.policy.block("output").any(axis=0).tolist() == [False, True]
    agent.set_params(run.history[3])
    assert agent.policy.block("attention").all()
    assert not agent.wrapper_params.any()


class Lopsided(Policy):
    """Only two of its weights matter, one a hundred times more than the other."""

    def __init__(self, observation_space, action_space):
        super().__init__(observation_space, action_space, {"w": Block(np.zeros(6), smooth=True)})

    def act(self, observation):
        self.outputs = self.params[:2] * [100, 1]
        return 0


def test_a_subspace_moves_the_outputs_equally_along_each_direction():
    env = gym.make("Sides-v0")
    agent = Agent(env, Lopsided(env.observation_space, env.action_space))
    with Player(agent, open_pool(1, None, toys.in_thread()["executor"]), 60) as player:
        found, _ = Subspace(size=2, damping=1e-6).find(player, np.zeros(6), np.ones(6), [1, 2])
    responses = found[:, :2] * [100, 1]
    np.testing.assert_allclose(responses @ responses.T, np.eye(2) / 2, atol=1e-3)


class Climber(Optimizer):
    best = 0.0

    def ask(self):
        self.asked = self.best + self.sigma * self.rng.normal(size=(self.population, self.size))
        return self.asked

    def tell(self, fitness):
        self.best = self.asked[fitness.argmax()]

    def recommend(self):
        return self.best + np.zeros(self.size)


def test_a_users_optimiser_resumes_with_no_code_for_it(tmp_path):
    def params(out, generations):
        evolve(toys.agent(), out, generations=generations, **settings, **toys.in_thread())
        return Checkpoint.read(out).params

    settings = {**SMALL, "optimizer": Climber}
    early = params(tmp_path / "a", 2)
    assert np.array_equal(params(tmp_path / "a", 5), params(tmp_path / "b", 5))
    assert not np.array_equal(early, params(tmp_path / "b", 5))
