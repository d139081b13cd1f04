"""The wrapper on ViZDoom, plain and calibrated, against the engine's labels.

    python benchmarks/perception/doom.py

A monster or a fireball is *found* if the objects that lie mostly within its box, give or take a
quarter of its size, cover `COVER` of its pixels.
"""

import contextlib
import tempfile
from collections import defaultdict
from itertools import islice

import gymnasium as gym
import numpy as np
import vizdoom.gymnasium_wrapper  # noqa: F401

from gym_protoobjects import ProtoObjectExtractor, ProtoObjectObservation
from gym_protoobjects.envs.take_cover import engine
from gym_protoobjects.wrappers.spell import random_play

SCENARIOS = {
    "DoomTakeCover-v0": {"resolution": "160x120", "action_repeat": 4},
    "VizdoomDefendLine-v1": {"frame_skip": 4},
    "VizdoomDefendCenter-v1": {"frame_skip": 4},
}
KINDS = {"DoomImpBall": "fireballs", "DoomImp": "monsters", "Demon": "monsters"}
KINDS |= {"MarineChainsawVzd": "monsters"}
SEED, STEPS, EVERY = 1000, 1500, 5
COVER = 1 / 3
LEAST_PIXELS = 6  # of a thing that is in view


def labelled_frames(name: str) -> list[tuple[np.ndarray, list[tuple[str, np.ndarray]]]]:
    """Frames of random play, each with the kind and the pixels of its things."""
    configure, games = engine.configure_game, []

    def with_labels(resolution: str):
        games.append(configure(resolution))
        games[-1].set_labels_buffer_enabled(True)
        return games[-1]

    engine.configure_game, frames = with_labels, []
    options = {"labels_buffer_enabled": True} if name.startswith("Vizdoom") else {}
    with gym.make(name, **SCENARIOS[name], **options) as env:
        for _ in islice(random_play(env, SEED), 0, STEPS, EVERY):
            if state := (games[-1] if games else env.unwrapped.game).get_state():
                labels = [x for x in state.labels if x.object_name in KINDS]
                things = [(KINDS[x.object_name], state.labels_buffer == x.value) for x in labels]
                frames.append((state.screen_buffer, things))
    engine.configure_game = configure
    return frames


def is_found(labels: np.ndarray, pixels: np.ndarray) -> bool:
    places = np.argwhere(pixels)
    slack = np.ptp(places, axis=0) // 4 + 1
    (top, left), (bottom, right) = (places.min(axis=0) - slack).clip(0), places.max(axis=0) + slack
    sizes = np.bincount(labels.ravel() + 1)
    inside = np.bincount(labels[top : bottom + 1, left : right + 1].ravel() + 1, None, len(sizes))
    own = (2 * inside > sizes) & (np.arange(len(sizes)) > 0)
    return own[labels[pixels] + 1].mean() >= COVER


def score(extractor: ProtoObjectExtractor, frames: list) -> tuple[dict[str, float], np.ndarray]:
    """The share of each kind that is found, and each frame's number of objects."""
    found, counts = defaultdict(list), []
    for frame, things in frames:
        stages = extractor.stages(frame)
        counts.append(len(stages.objects))
        labels = np.full(frame.shape[:2], -1)
        labels[extractor.reader.window(*labels.shape)] = stages.labels
        for kind, pixels in things:
            if pixels.sum() >= LEAST_PIXELS:
                found[kind].append(is_found(labels, pixels))
    return {kind: float(np.mean(each)) for kind, each in sorted(found.items())}, np.array(counts)


def main() -> None:
    print("| Scenario | Options | Found | Objects a frame: mean, and 90th percentile |")
    print("|---" * 4 + "|")
    for name, options in SCENARIOS.items():
        frames = labelled_frames(name)
        with ProtoObjectObservation.calibrated(gym.make(name, **options)) as env:
            for title, extractor in (
                ("Plain", ProtoObjectExtractor()),
                ("Calibrated", env.extractor),
            ):
                found, counts = score(extractor, frames)
                shares = ", ".join(f"{share:.1%} of {kind}" for kind, share in found.items())
                many = f"{counts.mean():.0f}, {np.quantile(counts, 0.9):.0f}"
                print(f"| {name} | {title} | {shares} | {many} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):  # ViZDoom litters.
        main()
