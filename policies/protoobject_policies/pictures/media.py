"""Reading and writing pictures and videos."""

import math
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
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
_GIF_FPS = 8, 25  # Slower ones jerk, and browsers slow down those that are much faster.
_GIF_COLOURS, _PALETTE_FRAMES, _LEAST_FRAME_BYTES = 96, 200, 1000
_THINNING_POWER = 1.15  # Frames that lie further apart differ more, and so cost more.
_LOSSLESS = ["-c:v", "libx264rgb", "-qp", "0", "-preset", "ultrafast"]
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


def write_video(
    path: AnyPath, frames: Iterable[NDArray], fps: float, gif_bytes: float = math.inf
) -> None:
    """Stream frames into a GIF or an MP4. A GIF skips frames to keep its speed and `gif_bytes`."""
    path = output_path(path, ".gif", ".mp4")
    frames = iter(frames)
    first = next(frames)
    height, width, _ = first.shape
    raw = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}", "-r", f"{fps:.2f}"]
    run = partial(_ffmpeg, path)
    with replacing(path) as draft, tempfile.TemporaryDirectory() as folder:
        if path.suffix.lower() == ".mp4":  # H.264 needs even sides.
            even = ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2", "-pix_fmt", "yuv420p"]
            run([*raw, "-i", "-", *even, draft], chain([first], frames))
            return
        whole, palette = Path(folder, "whole.mkv"), Path(folder, "palette.png")
        count = run([*raw, "-i", "-", *_LOSSLESS, whole], chain([first], frames))
        stride = max(
            1, math.ceil(fps / _GIF_FPS[1]), math.ceil(count * _LEAST_FRAME_BYTES / gif_bytes)
        )
        sample = f"select='not(mod(n,{count // _PALETTE_FRAMES + 1}))'"
        run(["-i", whole, "-vf", f"{sample},palettegen={_GIF_COLOURS}", "-update", "1", palette])
        while True:
            pace = max(fps / stride, min(fps, _GIF_FPS[0]))
            chosen = f"select='not(mod({count - 1}-n,{stride}))',setpts=N/{pace}/TB"
            graph = f"{chosen}[x];[x][1]paletteuse=dither=none:diff_mode=rectangle"
            run(["-i", whole, "-i", palette, "-lavfi", graph, "-r", str(pace), draft])
            excess = draft.stat().st_size / gif_bytes
            if excess <= 1 or stride >= count:
                return
            stride = math.ceil(stride * excess**_THINNING_POWER)


def _ffmpeg(out: Path, arguments: list[Any], frames: Iterable[NDArray] = ()) -> int:
    """Return how many frames went in. imageio-ffmpeg's own writer does not say when it fails."""
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-y", "-v", "error", "-xerror", *arguments]
    count = 0
    with tempfile.TemporaryFile() as log:
        encoder = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log)
        with suppress(BrokenPipeError), encoder:
            for frame in frames:
                encoder.stdin.write(frame.tobytes())  # type: ignore[union-attr]
                count += 1
        log.seek(0)
        complaint = log.read().decode(errors="replace").strip()
    if encoder.wait() or complaint:
        cause = complaint.partition("\n")[0] or f"ffmpeg ended with {encoder.returncode}"
        raise OSError(f"cannot write {out}: {cause}")
    return count
