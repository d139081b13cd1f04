"""A step through each wrapper, over an environment that only replays frames."""

import warnings
from collections.abc import Iterator
from functools import partial
from itertools import cycle
from typing import Any

import cv2
import gymnasium as gym
import numpy as np
from gymnasium.vector import SyncVectorEnv
from gymnasium.wrappers import TransformObservation
from numpy.lib.stride_tricks import sliding_window_view

from extraction import FRAMES, game_frames, make_extractor, make_peer
from gym_protoobjects import ObjectVelocityObservation, PatchObservation, ProtoObjectObservation
from gym_protoobjects.wrappers import VectorProtoObjectObservation
from harness import Row, Timer, race, timer_over

MAX_OBJECTS = 32
BATCH = 16


class Replay(gym.Env):
    """Shows the given frames in turn."""

    def __init__(self, frames: list[np.ndarray]) -> None:
        self.observation_space = gym.spaces.Box(0, 255, frames[0].shape, np.uint8)
        self.action_space = gym.spaces.Discrete(1)
        self._frames = cycle(frames)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        return next(self._frames), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        return next(self._frames), 0.0, False, False, {}


def step_timer(env: Any, steps: int = FRAMES) -> Timer:
    """The mean over so many steps, which should show each of a replay's frames once."""
    env.reset()
    return timer_over(env.step, [env.action_space.sample()] * steps)


def numpy_patches(frame: np.ndarray) -> np.ndarray:
    pixels = frame.astype(np.float32) / 255
    return sliding_window_view(pixels, (7, 7, 3))[::4, ::4].reshape(-1, 147)


def rows() -> Iterator[Row]:
    warnings.filterwarnings("ignore", ".*max_objects is")
    extractor = make_extractor()
    peer = make_peer(extractor)
    wrap = partial(ProtoObjectObservation, params=extractor.get_params())
    car, doom = game_frames("CarRacing-v0"), game_frames("Doom")

    theirs = step_timer(TransformObservation(Replay(car), peer, None))
    for name, env in {
        "wrapper": wrap(Replay(car)),
        "wrapper, padded": wrap(Replay(car), max_objects=MAX_OBJECTS),
        "wrapper with velocities": ObjectVelocityObservation(wrap(Replay(car))),
    }.items():
        yield race(f"{name}, CarRacing-v0", step_timer(env), "OpenCV + cc3d", theirs, 10)

    resized = TransformObservation(Replay(doom), lambda f: peer(cv2.resize(f, (96, 96))), None)
    yield race(
        "wrapper, Doom 160x120 resized to 96x96",
        step_timer(wrap(Replay(doom), size=(96, 96))),
        "OpenCV + cc3d",
        step_timer(resized),
    )
    yield race(
        "patch wrapper, CarRacing-v0",
        step_timer(PatchObservation(Replay(car))),
        "NumPy windows",
        step_timer(TransformObservation(Replay(car), numpy_patches, None)),
    )
    yield from vector_rows("CarRacing-v0", car)
    yield from vector_rows("Seaquest", game_frames("Seaquest"))


def vector_rows(name: str, frames: list[np.ndarray]) -> Iterator[Row]:
    replays = [partial(Replay, frames[i:] + frames[:i]) for i in range(BATCH)]
    for form, max_objects in (("", None), (", padded", MAX_OBJECTS)):
        options = {"max_objects": max_objects, "params": make_extractor().get_params()}
        twin = VectorProtoObjectObservation(SyncVectorEnv(replays), **options)
        each = SyncVectorEnv([partial(ProtoObjectObservation, x(), **options) for x in replays])
        title = f"vector wrapper{form}, {BATCH} of {name}"
        yield race(title, step_timer(twin), "a wrapper on each", step_timer(each), 1)
