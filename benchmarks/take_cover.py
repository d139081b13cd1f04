"""A step of Take Cover beside ViZDoom's own, on the very same episodes."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing

import gymnasium as gym
from gymnasium.utils import seeding

from gym_protoobjects import ProtoObjectObservation
from gym_protoobjects.envs.take_cover.engine import BUTTONS, start_game
from gym_protoobjects.envs.take_cover.env import ENGINE_SEEDS
from harness import Row
from protoobject_policies.agent import Agent
from protoobject_policies.policies import AttentionPolicy
from protoobject_policies.rollouts.episodes import play

TARGET = 1 / 1.3


def rows() -> Iterator[Row]:
    shipped = Agent.load("take-cover")
    for repeat in (1, 4):
        yield _compare(shipped.on(action_repeat=repeat), "take-cover", episodes=41)
    yield _compare(_untrained("160x120", size=None), "plain colours", episodes=41)
    yield _compare(_untrained("640x480", size=(96, 96)), "plain colours at 96x96", episodes=15)


def _untrained(resolution: str, size: tuple[int, int] | None) -> Agent:
    bare = gym.make("DoomTakeCover-v0", resolution=resolution)
    env = ProtoObjectObservation(bare, size=size)
    return Agent(env, AttentionPolicy(env.observation_space, env.action_space))


def _compare(agent: Agent, name: str, episodes: int) -> Row:
    env = agent.make_env()
    resolution, repeat = env.unwrapped.resolution, env.unwrapped.action_repeat

    def engine_alone(seed: int, actions: list[int]) -> None:
        game.set_seed(int(seeding.np_random(seed)[0].integers(ENGINE_SEEDS)))
        game.new_episode()
        for action in actions:
            game.make_action(BUTTONS[action], repeat)
            # Held until the next, as an agent would: else malloc may unmap and remap every frame.
            _frame = getattr(game.get_state(), "screen_buffer", None)

    def training(seed: int, actions: list[int]) -> None:
        play(agent, env, seed)

    with env, closing(start_game(resolution)) as game:
        # The two take turns on each episode, so that a busy spell slows them alike.
        timings = []
        for seed in range(episodes):
            actions = _actions_of(agent, env, seed)
            runs = engine_alone, training
            timings.append([_seconds_per_step(run, seed, actions) for run in runs])
    engine = statistics.median(alone for alone, _ in timings)
    whole = engine * statistics.median(trained / alone for alone, trained in timings)
    setting = f"Take Cover training step, {resolution}, repeat {repeat}, {name}"
    return Row(setting, whole, "bare ViZDoom", engine, TARGET)


def _actions_of(agent: Agent, env: gym.Env, seed: int) -> list[int]:
    observation, _ = env.reset(seed=seed)
    agent.reset()
    actions, terminated, truncated = [], False, False
    while not (terminated or truncated):
        actions.append(agent.act(observation))
        observation, _, terminated, truncated, _ = env.step(actions[-1])
    return actions


def _seconds_per_step(
    run: Callable[[int, list[int]], None], seed: int, actions: list[int]
) -> float:
    started = time.perf_counter()
    run(seed, actions)
    return (time.perf_counter() - started) / len(actions)
