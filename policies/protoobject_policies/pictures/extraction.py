"""Tracked objects from a video, a folder of frames or an environment, as a table."""

import csv
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from numpy.typing import NDArray
from tqdm.auto import tqdm

from gym_protoobjects import FEATURES
from gym_protoobjects.vision.frames import to_rgb
from gym_protoobjects.vision.tracks import Tracker
from gym_protoobjects.wrappers.spell import random_play
from protoobject_policies.files import AnyPath, output_path, replacing
from protoobject_policies.pictures import media, panels, sources

COLUMNS = ("frame", "id", "bb_left", "bb_top", "bb_width", "bb_height", *FEATURES)
ENV_FRAMES = 1000
_ROW = ",".join(["%d"] * 2 + ["%g"] * 4 + ["%.6g"] * len(FEATURES)) + "\n"
_VIDEO_HEIGHT = 400


class Tracked(NamedTuple):
    """One frame's objects.

    Attributes:
        frame: The picture.
        ids: Each object's lasting number, from 1.
        boxes: Its left, top, width and height, in the picture's pixels.
        objects: Its descriptors.
    """

    frame: NDArray
    ids: NDArray
    boxes: NDArray
    objects: NDArray


def track(
    source: AnyPath,
    frames: int | None = None,
    *,
    calibrate: bool = True,
    seed: int = 0,
    env_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> Iterator[Tracked]:
    """Yield each frame's objects, in constant memory.

    Args:
        source: A video, a folder of images, or whatever `train` takes, which is played at random.
        frames: The most frames: by default all of a file's, and 1,000 of an environment's.
        calibrate: Whether to choose the extractor's options from the source.
        seed: For an environment and its actions.
        env_options: For `gym.make`.
        **options: The extractor's, which are kept as they are given.
    """
    if frames is not None and frames < 1:
        raise ValueError(f"frames must be at least 1, got {frames}")
    tracker = Tracker()
    if path := sources.footage(str(source)):
        extractor, pictures = sources.watch_footage(path, options, calibrate)
        for picture in islice(pictures, frames):
            objects, boxes = extractor.locate(picture)
            yield Tracked(picture, tracker(objects), boxes, objects)
        return
    with sources.open_game(str(source), options, calibrate, seed, env_options or {}) as game:
        for moment in islice(random_play(game.env, seed), frames or ENV_FRAMES):
            if moment.action is None:
                tracker.forget()
            objects, boxes = game.segmenter.extractor.locate(game.segmenter.frame)
            yield Tracked(to_rgb(game.segmenter.frame), tracker(objects), boxes, objects)


def extract(
    source: AnyPath,
    out: AnyPath,
    video: AnyPath | None = None,
    *,
    progress: bool = True,
    **arguments: Any,
) -> tuple[int, int]:
    """Write a CSV row for each object in each frame, and return the counts of frames and of ids.

    Args:
        source: As for `track`.
        out: The table, a .csv. Frames count from 0.
        video: A .mp4 or .gif to write too, with a numbered box on each object.
        progress: Whether to show a progress bar.
        **arguments: Those of `track`.
    """
    out, path = output_path(out, ".csv"), sources.footage(str(source))
    video = output_path(video, ".mp4", ".gif") if video else None
    if video and path and video.exists() and video.samefile(path):
        raise ValueError(f"the video would overwrite {source}; choose another name")
    fps, length = media.timing(path) if path else (media.DEFAULT_FPS, ENV_FRAMES)
    frames = ids = 0

    def written(file: Any) -> Iterator[Tracked]:
        nonlocal frames, ids
        csv.writer(file, lineterminator="\n").writerow(COLUMNS)
        total, quiet = arguments.get("frames") or length, None if progress else True
        for seen in tqdm(track(source, **arguments), total=total, unit="frame", disable=quiet):
            rows = zip(seen.ids.tolist(), seen.boxes.tolist(), seen.objects.tolist(), strict=True)
            file.writelines(_ROW % (frames, number, *box, *row) for number, box, row in rows)
            frames, ids = frames + 1, int(seen.ids.max(initial=ids))
            yield seen

    with replacing(out) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        if video:
            media.write_video(video, map(_boxed, written(file)), fps)
        else:
            deque(written(file), maxlen=0)
    return frames, ids


def _boxed(seen: Tracked) -> NDArray:
    picture = panels.panel(seen.frame, _VIDEO_HEIGHT)
    panels.number_boxes(picture, seen.boxes * len(picture) / len(seen.frame), seen.ids.tolist())
    return picture
