"""A score is the game's own return, and giving up never pays."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers as w

import toys
from protoobject_policies import Agent, Policy, evaluate, evolve
from protoobject_policies.errors import EpisodeError
from protoobject_policies.rollouts import cutoffs
from protoobject_policies.rollouts.player import Player
from protoobject_policies.rollouts.pools import ThreadPool
from protoobject_policies.training.checkpoint import Checkpoint


def played(agent, cutoff, candidates=None):
    candidates = np.tile(agent.get_params(), (3, 1)) if candidates is None else candidates
    with Player(agent, ThreadPool(), 60) as player:
        return player.play(candidates, [0], cutoff)


def test_reward_wrappers_shape_training_only(tmp_path):
    agent = toys.agent_on(w.ClipReward(gym.make("Wage-v0"), -1, 1))
    evolve(agent, tmp_path, generations=1, population=4, **toys.in_thread())
    row = Checkpoint.read(tmp_path).last
    assert (row.train_mean, row.validation_mean) == (24, 120)
    assert evaluate(agent, 2, **toys.in_thread()).mean == 120


class OneLife(gym.Wrapper):
    def reset(self, **options):
        frame, info = self.env.reset(**options)
        self.lives = info["lives"]
        return frame, info

    def step(self, action):
        frame, reward, over, cut, info = self.env.step(action)
        return frame, reward, over or info["lives"] < self.lives, cut, info


def test_a_wrapper_that_ends_with_each_life_does_not_cut_the_score():
    agent = toys.agent_on(OneLife(gym.make("Wage-v0", lives=3)))
    assert evaluate(agent, 2, **toys.in_thread()).mean == 120


@pytest.mark.parametrize(
    ("make", "true_return"),
    [
        (lambda: gym.make("Wage-v0", pay=[-1], length=0, max_episode_steps=40), -40),
        (
            lambda: w.RepeatAction(
                gym.make("Wage-v0", pay=[-1], length=0, max_episode_steps=40), 4
            ),
            -40,
        ),
        (lambda: w.TimeLimit(w.RepeatAction(gym.make("Wage-v0", pay=[-1], length=0), 2), 9), -18),
        (lambda: gym.make("Wage-v0", pay=[-1]), -24),
        (lambda: gym.make("Wage-v0", pay=[-1, 0, 0, 0], max_episode_steps=24), -6),
        (lambda: gym.make("Wage-v0", pay=[0], last=-50), -50),
    ],
)
def test_giving_up_is_charged_what_going_on_would_cost(make, true_return):
    outcomes = played(toys.agent_on(make()), cutoffs.for_training(None, patience=3))
    assert outcomes.fitness.ravel() == pytest.approx([true_return] * 3)
    assert np.median(outcomes.steps) == 3


class Fined(toys.Wage):
    """Action 1 earns a little, which only postpones giving up. The fine at the end is for all."""

    def step(self, action):
        frame, reward, *rest = super().step(action)
        return frame, reward + 1.01 * action, *rest


class Fixed(Policy):
    def __init__(self, observation_space, action_space):
        super().__init__(observation_space, action_space, [0])

    def act(self, observation):
        return int(self.params[0])


gym.register("Fined-v0", Fined, max_episode_steps=24, kwargs={"pay": [-1], "last": -100})


def test_one_that_gives_up_never_beats_one_that_goes_on():
    env = gym.make("Fined-v0")
    agent = Agent(env, Fixed(env.observation_space, env.action_space))
    quitter, stayer = played(agent, cutoffs.for_training(None, 3), [[0], [1]]).fitness
    assert quitter < stayer


def test_an_idle_game_is_cut_short_and_a_patient_one_is_not():
    idle = toys.agent_on(gym.make("Wage-v0", pay=[0], length=4000))
    assert np.median(played(idle, cutoffs.for_training(None)).steps) < 2 * cutoffs.IDLE_STEPS
    patient = toys.agent_on(gym.make("Wage-v0", pay=[0], length=900, last=7, still=True))
    assert played(patient, cutoffs.VALIDATION).score.ravel().tolist() == [7] * 3


def test_an_endless_game_has_no_test_score(monkeypatch):
    monkeypatch.setattr(cutoffs, "TEST", cutoffs.Cutoff(endless=500))
    agent = toys.agent_on(gym.make("Wage-v0", length=0))
    with pytest.raises(EpisodeError, match=r"not ended after 500 steps.*max_episode_steps"):
        evaluate(agent, 1, **toys.in_thread())
    assert evaluate(agent.on(max_episode_steps=600), 1, **toys.in_thread()).mean == 3000
