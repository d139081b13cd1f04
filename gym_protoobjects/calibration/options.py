"""The extractor's options for a sample of frames."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gym_protoobjects.calibration.layout import find_fixtures, find_sprites
from gym_protoobjects.calibration.palette import find_palette, has_smoothed_edges, is_even
from gym_protoobjects.vision import ProtoObjectExtractor
from gym_protoobjects.vision.colours import cells_of, check_palette, pack, palette_table, unpack
from gym_protoobjects.vision.frames import FrameReader

MAX_FLAT_COLOURS = 48  # in a typical frame
MAX_FLAT_OBJECTS = 500  # likewise; more are dithering or noise
MAX_SAMPLES, _LEAST_SAMPLES, _SAMPLE_PIXELS = 250, 12, 10**7
_LOOKS = 12  # frames that decide whether the colours are flat
_LARGE_SIDE = 300  # pixels, from which a hairline is no thing, and smoothing takes it away
_BAR_SHARE = 0.25  # of the frame's height, which a status bar has at most

Pair = tuple[np.ndarray, np.ndarray]


def has_few_colours(frame: np.ndarray) -> bool:
    """Whether a frame may be of flat colours."""
    return len(np.unique(pack(frame))) <= MAX_FLAT_COLOURS


def samples_for(frame: np.ndarray) -> int:
    """Return how many samples of such frames to calibrate on."""
    return int(np.clip(_SAMPLE_PIXELS // np.prod(frame.shape[:2]), _LEAST_SAMPLES, MAX_SAMPLES))


def extractor_options(pairs: Sequence[Pair], given: Mapping[str, Any]) -> dict[str, Any]:
    """Return `given`, and values that suit it for the options that it lacks.

    Args:
        pairs: Frames from all over the source, each with the one that follows it.
        given: Options of `ProtoObjectExtractor`.
    """
    ProtoObjectExtractor(**given)  # Checks them.
    if not given.keys() & {"size", "crop"} and (crop := _view([first for first, _ in pairs])):
        given = {**given, "crop": crop}
    reader = FrameReader(given.get("size"), given.get("crop"), given.get("smooth", 1))
    original, pairs = pairs, [(reader.read(first), reader.read(second)) for first, second in pairs]
    seen = {name: value for name, value in given.items() if name not in ("size", "crop", "smooth")}
    looks = [first for first, _ in pairs[:: max(1, len(pairs) // _LOOKS)]]

    exact = ProtoObjectExtractor(bits=8, min_side=1)
    is_drawn = bool(
        np.mean([has_few_colours(frame) for frame in looks]) >= 0.5
        and np.median([len(exact(frame)) for frame in looks]) <= MAX_FLAT_OBJECTS
    )
    is_flat = is_drawn and not has_smoothed_edges(looks)
    is_flat &= given.get("smooth", 1) == 1
    if not is_flat and min(looks[0].shape[:2]) >= _LARGE_SIDE and "smooth" not in given:
        return extractor_options(original, {**given, "smooth": 3})
    options: dict[str, Any] = {"bits": 8, "min_side": 1} | seen
    if not is_flat and not seen.keys() & {"palette", "bits"}:
        options |= find_palette([first for first, _ in pairs], is_drawn) | seen
    # What follows names the frames' own colours, whatever the convolution then makes of them.
    if palette := check_palette(options.get("palette")):
        table = palette_table(tuple(map(tuple, palette)))
        pairs = [(unpack(table[cells_of(a)]), unpack(table[cells_of(b)])) for a, b in pairs]
    if (is_flat or palette) and "specks" not in options:
        if "fixtures" not in options:
            options["fixtures"] = find_fixtures(pairs)
        if "sprites" not in options:
            options["sprites"] = find_sprites(pairs, options["fixtures"], not palette)
    return options | dict(given)


def _view(frames: Sequence[np.ndarray]) -> tuple[int, int, None, None] | None:
    """The crop that cuts busy, fixed status bars from a textured view that moves, if it has any."""
    frames = frames[:: max(1, len(frames) // _LOOKS)]
    codes = np.stack([pack(frame) for frame in frames])
    is_fixed = np.median((codes == np.roll(codes, 1, axis=0)).mean(axis=2), axis=0) > 0.7
    is_busy = np.mean([is_even(frame) for frame in frames], axis=(0, 2)) < 0.5
    height = len(is_fixed)
    if is_fixed[height // 3 : -height // 3].mean() > 0.5 or is_busy.mean() < 0.5:
        return None
    bars = [int(np.argmin(is_fixed[::way])) for way in (1, -1)]
    top, bottom = (
        rows if 0 < rows <= _BAR_SHARE * height and is_busy[::way][:rows].mean() > 0.5 else 0
        for rows, way in zip(bars, (1, -1), strict=True)
    )
    return (top, height - bottom, None, None) if top or bottom else None
