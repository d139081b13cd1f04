"""What the wrapper sees in an image, a video or an environment."""

from collections.abc import Mapping
from itertools import islice
from typing import Any, NamedTuple

from gym_protoobjects import FEATURES, EgocentricObservation, Stages
from gym_protoobjects.vision.drawing import paint_labels
from gym_protoobjects.wrappers.pixels import wrapper_chain
from gym_protoobjects.wrappers.spell import random_play
from protoobject_policies.files import AnyPath
from protoobject_policies.pictures import media, panels, sources

_PANEL_HEIGHT = 400
_ENV_STEP = 100  # Past most games' opening screens, and the car's zoom.
ROWS = 40


class Segmentation(NamedTuple):
    """One frame's stages, the extractor's options, and the rows of the player and the scenery."""

    stages: Stages
    options: dict[str, Any]
    player: int | None = None
    scenery: frozenset[int] = frozenset()

    def listed(self, limit: int) -> list[int]:
        """Return the rows to show: the player, then the largest of the rest, the scenery last."""
        areas = self.stages.objects[:, FEATURES.index("area")]
        rows = range(len(areas))
        ranked = sorted(rows, key=lambda x: (x != self.player, x in self.scenery, -areas[x]))
        return sorted(ranked[:limit])


def look(
    source: str,
    options: Mapping[str, Any] | None = None,
    index: int | None = None,
    seed: int = 0,
    env_options: Mapping[str, Any] | None = None,
    calibrate: bool = True,
) -> Segmentation:
    """Return what is seen in one frame.

    Args:
        source: An image, a video, a folder of images, an environment's id, a config or an agent.
        options: For the extractor.
        index: Which frame: by default a file's first, or an environment's 100th of random play.
        seed: For the environment and its actions.
        env_options: For `gym.make`.
        calibrate: Whether to choose the other options, for a source that brings none.
    """
    if index is not None and index < 0:
        raise ValueError(f"the frame's number must be 0 or more, got {index}")
    if path := sources.footage(source):
        extractor, frames = sources.watch_footage(path, options or {}, calibrate)
        if (frame := next(islice(frames, index or 0, None), None)) is None:
            raise ValueError(f"{path} has no frame {index}")
        return Segmentation(extractor.stages(frame), extractor.options)
    with sources.open_game(source, options or {}, calibrate, seed, env_options or {}) as game:
        next(islice(random_play(game.env, seed), _ENV_STEP if index is None else index, None))
        seen = Segmentation(game.segmenter.stages(), game.segmenter.options)
        for wrapper in wrapper_chain(game.env):
            if isinstance(wrapper, EgocentricObservation):
                *_, player, scenery = wrapper.append(seen.stages.objects).T
                row = int(player.argmax()) if player.any() else None
                return seen._replace(player=row, scenery=frozenset(scenery.nonzero()[0].tolist()))
    return seen


def segment(
    source: str,
    options: Mapping[str, Any],
    index: int | None = None,
    seed: int = 0,
    env_options: Mapping[str, Any] | None = None,
) -> Stages:
    """Return the stages of one frame under just these options. The arguments are as for `look`."""
    return look(source, options, index, seed, env_options, calibrate=False).stages


def save_picture(seen: Segmentation | Stages, out: AnyPath, limit: int = ROWS) -> None:
    """Save a PNG: the frame with the table's numbers, its quantisation, and the objects."""
    seen = seen if isinstance(seen, Segmentation) else Segmentation(seen, {})
    stages, rows = seen.stages, seen.listed(limit)
    view = panels.stage_panels(stages, _PANEL_HEIGHT)
    if (stages.convolved == stages.frame).all():
        del view["convolution"]
    boxes = stages.boxes[rows] * len(view["frame"]) / len(stages.frame)
    panels.number_boxes(view["frame"], boxes, rows, seen.player, seen.scenery)
    view["objects; dropped in red"] = panels.panel(paint_labels(stages), _PANEL_HEIGHT)
    media.write_picture(out, panels.side_by_side(view))


def table(seen: Segmentation | Stages, limit: int = ROWS) -> str:
    """Return the descriptors as aligned text, and a count of what was dropped."""
    seen = seen if isinstance(seen, Segmentation) else Segmentation(seen, {})
    objects, rows = seen.stages.objects, seen.listed(limit)
    lines = ["  row" + "".join(f"{name:>9}" for name in FEATURES)]
    for row in rows:
        mark = "  player" if row == seen.player else "  scenery" if row in seen.scenery else ""
        lines.append(f"{row:5}" + "".join(f"{value:9.3f}" for value in objects[row]) + mark)
    shown = f" ({len(rows)} are listed)" if len(rows) < len(objects) else ""
    lines.append(
        f"{len(objects)} objects{shown}; dropped {len(seen.stages.dropped_objects)} regions, "
        f"{seen.stages.dropped.mean():.2%} of the pixels"
    )
    return "\n".join([_options_line(seen.options)] * bool(seen.options) + lines)


def _options_line(options: Mapping[str, Any]) -> str:
    shown = [f"{name}={options[name]}" for name in ("bits", "min_side")]
    shown += [
        f"{x}={options[x]}" for x in ("size", "crop", "flicker", "rendered") if options.get(x)
    ]
    tables = ("palette", "fixtures", "sprites", "specks")
    shown += [f"{name} of {len(options[name])} colours" for name in tables if options.get(name)]
    return "options: " + ", ".join(shown)
