"""How often the ball, the player and shots are an object, with the console's memory as the truth.

Run ``python benchmarks/atari_recall.py``. It prints the table in docs/descriptors.md.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from gym_protoobjects import ProtoObjectExtractor, Stages

STEPS = 4000  # of random play in each game
SLACK = 2  # pixels by which a sprite may stray from the box that the memory gives
WHOLE_SCREEN, PONG_COURT = slice(0, 210), slice(34, 194)  # rows; the court has no walls
OPTIONS: tuple[dict[str, Any], ...] = (
    {},
    {"bits": 2},
    {"bits": 3, "min_side": 1},
    {"size": (96, 96)},
)


class Sprite(NamedTuple):
    """A game's entity. `corner` gives its (left, top) on the screen from the 128 bytes of RAM."""

    name: str
    colour: tuple[int, int, int]
    width: int
    height: int
    corner: Callable[[list[int]], tuple[int, int]]


# Each box was checked against where the sprite's colour appears on the screen.
GAMES = {
    "Pong": (
        Sprite("ball", (236, 236, 236), 2, 4, lambda ram: (ram[49] - 49, ram[54] - 14)),
        Sprite("player", (92, 186, 92), 4, 16, lambda ram: (140, ram[51] - 13)),
    ),
    "Breakout": (
        Sprite("ball", (200, 72, 72), 2, 4, lambda ram: (ram[99] - 49, ram[101] + 9)),
        Sprite("player", (200, 72, 72), 16, 4, lambda ram: (ram[72] - 47, 189)),
    ),
    "SpaceInvaders": (
        Sprite("player", (50, 132, 50), 7, 10, lambda ram: (ram[28] - 1, 185)),
        Sprite("shot", (142, 142, 142), 1, 10, lambda ram: (ram[87] - 2, 2 * ram[85] + 3)),
    ),
    "Seaquest": (
        Sprite("player", (187, 187, 53), 16, 11, lambda ram: (ram[70], ram[97] + 33)),
        Sprite("shot", (187, 187, 53), 8, 1, lambda ram: (ram[103], ram[97] + 40)),
        Sprite("upper diver", (66, 72, 200), 8, 11, lambda ram: (ram[74], 69)),
    ),
    "MsPacman": (Sprite("player", (210, 164, 74), 8, 10, lambda ram: (ram[10] - 12, ram[16] + 1)),),
}


def drawn_pixels(sprite: Sprite, frame: np.ndarray, ram: list[int], first_row: int) -> np.ndarray:
    """(row, column) of the pixels in the sprite's box that have its colour."""
    left, top = sprite.corner(ram)
    top -= first_row
    bottom, right = max(top + sprite.height, 0), max(left + sprite.width, 0)
    top, left = max(top, 0), max(left, 0)
    found = np.argwhere((frame[top:bottom, left:right] == sprite.colour).all(axis=2))
    return found + np.array([top, left])


def is_object(sprite: Sprite, pixels: np.ndarray, frame: np.ndarray, stages: Stages) -> bool:
    """Whether most of the pixels lie in one kept object that is no larger than the sprite."""
    scale = np.divide(stages.labels.shape, frame.shape[:2])
    labels = stages.labels[tuple(((pixels + 0.5) * scale).astype(int).T)]
    ((label, count),) = Counter(labels.tolist()).most_common(1)
    if label < 0 or 2 * count < len(labels):
        return False
    size = np.ptp(np.argwhere(stages.labels == label), axis=0) + 1
    return bool((size / scale <= np.array([sprite.height, sprite.width]) + 2 * SLACK).all())


def recall(game: str, rows: slice) -> dict[str, tuple[int, list[float]]]:
    """For each sprite, the frames that show it, and the share of them for each of `OPTIONS`."""
    sprites = GAMES[game]
    extractors = [ProtoObjectExtractor(**options) for options in OPTIONS]
    hits: dict[str, list[list[bool]]] = {sprite.name: [] for sprite in sprites}
    # An odd frame skip, since some games draw shots in every other frame only.
    with gym.make(f"ale_py:ALE/{game}-v5", frameskip=3) as env:
        env.reset(seed=0)
        env.action_space.seed(0)
        for _ in range(STEPS):
            frame, _, terminated, truncated, _ = env.step(env.action_space.sample())
            frame = frame[rows]
            ram = env.unwrapped.ale.getRAM().tolist()
            traces = [extractor.stages(frame) for extractor in extractors]
            for sprite in sprites:
                if len(pixels := drawn_pixels(sprite, frame, ram, rows.start)):
                    hits[sprite.name].append([is_object(sprite, pixels, frame, t) for t in traces])
            if terminated or truncated:
                env.reset()
    return {name: (len(found), np.mean(found, axis=0).tolist()) for name, found in hits.items()}


def main() -> None:
    names = [
        ", ".join(f"`{k}={v}`" for k, v in options.items()) or "Default" for options in OPTIONS
    ]
    print("| Game | Sprite | Frames |", " | ".join(names), "|")
    print("|---" * (3 + len(OPTIONS)) + "|")
    trials = [(game, game, WHOLE_SCREEN) for game in GAMES]
    for title, game, rows in [*trials, ("Pong, walls cropped", "Pong", PONG_COURT)]:
        for name, (frames, shares) in recall(game, rows).items():
            print(f"| {title} | {name} | {frames} |", " | ".join(f"{s:.1%}" for s in shares), "|")


if __name__ == "__main__":
    main()
