"""Captioned pictures side by side, and saving them."""

import os
from collections.abc import Iterable, Mapping
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

import cv2
import imageio_ffmpeg
import numpy as np
from numpy.typing import NDArray

from gym_protoobjects import FEATURES, Stages
from gym_protoobjects.vision.drawing import enlarge

PANEL_HEIGHT = 192  # Pixels, at least.
_CAPTION_HEIGHT, _GAP = 20, 4
_BACKGROUND, _INK = 32, (235, 235, 235)
_GIF_FPS = 25  # Browsers slow down a GIF that is much faster.


def panel(picture: NDArray, height: int = PANEL_HEIGHT) -> NDArray:
    """Enlarge a picture by a whole factor, to at least `height`."""
    zoom = -(-height // len(picture))
    return enlarge(picture, (zoom * picture.shape[0], zoom * picture.shape[1]))


def stage_panels(stages: Stages, height: int = PANEL_HEIGHT) -> dict[str, NDArray]:
    """Return the first three of the paper's four panels."""
    pictures = {
        "frame": stages.frame,
        "convolution": stages.convolved,
        "quantisation": stages.quantised,
    }
    return {caption: panel(picture, height) for caption, picture in pictures.items()}


def largest_rows(stages: Stages, count: int | None) -> NDArray:
    """Return the rows of the `count` largest objects in order: those that the padded form keeps."""
    return np.sort(np.argsort(-stages.objects[:, FEATURES.index("area")], kind="stable")[:count])


def side_by_side(panels: Mapping[str, NDArray]) -> NDArray:
    """Join panels of one height, each under its caption."""
    columns = []
    for caption, picture in panels.items():
        margins = ((_CAPTION_HEIGHT, _GAP), (_GAP // 2, _GAP // 2), (0, 0))
        column = np.pad(picture, margins, constant_values=_BACKGROUND)
        cv2.putText(
            column, caption, (_GAP, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.42, _INK, 1, cv2.LINE_AA
        )
        columns.append(column)
    return np.hstack(columns)


def output_path(path: str | os.PathLike[str], *suffixes: str) -> Path:
    """Check a file's type and make its folder, before any work is spent on its content."""
    path = Path(path).expanduser()
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"the output must end in {' or '.join(suffixes)}, got {path.name!r}")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_video(path: str | os.PathLike[str], frames: Iterable[NDArray], fps: float) -> None:
    """Stream frames into a GIF or an MP4. A fast GIF keeps its speed by skipping frames."""
    path = output_path(path, ".gif", ".mp4")
    frames = iter(frames)
    first = next(frames)
    options: dict[str, Any]
    if path.suffix.lower() == ".gif":
        # A palette for each frame lets the encoder stream; flat colours need no dithering.
        palette = (
            "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1:dither=none"
        )
        filters = f"fps={min(fps, _GIF_FPS)}:eof_action=pass,{palette}"
        options = {"codec": "gif", "pix_fmt_out": "pal8", "output_params": ["-vf", filters]}
    else:
        options = {"output_params": ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2"]}  # As H.264 needs.
    path.touch()  # Fails here, with a reason, where ffmpeg would only print one.
    size = first.shape[1::-1]
    writer = imageio_ffmpeg.write_frames(
        str(path.absolute()), size, fps=fps, macro_block_size=1, ffmpeg_log_level="error", **options
    )
    with closing(writer):
        writer.send(None)
        for frame in chain([first], frames):
            writer.send(np.ascontiguousarray(frame))
