import gymnasium as gym
import numpy as np
import pytest

import toys
from protoobject_policies import Agent, Policy, evaluate, evolve
from protoobject_policies.rollouts import seeds
from protoobject_policies.training.checkpoint import Checkpoint


class Hills(gym.Env):
    """Pays up to 1 near the origin, and up to 2 on a ring that small steps never reach."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Box(-99, 99, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        radius = np.hypot(*action)
        return 0, float(max(1 - radius, 2 - abs(radius - 6))), True, False, {}


class Point(Policy):
    def __init__(self, observation_space, action_space):
        super().__init__(observation_space, action_space, np.zeros(2))

    def act(self, observation):
        return self.params.copy()


gym.register("Hills-v0", Hills)
RACE = {"starts": 8, "scatter": {"policy": 4}, "heat": 2, "stages": [{"after": 5, "starts": 1}]}


def run(out=None, generations=15, env_id="Hills-v0", **settings):
    env = gym.make(env_id)
    agent = Agent(env, Point(env.observation_space, env.action_space))
    small = {"population": 8, "episodes": 1, "sigma": 0.1, "validation_episodes": 1}
    return evolve(agent, out, generations=generations, **small | settings, **toys.in_thread())


def test_scattered_starts_reach_a_hill_that_one_search_misses(tmp_path):
    assert evaluate(run(), 2, **toys.in_thread()).mean == pytest.approx(1, abs=0.1)
    assert evaluate(run(tmp_path, **RACE), 2, **toys.in_thread()).mean == pytest.approx(2, abs=0.1)
    assert Checkpoint.read(tmp_path).last.episodes == 5 * 8 * 8 + 8 * 2 + 10 * 8


@pytest.mark.parametrize("pause", [2, 3, 5, 6])
def test_a_race_resumes_exactly(tmp_path, pause):
    stages = [{"after": 3, "starts": 2}, {"after": 5, "starts": 4, "scatter": {"policy": 0.3}}]
    race = RACE | {"stages": stages, "validate_every": 8}
    run(tmp_path, pause, **race)
    assert np.array_equal(run(tmp_path, 8, **race).get_params(), run(None, 8, **race).get_params())


def test_the_agent_comes_from_the_steady_start_and_not_the_last_seeds_winner():
    class Gamble(Hills):
        """Beyond radius 1 it pays 3 in one generation of four, and else nothing."""

        def reset(self, *, seed=None, options=None):
            self.lucky = seed == seeds.training_seeds(0, 3, 1)[0]
            return super().reset(seed=seed)

        def step(self, action):
            return 0, 3.0 * self.lucky if np.hypot(*action) > 1 else 1.0, True, False, {}

    gym.register("Gamble-v0", Gamble)
    agent = run(None, 4, "Gamble-v0", starts=2, scatter={"policy": 30})
    assert np.hypot(*agent.get_params()) < 1


def test_a_later_stages_unknown_block_is_refused_at_once():
    with pytest.raises(ValueError, match="'polcy', but the blocks are wrappers, policy"):
        run(generations=1, stages=[{"after": 5, "scatter": {"polcy": 1}}])
