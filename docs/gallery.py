"""Draws the pictures of the wrappers in the manual. Run ``python docs/gallery.py``."""

import contextlib
import tempfile
import warnings
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import AddRenderObservation
from matplotlib.figure import Figure
from minigrid.wrappers import RGBImgObsWrapper
from PIL import Image

from gym_protoobjects import ProtoObjectObservation, Stages
from gym_protoobjects.vision.drawing import draw_objects, enlarge, paint_labels
from gym_protoobjects.wrappers.spell import random_play
from protoobject_policies.pictures.segment import look

IMAGES = Path(__file__).resolve().parent / "images"


# Each environment's id, the steps of random play before the picture, and what gives it pixels.
GALLERY: tuple[tuple[str, int, Callable[[gym.Env], gym.Env] | None], ...] = (
    ("ale_py:ALE/Pong-v5", 130, None),
    ("ale_py:ALE/Breakout-v5", 12, None),
    ("ale_py:ALE/SpaceInvaders-v5", 90, None),
    ("ale_py:ALE/Seaquest-v5", 190, None),
    ("ale_py:ALE/MsPacman-v5", 150, None),
    ("CarRacing-v0", 70, None),
    ("vizdoom.gymnasium_wrapper:VizdoomBasic-v1", 1, None),
    ("vizdoom.gymnasium_wrapper:VizdoomDefendLine-v1", 60, None),
    ("MiniGrid-DoorKey-8x8-v0", 3, RGBImgObsWrapper),
    ("ale_py:ALE/Asteroids-v5", 60, None),
    ("CartPole-v1", 8, AddRenderObservation),
    ("ale_py:ALE/Freeway-v5", 40, None),
)


def play(env_id: str, steps: int, to_pixels: Callable | None = None, **options: int) -> Stages:
    env = gym.make(env_id, render_mode="rgb_array")
    with ProtoObjectObservation(to_pixels(env) if to_pixels else env, **options) as env:
        next(islice(random_play(env, 0), steps, None))
        return env.stages()


def save(panels: list[tuple[str, np.ndarray]], columns: int, height: float, name: str) -> None:
    rows = len(panels) // columns
    figure = Figure((1.9 * columns, height * rows), dpi=100, layout="constrained")
    for axes, (title, picture) in zip(figure.subplots(rows, columns).flat, panels, strict=True):
        axes.imshow(picture)
        axes.set_title(title, fontsize=9)
        axes.set(xticks=[], yticks=[])
    figure.savefig(IMAGES / name)
    Image.open(IMAGES / name).convert("RGB").quantize(dither=Image.Dither.NONE).save(IMAGES / name)


def main() -> None:
    warnings.simplefilter("ignore")
    panels = []
    for env_id, steps, to_pixels in GALLERY:
        plain, seen = play(env_id, steps, to_pixels), look(env_id, index=steps)
        frame = enlarge(seen.stages.frame, tuple(3 * side for side in seen.stages.labels.shape))
        if seen.player is not None:
            frame = draw_objects(frame, seen.stages, [seen.player], outlines=False)
        panels += [
            (env_id.rpartition(":")[2].removeprefix("MiniGrid-"), frame),
            (f"plain: {len(plain.objects)}", paint_labels(plain)),
            (f"calibrated: {len(seen.stages.objects)}", paint_labels(seen.stages)),
        ]
    save(panels, 6, 2.1, "gallery.png")

    plain, finer = play(*GALLERY[3]), play(*GALLERY[3], bits=2, min_side=1)
    panels = [
        ("frame", plain.frame),
        ("quantised, 1 bit", plain.quantised),
        ("objects, defaults", paint_labels(plain)),
        ("bits=2, min_side=1", paint_labels(finer)),
    ]
    save(panels, 4, 2.7, "stages.png")

    car = play("CarRacing-v0", 70)
    Image.fromarray(draw_objects(enlarge(car.frame, (288, 288)), car, [1])).save(
        IMAGES / "overlay.png"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):  # ViZDoom litters.
        main()
