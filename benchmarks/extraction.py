"""The extractor beside OpenCV and connected-components-3d, on games, a photograph and noise."""

from collections.abc import Callable, Iterator
from typing import Any

import cc3d
import cv2
import gymnasium as gym
import numpy as np
from skimage import data

from gym_protoobjects import ProtoObjectExtractor, ProtoObjectObservation
from harness import Row, race, timer_over

FRAMES = 16  # from each game, taken in turn so that the processor cannot learn one by heart
STEPS_BETWEEN_FRAMES = 10
WARM_UP_STEPS = 60  # past CarRacing's zoom, and until Atari screens are busy
GAME_TARGET, OTHER_TARGET = 10, 3
GAMES: dict[str, tuple[str, dict[str, Any]]] = {
    "CarRacing-v0": ("CarRacing-v0", {}),
    "FastCarRacing-v3": ("FastCarRacing-v3", {}),
    "Seaquest": ("ale_py:ALE/Seaquest-v5", {}),
    "Ms. Pac-Man": ("ale_py:ALE/MsPacman-v5", {}),
    "Phoenix": ("ale_py:ALE/Phoenix-v5", {}),
    "Amidar": ("ale_py:ALE/Amidar-v5", {}),
    "Doom": ("DoomTakeCover-v0", {"resolution": "160x120"}),
    "Doom, large": ("DoomTakeCover-v0", {"resolution": "640x480"}),
}
SIZES = (64, 64), (340, 610), (1080, 1920)  # the last has ten times the pixels of the second


def game_frames(name: str) -> list[np.ndarray]:
    """Frames of random play."""
    env_id, options = GAMES[name]
    frames = []
    with gym.make(env_id, **options) as env:
        env.reset(seed=0)
        env.action_space.seed(0)
        for _ in range(WARM_UP_STEPS + FRAMES * STEPS_BETWEEN_FRAMES):
            frame, _, terminated, truncated, _ = env.step(env.action_space.sample())
            frames.append(env.reset()[0] if terminated or truncated else frame)
    return frames[WARM_UP_STEPS::STEPS_BETWEEN_FRAMES]


def sources() -> Iterator[tuple[str, list[np.ndarray], int]]:
    """Each kind of input, with its frames and its target."""
    for name in GAMES:
        yield name, game_frames(name), GAME_TARGET
    photograph = np.tile(data.astronaut(), (3, 4, 1))  # Tiled, since enlarging would smooth it.
    rng = np.random.default_rng(0)
    for height, width in SIZES:
        yield "photograph", [photograph[:height, :width].copy()], OTHER_TARGET
        count = max(1, FRAMES * 64 * 64 // (height * width))
        yield "noise", list(rng.integers(0, 256, (count, height, width, 3), np.uint8)), OTHER_TARGET


def make_extractor(bits: int = 1, kernel_size: int = 1) -> ProtoObjectExtractor:
    """An extractor with small non-zero weights, like an evolved one."""
    extractor = ProtoObjectExtractor(bits=bits, kernel_size=kernel_size)
    extractor.set_params(
        np.random.default_rng(0).normal(0, 0.1 / kernel_size, extractor.num_params)
    )
    return extractor


def make_peer(extractor: ProtoObjectExtractor) -> Callable[[np.ndarray], Any]:
    """The same job from libraries. It stops at regions' statistics, and so does a little less."""
    cv2.setNumThreads(1)
    bits, side = extractor.options["bits"], extractor.options["kernel_size"]
    params = extractor.get_params().astype(np.float32)
    weights, biases = params[:-3].reshape(3, 3, side, side), 255 * params[-3:]
    weights[:, :, side // 2, side // 2] += np.eye(3)
    matrix = np.column_stack([weights[:, :, 0, 0], biases])
    code_type = np.uint8 if bits <= 2 else np.uint16

    def convolve(frame: np.ndarray) -> Any:
        if side == 1:
            return cv2.split(cv2.transform(frame, matrix))
        planes = cv2.split(frame.astype(np.float32))
        outputs = []
        for filters, bias in zip(weights, biases, strict=True):
            red, green, blue = (
                cv2.filter2D(plane, -1, taps, delta=bias / 3, borderType=cv2.BORDER_REPLICATE)
                for plane, taps in zip(planes, filters, strict=True)
            )
            outputs.append(cv2.add(red + green, blue, dtype=cv2.CV_8U))
        return outputs

    def peer(frame: np.ndarray) -> Any:
        red, green, blue = ((p >> 8 - bits).astype(code_type, copy=False) for p in convolve(frame))
        codes = red + green * 2**bits + blue * 4**bits + 1  # cc3d takes 0 for the background
        labels = cc3d.connected_components(codes, connectivity=8)
        return cc3d.statistics(labels, no_slice_conversion=True)

    return peer


def calibrated_extractor(name: str) -> ProtoObjectExtractor:
    env_id, options = GAMES[name]
    with gym.make(env_id, **options) as env:
        return ProtoObjectObservation.calibrated(env).extractor


def rows() -> Iterator[Row]:
    for name, frames, target in sources():
        height, width, _ = frames[0].shape
        pairs = {}
        for bits, side in ((1, 1), (4, 1), (1, 3), (4, 3)):
            extractor = make_extractor(bits, side)
            pairs[f"{bits}-bit, {side}x{side}"] = extractor, make_peer(extractor)
        if name in GAMES:  # The peer has no palette and joins no sprites, so it does less.
            pairs["calibrated"] = calibrated_extractor(name), make_peer(make_extractor(4))
        for options, both in pairs.items():
            ours, peer = (timer_over(each, frames) for each in both)
            title = f"extract {name} {width}x{height}, {options}"
            yield race(title, ours, "OpenCV + cc3d", peer, target)
