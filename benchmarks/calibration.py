"""Calibrating, a step of the calibrated wrappers, and tracking."""

import tempfile
import time
import warnings
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import gymnasium as gym
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from extraction import make_extractor, make_peer
from gym_protoobjects import EgocentricObservation, ProtoObjectObservation
from gym_protoobjects.vision.tracks import Tracker
from gym_protoobjects.wrappers.spell import random_play
from harness import FEW_TURNS, Row, fastest, race, timer, timer_over
from protoobject_policies import extract
from protoobject_policies.pictures import media
from wrappers import Replay, step_timer

GAMES = ("Pong", "Seaquest", "MsPacman", "Amidar", "BeamRider")
STEPS = 1500


class Stopwatch(gym.Wrapper):
    """Adds up the time within `step`."""

    seconds = 0.0

    def step(self, action):
        started = time.perf_counter()
        result = self.env.step(action)
        self.seconds += time.perf_counter() - started
        return result


def extra_seconds(wrapped: gym.Env, bare: gym.Env) -> float:
    """How much longer a step takes with the wrappers. Both play the same episodes, in turns."""
    slow, quick = Stopwatch(wrapped), Stopwatch(bare)
    deque(islice(zip(random_play(slow, 1), random_play(quick, 1), strict=True), STEPS), maxlen=0)
    return (slow.seconds - quick.seconds) / STEPS


def calibrated(game: str) -> gym.Env:
    objects = ProtoObjectObservation.calibrated(gym.make(f"ale_py:ALE/{game}-v5"))
    return EgocentricObservation.calibrated(objects)


def game_rows(game: str) -> Iterator[Row]:
    envs = []
    (seconds,) = fastest(timer(lambda: envs.append(calibrated(game))), turns=2)
    yield Row(f"Calibrating both wrappers, {game}", seconds, "Limit", 5, 1)

    # One emulator can be faster than another by more than the wrappers cost, so they swap parts.
    first, second = envs
    bare = first.env.env
    seconds = (extra_seconds(first, second.env.env) + extra_seconds(second, bare)) / 2
    name = f"A step of both wrappers, {game}"
    yield Row(name, seconds, "Limit", 60e-6, 1)
    if game == GAMES[1]:
        frames = [moment.observation for moment in islice(random_play(bare, 1), STEPS)]
        peer = gym.wrappers.TransformObservation(Replay(frames), make_peer(make_extractor()), None)
        yield Row(
            name, seconds, "OpenCV + cc3d", *fastest(step_timer(peer, STEPS), turns=FEW_TURNS)
        )
        yield video_row(frames)


def video_row(frames: list[np.ndarray]) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        media.write_video(video := Path(folder, "game.mp4"), frames, 30)
        ours = timer(lambda: extract(video, Path(folder, "a.csv"), progress=False), len(frames))
        peer = timer(lambda: sum(1 for _ in media.read_frames(video)), len(frames))
        name = f"extract, a frame of {len(frames):,} in an MP4"
        return race(name, ours, "Decoding alone", peer, turns=FEW_TURNS)


def tracking_row(count: int) -> Row:
    rng = np.random.default_rng(0)
    objects = rng.uniform(-1, 1, (count, 11)).astype(np.float32)
    objects[:, :3] = objects[:, 5:].mean()
    frames = [objects + rng.normal(0, 0.002, objects.shape).astype(np.float32) for _ in range(2)]
    ours = timer_over(Tracker(), frames)
    peer = timer(lambda: linear_sum_assignment(cdist(*frames)))
    return race(f"Tracking {count:,} objects", ours, "SciPy's assignment", peer)


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore")
    for game in GAMES:
        yield from game_rows(game)
    yield from map(tracking_row, (50, 5000))
