"""Frames, and the extractor that suits them, from a file, a folder, or whatever `train` takes."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
from numpy.typing import NDArray

from gym_protoobjects import EgocentricObservation, ProtoObjectExtractor, ProtoObjectObservation
from gym_protoobjects.calibration.flicker import CLIP, steady_pairs
from gym_protoobjects.calibration.options import extractor_options, samples_for
from gym_protoobjects.vision.flicker import steadied
from gym_protoobjects.vision.frames import to_rgb
from gym_protoobjects.wrappers.pixels import wrapper_chain
from protoobject_policies.agent import Agent, shipped_agents
from protoobject_policies.config import game_called, locate
from protoobject_policies.experiment import load_experiment
from protoobject_policies.files import user_path
from protoobject_policies.pictures import media

_CALIBRATION_FRAMES = 2000  # at the start of a file


def footage(source: str) -> Path | None:
    """Return the path if `source` is an image, a video or a folder of images."""
    path = user_path(source)
    if path.is_dir():
        return path if _pictures_in(path) and not (path / "agent.npz").exists() else None
    is_media = path.suffix.lower() in media.IMAGES | media.VIDEOS
    return path if is_media or (path.is_file() and path.suffix not in (".toml", ".npz")) else None


def _pictures_in(folder: Path) -> list[Path]:
    """In the order of the numbers in their names, so that 9 comes before 10."""

    def order(path: Path) -> list[Any]:
        parts = re.split(r"([0-9]+)", path.name.lower())
        return [int(part) if number % 2 else part for number, part in enumerate(parts)]

    pictures = (path for path in folder.glob("[!.]*") if path.suffix.lower() in media.IMAGES)
    return sorted(pictures, key=order)


def read_footage(path: Path) -> Iterator[NDArray]:
    """Yield each frame as RGB."""
    shape = None
    for file in _pictures_in(path) if path.is_dir() else [path]:
        for frame in map(to_rgb, media.read_frames(file)):
            shape = shape or frame.shape
            if frame.shape != shape:
                raise ValueError(f"{file} has a frame of {frame.shape[:2]}, after {shape[:2]}")
            yield frame
    if shape is None:
        raise ValueError(f"{path} has no frames")


def watch_footage(
    path: Path, options: Mapping[str, Any], calibrate: bool
) -> tuple[ProtoObjectExtractor, Iterator[NDArray]]:
    """Return an extractor with these options, and the frames to give it."""
    flicker = 0
    if calibrate:
        flicker, pairs = steady_pairs(_clips(read_footage(path)), 1, None)
        options = extractor_options(pairs, options)

    def frames() -> Iterator[NDArray]:
        earlier: deque[NDArray] = deque(maxlen=flicker)
        for frame in read_footage(path):
            yield steadied(frame, earlier) if flicker else frame
            earlier.append(frame)

    return ProtoObjectExtractor(**options), frames()


def _clips(frames: Iterator[NDArray]) -> list[list[NDArray]]:
    """Runs of consecutive frames, spread evenly over however many there turn out to be."""
    first = next(frames)
    most, every, clips = samples_for(first), 1, []
    latest: deque[NDArray] = deque(maxlen=CLIP)
    for number, frame in enumerate(islice(chain([first], frames), _CALIBRATION_FRAMES)):
        latest.append(frame)
        if number % every == 0:
            clips.append([*latest])
        if len(clips) > most:
            clips, every = clips[::2], 2 * every
    return clips


class Game(NamedTuple):
    """An open environment, and those of its wrappers that find the objects and the player."""

    env: gym.Env
    segmenter: ProtoObjectObservation


@contextmanager
def open_game(
    source: str,
    options: Mapping[str, Any],
    calibrate: bool,
    seed: int,
    env_options: Mapping[str, Any],
) -> Iterator[Game]:
    """Open an id under calibrated wrappers, or a preset, config, run or agent under its own."""
    is_agent = user_path(source).suffix == ".npz" or (user_path(source) / "agent.npz").is_file()
    if is_agent or source in shipped_agents() or locate(source):
        agent = (
            Agent.load(source)
            if is_agent or source in shipped_agents()
            else load_experiment(source)[0]
        )
        agent.recipe = agent.recipe.seeing(**options)
        with agent.make_env(**env_options) as env:
            yield Game(env, _segmenter(env, source))
        return
    with game_called(source, env_options).make_game() as game:
        if not calibrate:
            yield Game(segmenter := ProtoObjectObservation(game, **options), segmenter)
            return
        segmenter = ProtoObjectObservation.calibrated(game, seed, **options)
        yield Game(EgocentricObservation.calibrated(segmenter, seed), segmenter)


def _segmenter(env: gym.Env, source: str) -> ProtoObjectObservation:
    for wrapper in wrapper_chain(env):
        if isinstance(wrapper, ProtoObjectObservation):
            return wrapper
    raise ValueError(f"{source} does not see proto-objects")


def agent_options(name: str) -> dict[str, Any]:
    """Return the options, `params` among them, that make an extractor see as an agent does."""
    agent = Agent.load(name)
    for part in agent.recipe.wrappers:
        if issubclass(part.cls, ProtoObjectObservation):
            names = ProtoObjectExtractor().options
            options = {key: value for key, value in part.options.items() if key in names}
            return {**options, "params": agent.wrapper_params}
    raise ValueError(f"{name} does not see proto-objects")
