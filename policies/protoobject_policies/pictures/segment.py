"""What the wrapper sees in an image, a video or an environment."""

import inspect
import os
from collections.abc import Mapping
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import imageio.v3 as iio
import imageio_ffmpeg
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from gym_protoobjects import FEATURES, ProtoObjectExtractor, ProtoObjectObservation, Stages
from gym_protoobjects.vision.drawing import paint_labels
from protoobject_policies.agent import Agent
from protoobject_policies.pictures import panels
from protoobject_policies.recipe import Part, Recipe

_PANEL_HEIGHT = 288
_ENV_STEP = 100  # Past most games' opening screens, and the car's zoom.
_VIDEOS = {".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".mpg", ".mpeg"}
_IMAGES = {".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp"}


def extractor_options(agent: Agent) -> dict[str, Any]:
    """Return the options, `params` among them, that make an extractor see as the agent does."""
    for wrapper in agent.recipe.wrappers:
        if issubclass(wrapper.cls, ProtoObjectObservation):
            names = inspect.signature(ProtoObjectExtractor).parameters
            options = {name: value for name, value in wrapper.options.items() if name in names}
            return {**options, "params": agent.wrapper_params}
    raise ValueError("that agent does not see proto-objects")


def segment(
    source: str,
    options: Mapping[str, Any],
    index: int | None = None,
    seed: int = 0,
    env_options: Mapping[str, Any] | None = None,
) -> Stages:
    """Return the stages of one frame.

    Args:
        source: An image, a video or an environment's id.
        options: For the extractor.
        index: Which frame: by default a file's first, or an environment's 100th of random play.
        seed: For the environment and its actions.
        env_options: For `gym.make`.
    """
    if index is not None and index < 0:
        raise ValueError(f"the frame's number must be 0 or more, got {index}")
    path = Path(source).expanduser()
    if path.is_file() or path.suffix.lower() in _IMAGES | _VIDEOS:
        read = _video_frame if path.suffix.lower() in _VIDEOS else _image_frame
        return ProtoObjectExtractor(**options).stages(read(path.resolve(strict=True), index or 0))
    wrappers = (Part(ProtoObjectObservation, dict(options)),)
    with Recipe(source, wrappers=wrappers).on(source, env_options).make() as env:
        env.reset(seed=seed)
        env.action_space.seed(seed)
        for _ in range(_ENV_STEP if index is None else index):
            if any(env.step(env.action_space.sample())[2:4]):
                env.reset()
    return env.get_wrapper_attr("stages")()


def _image_frame(path: Path, index: int) -> NDArray:
    try:
        with Image.open(path) as image:
            image.seek(index)
            upright = ImageOps.exif_transpose(image)
    except UnidentifiedImageError as error:
        raise ValueError(f"{path} is no image or video that can be read") from error
    except EOFError as error:
        raise ValueError(f"{path} has no frame {index}") from error
    if upright.mode.startswith("I;16"):  # Pillow's own conversion would clip these at 255.
        return np.asarray(upright) / 65535
    return np.asarray(upright.convert("RGB"))


def _video_frame(path: Path, index: int) -> NDArray:
    with closing(imageio_ffmpeg.read_frames(str(path))) as reader:
        try:
            width, height = next(reader)["size"]
        except OSError as error:
            raise ValueError(f"{path} is no video that can be read") from error
        frame = next(islice(reader, index, None), None)
    if frame is None:
        raise ValueError(f"{path} has no frame {index}")
    return np.frombuffer(frame, np.uint8).reshape(height, width, 3)


def save_picture(stages: Stages, out: str | os.PathLike[str]) -> None:
    """Save the stages as a PNG. The last panel colours each object, and what was dropped red."""
    view = panels.stage_panels(stages, _PANEL_HEIGHT)
    view["objects; dropped in red"] = panels.panel(paint_labels(stages), _PANEL_HEIGHT)
    iio.imwrite(panels.output_path(out, ".png"), panels.side_by_side(view))


def table(stages: Stages, limit: int) -> str:
    """Return the largest objects' descriptors as aligned text, and a count of what was dropped."""
    objects = stages.objects
    rows = panels.largest_rows(stages, limit)
    lines = ["  row" + "".join(f"{name:>9}" for name in FEATURES)]
    lines += [f"{row:5}" + "".join(f"{value:9.3f}" for value in objects[row]) for row in rows]
    shown = f" (the {len(rows)} largest are listed)" if len(rows) < len(objects) else ""
    lines.append(
        f"{len(objects)} objects{shown}; min_side dropped {len(stages.dropped_objects)} regions, "
        f"{stages.dropped.mean():.2%} of the pixels"
    )
    return "\n".join(lines)
