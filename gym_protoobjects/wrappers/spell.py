"""A short spell of random play, from which the wrappers choose their options."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from gym_protoobjects.calibration.flicker import CLIP, steady_pairs
from gym_protoobjects.calibration.options import MAX_SAMPLES, extractor_options, samples_for
from gym_protoobjects.vision import ProtoObjectExtractor
from gym_protoobjects.vision.checks import whole_number
from gym_protoobjects.vision.flicker import MAX_FLICKER
from gym_protoobjects.vision.frames import to_rgb
from gym_protoobjects.wrappers.pixels import NoImage, PixelSource, Renderer, wrapper_chain
from gym_protoobjects.wrappers.steadier import Steadier

_EVERY = 8  # steps between samples
_HOLDS = (1, 2, 3, 4, 6, 8, 12, 16)  # steps for which an action is kept up
_LONGEST_EPISODE = 1000  # steps
_WATCHED_STEPS, _WATCHED_PIXELS, _LEAST_STEPS = 4000, 2 * 10**8, 1000
_SKIPPED = 4  # of an emulator's frames, between the two that show how things move


class Moment(NamedTuple):
    """An observation, and the action that led to it: None after a reset."""

    action: Any
    observation: Any


def random_play(env: gym.Env, seed: int, step: Callable | None = None) -> Iterator[Moment]:
    """Play for ever. Each action is held for a while, so that the player gets somewhere."""
    rng = np.random.default_rng(whole_number("seed", seed, 0, 2**63))
    actions = deepcopy(env.action_space)
    actions.seed(seed)
    step, held = step or env.step, 0
    observation = env.reset(seed=seed)[0]
    while True:
        yield Moment(None, observation)
        for _ in range(_LONGEST_EPISODE):
            if not held:
                action, held = actions.sample(), int(rng.choice(_HOLDS))
            observation, _, terminated, truncated, _ = step(action)
            held -= 1
            yield Moment(action, observation)
            if terminated or truncated:
                break
        observation = env.reset()[0]


def steps_for(env: gym.Env) -> int:
    """Return how long to watch the objects of `env`: less if its frames are large, and so slow."""
    frames = [getattr(layer, "frame", None) for layer in wrapper_chain(env)]
    pixels = max([np.size(frame) // 3 for frame in frames if frame is not None], default=0)
    return int(np.clip(_WATCHED_PIXELS // max(pixels, 1), _LEAST_STEPS, _WATCHED_STEPS))


def choose_options(env: gym.Env, seed: int, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options of `ProtoObjectObservation` for `env`, `given` among them."""
    options = dict(given)
    source: PixelSource | Renderer
    try:
        key = given.get("pixels_key")
        source = Renderer(env) if given.get("rendered") else PixelSource.of(env, key)
    except NoImage:
        if "rendered" in given:
            raise
        source, options["rendered"] = Renderer(env), True

    clips = _clips(env, seed, source)
    gap = _SKIPPED if Steadier(env, 1).is_tapped else 1
    options["flicker"], pairs = steady_pairs(clips, gap, given.get("flicker"))
    names = inspect.signature(ProtoObjectExtractor).parameters
    return options | extractor_options(pairs, {k: v for k, v in given.items() if k in names})


def _clips(env: gym.Env, seed: int, source: PixelSource | Renderer) -> list[list[np.ndarray]]:
    """Short runs of consecutive frames, from all over the spell."""
    steadier = Steadier(env, _SKIPPED + MAX_FLICKER)
    moments = random_play(env, seed, steadier.step)
    first = to_rgb(source.image(next(moments).observation)).copy()
    samples = samples_for(first)
    every = _EVERY * (1 + (samples < MAX_SAMPLES // 2))
    clips: list[list[np.ndarray]] = []
    # One large block goes back to the system afterwards, where the heap would keep many small ones.
    room = np.empty((samples, 1 + _SKIPPED + MAX_FLICKER, *first.shape), np.uint8)
    for number, moment in zip(range(1, samples * every + 1), moments, strict=False):
        wanted = -number % every < (1 if steadier.is_tapped else CLIP)
        if moment.action is None or not (wanted or steadier.is_tapped):
            steadier.forget()
        if wanted:
            frame = to_rgb(source.image(moment.observation))
            if number % every == 0:
                clip = [*steadier.earlier(), frame]
                place = room[len(clips), : len(clip)] if frame.shape == first.shape else None
                clips.append([*np.stack(clip, out=place)])
            steadier.keep(frame)
    return clips
