"""Small pixel environments for the wrappers' tests."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

import vision_reference as reference

HEIGHT, WIDTH = 24, 40
RGB_SPACE = spaces.Box(0, 255, (HEIGHT, WIDTH, 3), np.uint8)


class Mosaic(gym.Env):
    """A new random frame at each step, in a reused buffer. Episodes last five steps."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, render_mode=None):
        self.render_mode = render_mode
        self.observation_space = RGB_SPACE
        self.action_space = spaces.Discrete(2)
        self.frame = np.zeros(RGB_SPACE.shape, np.uint8)
        self.steps = 0

    def draw(self):
        self.frame[:] = reference.random_frame(self.np_random, HEIGHT, WIDTH)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        self.draw()
        return self.frame, {}

    def step(self, action):
        self.steps += 1
        self.draw()
        return self.frame, 1.0, self.steps == 5, False, {}

    def render(self):
        return self.frame.copy()


class Crossing(Mosaic):
    """On black, a red square rises by 2 pixels a step while a green one moves right by 1."""

    def draw(self):
        self.frame[:] = 0
        self.frame[14 - 2 * self.steps :, 20:][:3, :3] = 255, 0, 0
        self.frame[9:12, 4 + self.steps :][:, :3] = 0, 255, 0


def make(kind=Mosaic, **options):
    """The environment with a spec, which can be written as JSON."""
    spec = EnvSpec(f"{kind.__name__}-v0", entry_point=f"vision_envs:{kind.__name__}")
    return gym.make(spec, disable_env_checker=True, **options)


def transformed(function, space):
    return gym.wrappers.TransformObservation(make(), function, space)
