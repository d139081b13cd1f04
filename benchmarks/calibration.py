"""Calibrating, a step of the calibrated wrappers, and tracking."""

import tempfile
import time
import warnings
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
from harness import Row, seconds_per_call
from protoobject_policies import extract
from protoobject_policies.pictures import media
from wrappers import Replay, seconds_per_step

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


def game_rows(game: str) -> Iterator[Row]:
    name, started = f"ale_py:ALE/{game}-v5", time.perf_counter()
    objects = ProtoObjectObservation.calibrated(gym.make(name))
    env = Stopwatch(EgocentricObservation.calibrated(objects))
    yield Row(f"Calibrating both wrappers, {game}", time.perf_counter() - started, "Limit", 5, 1)

    # The same episodes with and without the wrappers, in turns. The difference is their cost.
    bare, frames = Stopwatch(gym.make(name)), []
    for _, moment in islice(zip(random_play(env, 1), random_play(bare, 1), strict=True), STEPS):
        frames.append(moment.observation)
    seconds = (env.seconds - bare.seconds) / STEPS
    yield Row(f"A step of both wrappers, {game}", seconds, "Limit", 60e-6, 1)
    if game == GAMES[1]:
        peer = gym.wrappers.TransformObservation(Replay(frames), make_peer(make_extractor()), None)
        yield Row(
            f"A step of both wrappers, {game}", seconds, "OpenCV + cc3d", seconds_per_step(peer)
        )
        with tempfile.TemporaryDirectory() as folder:
            media.write_video(video := Path(folder, "game.mp4"), frames, 30)
            ours = seconds_per_call(
                lambda: extract(video, Path(folder, "a.csv"), progress=False), rounds=1
            )
            peer = seconds_per_call(lambda: sum(1 for _ in media.read_frames(video)), rounds=1)
            yield Row(
                f"extract, a frame of {STEPS:,} in an MP4",
                ours / STEPS,
                "Decoding alone",
                peer / STEPS,
            )


def tracking_row(count: int) -> Row:
    rng = np.random.default_rng(0)
    objects = rng.uniform(-1, 1, (count, 11)).astype(np.float32)
    objects[:, :3] = objects[:, 5:].mean()
    frames = [objects + rng.normal(0, 0.002, objects.shape).astype(np.float32) for _ in range(2)]
    tracker = Tracker()
    ours = seconds_per_call(lambda: [tracker(frame) for frame in frames]) / 2
    peer = seconds_per_call(lambda: linear_sum_assignment(cdist(*frames)), rounds=1)
    return Row(f"Tracking {count:,} objects", ours, "SciPy's assignment", peer)


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore")
    EgocentricObservation.calibrated(
        ProtoObjectObservation.calibrated(gym.make("ale_py:ALE/Assault-v5"))
    )
    for game in GAMES:  # The line above loaded the kernels.
        yield from game_rows(game)
    yield from map(tracking_row, (50, 5000))
