"""Reading and writing pictures and videos."""

import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import imageio_ffmpeg
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from protoobject_policies.files import AnyPath, output_path, replacing

VIDEOS = {".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".mpg", ".mpeg"}
IMAGES = {".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
DEFAULT_FPS = 30
_GIF_FPS = 25  # Browsers slow down a GIF that is much faster.
# A palette for each frame lets the encoder stream; flat colours need no dithering.
_GIF_PALETTE = "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1:dither=none"
_WHITE = {"I": 2**16 - 1, "F": 1}  # By the first letter of Pillow's deep modes.


def read_frames(path: Path) -> Iterator[NDArray]:
    """Yield each stored frame of an image or a video, upright."""
    path = path.resolve(strict=True)
    yield from _video_frames(path) if path.suffix.lower() in VIDEOS else _image_frames(path)


def timing(path: Path) -> tuple[float, int | None]:
    """Return the frames a second and, for a video that says, about how many frames there are."""
    if path.suffix.lower() not in VIDEOS:
        return DEFAULT_FPS, None
    with _video(path) as (facts, _):
        return facts["fps"] or DEFAULT_FPS, round(facts["fps"] * facts["duration"]) or None


def _image_frames(path: Path) -> Iterator[NDArray]:
    try:
        # Given a name, Pillow would map an uncompressed TIFF into memory, and turn that wrongly.
        with path.open("rb") as file, Image.open(file) as image:
            for frame in ImageSequence.Iterator(image):
                frame.load()
                yield _pixels(ImageOps.exif_transpose(frame), path)
    except UnidentifiedImageError as error:
        raise ValueError(f"{path} is no image or video that can be read") from error
    except Image.DecompressionBombError as error:
        raise ValueError(f"{path} is too large: {error}") from error


def _pixels(image: Image.Image, path: Path) -> NDArray:
    white = _WHITE.get(image.mode[0])
    if white is None:
        return np.asarray(image.convert("RGB"))
    values = np.asarray(image)  # Pillow's own conversion would clip these at 255.
    low, high = values.min(), values.max()
    if not 0 <= low <= high <= white or (white > 255 >= high > low):
        raise ValueError(
            f"{path} has values from {low:g} to {high:g}, where its kind of image has 0 to "
            f"{white} for black to white; save it with 8 bits a channel"
        )
    return values / white


def _video_frames(path: Path) -> Iterator[NDArray]:
    with _video(path) as (facts, frames):
        for frame in frames:
            yield np.frombuffer(frame, np.uint8).reshape(*facts["size"][::-1], 3)


@contextmanager
def _video(path: Path) -> Iterator[tuple[dict[str, Any], Iterator[bytes]]]:
    # By default ffmpeg repeats and drops frames to give a steady rate.
    reader = imageio_ffmpeg.read_frames(
        str(path.resolve(strict=True)), output_params=["-fps_mode", "passthrough"]
    )
    with closing(reader):
        try:
            facts = next(reader)
        except OSError as error:
            raise ValueError(f"{path} is no video that can be read") from error
        yield facts, reader


def write_picture(path: AnyPath, picture: NDArray) -> None:
    """Save a PNG."""
    with replacing(output_path(path, ".png")) as draft:
        Image.fromarray(picture).save(draft)


def write_video(path: AnyPath, frames: Iterable[NDArray], fps: float) -> None:
    """Stream frames into a GIF or an MP4. A fast GIF keeps its speed by skipping frames."""
    path = output_path(path, ".gif", ".mp4")
    frames = iter(frames)
    first = next(frames)
    height, width, _ = first.shape
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-y", "-v", "error", "-xerror", "-f", "rawvideo"]
    command += ["-pix_fmt", "rgb24", "-s", f"{width}x{height}", "-r", f"{fps:.2f}", "-i", "-"]
    if path.suffix.lower() == ".gif":
        command += ["-vf", f"fps={min(fps, _GIF_FPS)}:eof_action=pass,{_GIF_PALETTE}"]
    else:  # H.264 needs even sides.
        command += ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2", "-pix_fmt", "yuv420p"]
    # imageio-ffmpeg's own writer does not say when the encoder fails.
    with replacing(path) as draft, tempfile.TemporaryFile() as log:
        encoder = subprocess.Popen([*command, draft], stdin=subprocess.PIPE, stderr=log)
        with suppress(BrokenPipeError), encoder:
            for frame in chain([first], frames):
                encoder.stdin.write(frame.tobytes())  # type: ignore[union-attr]
        log.seek(0)
        complaint = log.read().decode(errors="replace").strip()
        if encoder.wait() or complaint:
            cause = complaint.partition("\n")[0] or f"ffmpeg ended with {encoder.returncode}"
            raise OSError(f"cannot write {path}: {cause}")
