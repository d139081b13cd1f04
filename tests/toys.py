"""A tiny pixel task that can be told to misbehave, and ways to run the product on it."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium as gym
import numpy as np
from typer.testing import CliRunner

from gym_protoobjects import ProtoObjectObservation
from protoobject_policies import Agent, AttentionPolicy
from protoobject_policies.cli import app
from protoobject_policies.tasks.recipe import Part, Recipe

STEPS = 10
COMMAND = [sys.executable, "-m", "protoobject_policies"]


class Sides(gym.Env):
    """Say which side the red square is on, beside a blue decoy. Each right answer pays 1.

    `fault` strikes in episodes whose seed divides by `every`; given a `marker` file, only once.
    With no fault, closing a used environment leaves the marker.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, render_mode=None, fault=None, every=3, marker=None, delay=0.0):
        self.observation_space = gym.spaces.Box(0, 255, (16, 16, 3), np.uint8)
        self.action_space = gym.spaces.Discrete(2)
        self.render_mode = render_mode
        self.fault, self.every, self.marker, self.delay = fault, every, marker, delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.doomed = self.fault and seed % self.every == 0
        self.steps = 0
        time.sleep(self.delay)
        return self._deal(), {}

    def _deal(self):
        red, blue = self.np_random.choice([0, 3, 11, 14], 2)
        self.side = int(red > 8)
        self.frame = np.zeros((16, 16, 3), np.uint8)
        self.frame[2:5, red : red + 2, 0] = self.frame[9:12, blue : blue + 2, 2] = 255
        return self.frame

    def step(self, action):
        reward = float(action == self.side)
        self.steps += 1
        if self.doomed and self.steps == 2 and not (self.marker and Path(self.marker).exists()):
            if self.marker:
                Path(self.marker).touch()
            match self.fault:
                case "raise":
                    raise KeyError("lost the dice")
                case "nan":
                    reward = float("nan")
                case "crash":
                    os._exit(1)
                case "hang":
                    time.sleep(120)
        return self._deal(), reward, False, False, {}

    def close(self):
        if self.marker and not self.fault and hasattr(self, "frame"):
            Path(self.marker).touch()

    def render(self):
        return self.frame


gym.register("Sides-v0", "toys:Sides", max_episode_steps=STEPS)


class Wage(gym.Env):
    """Pays `pay`, in turn, whatever is done, and `last` more at the end. Length 0 is endless."""

    observation_space = gym.spaces.Box(0, 255, (12, 16, 3), np.uint8)

    def __init__(self, length=24, pay=(5.0,), last=0.0, lives=0, still=False, pause=0.0, box=False):
        self.length, self.pay, self.last, self.lives = length, pay, last, lives
        self.still, self.pause = still, pause
        self.action_space = gym.spaces.Box(-1, 1, (2,)) if box else gym.spaces.Discrete(3)

    def _shown(self, action=0):
        frame = np.zeros((12, 16, 3), np.uint8)
        x = 0 if self.still else (self.steps + self.start + int(3 * np.sum(action))) % 14
        frame[4:8, x : x + 2] = (255, 150, 0)
        lives = self.lives - self.steps * self.lives // (self.length or 1)
        return frame, {"lives": lives}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.start = 0, int(self.np_random.integers(14))
        return self._shown()

    def step(self, action):
        self.pause and time.sleep(self.pause)
        self.steps += 1
        over = self.steps == self.length
        frame, info = self._shown(action)
        return frame, self.pay[self.steps % len(self.pay)] + over * self.last, over, False, info


gym.register("Wage-v0", "toys:Wage")


def agent(hidden=3, **env_options):
    """Built from its recipe, since proving one would play a faulty game in this process."""
    recipe = Recipe("Sides-v0", env_options, (Part(ProtoObjectObservation),))
    return Agent.build(recipe, Part(AttentionPolicy, {"hidden": hidden}))


def agent_on(env, **options):
    env = ProtoObjectObservation(env, **options)
    return Agent(env, AttentionPolicy(env.observation_space, env.action_space, hidden=2))


def randomised(agent, seed=0):
    scales = np.repeat([0.02, 1], [agent.wrapper_params.size, agent.policy.num_params])
    agent.set_params(np.random.default_rng(seed).normal(0, scales))
    return agent


def in_thread():
    """Settings that spare a test the start of worker processes."""
    return {"executor": ThreadPoolExecutor(1), "workers": 1, "progress": False}


def run(*arguments, cwd=None, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=200, **options)


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)


def call(*arguments):
    """Run a command in this process, and return what it printed."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout
