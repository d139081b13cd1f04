"""Tasks that PPO cannot learn without its critic, or without a policy's memory."""

import gymnasium as gym
import numpy as np

import toys
from gym_protoobjects import ProtoObjectObservation
from protoobject_policies import PPO, Agent, PoolingPolicy, evaluate, learn, train


class Corridor(toys.Sides):
    """The first action picks a corridor, which the red square shows. One pays at its end."""

    def step(self, action):
        self.steps += 1
        self.right = action == self.side if self.steps == 1 else self.right
        frame = np.zeros_like(self.frame)
        frame[12:15, 12 * self.right :][:, :3, 0] = 255
        over = self.steps == 4
        return frame, float(over and self.right), over, False, {}


class Recall(toys.Sides):
    """The red square shows once. After two blank frames, naming its side pays 1."""

    def step(self, action):
        self.steps += 1
        over = self.steps == 3
        return np.zeros_like(self.frame), float(over and action == self.side), over, False, {}


gym.register("Corridor-v0", Corridor)
gym.register("Recall-v0", Recall)


def score(agent):
    return evaluate(agent, 40, **toys.in_thread()).mean


def lstm(name, **settings):
    env = ProtoObjectObservation(gym.make(name))
    heads = [{"red": (1, 0.4), "x": (0, 1), "y": (0, 1)}]
    agent = Agent(env, PoolingPolicy(env.observation_space, env.action_space, heads))
    pool = {"executor": toys.in_thread()["executor"], "validation_episodes": 8}
    return train(agent, PPO(generations=40, episodes=32, **pool, **settings), progress=False)


def test_only_the_lstms_critic_can_carry_a_late_reward_back():
    assert (
        score(lstm("Corridor-v0", trace=0)) == 1
    )  # A step's advantage is then the critic's alone.


def test_only_the_tables_critic_can_carry_a_late_reward_back(no_processes):
    options = {"trace": 0, "novelty": 0, "generations": 1, "workers": 1, "progress": False}
    assert score(learn(gym.make("Corridor-v0"), **options)) == 1


def test_the_lstm_learns_to_remember():
    assert score(lstm("Recall-v0")) == 1
