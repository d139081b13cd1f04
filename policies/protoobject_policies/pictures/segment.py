"""What the wrapper sees in an image, a video or an environment."""

import inspect
from collections.abc import Mapping
from typing import Any

from gym_protoobjects import FEATURES, ProtoObjectExtractor, ProtoObjectObservation, Stages
from gym_protoobjects.vision.drawing import paint_labels
from protoobject_policies.agent import Agent
from protoobject_policies.files import AnyPath, user_path
from protoobject_policies.pictures import media, panels
from protoobject_policies.tasks.recipe import Part, Recipe

_PANEL_HEIGHT = 288
_ENV_STEP = 100  # Past most games' opening screens, and the car's zoom.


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
    path = user_path(source)
    if path.is_file() or path.suffix.lower() in media.IMAGES | media.VIDEOS:
        return ProtoObjectExtractor(**options).stages(media.read_frame(path, index or 0))
    wrappers = (Part(ProtoObjectObservation, dict(options)),)
    with Recipe(source, wrappers=wrappers).on(source, env_options).make() as env:
        env.reset(seed=seed)
        env.action_space.seed(seed)
        for _ in range(_ENV_STEP if index is None else index):
            if any(env.step(env.action_space.sample())[2:4]):
                env.reset()
    return env.get_wrapper_attr("stages")()


def save_picture(stages: Stages, out: AnyPath) -> None:
    """Save the stages as a PNG. The last panel colours each object, and what was dropped red."""
    view = panels.stage_panels(stages, _PANEL_HEIGHT)
    view["objects; dropped in red"] = panels.panel(paint_labels(stages), _PANEL_HEIGHT)
    media.write_picture(out, panels.side_by_side(view))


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
