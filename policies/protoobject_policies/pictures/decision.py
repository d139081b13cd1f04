"""One moment of play as a picture: what the agent weighed, what it did, and what it saw."""

from collections.abc import Callable
from enum import Enum
from typing import Any

import cv2
import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from gym_protoobjects import ObjectForm, PatchObservation, ProtoObjectObservation, Stages
from gym_protoobjects.vision.drawing import ATTENTION, OUTLINE, enlarge
from gym_protoobjects.wrappers.pixels import wrapper_chain
from protoobject_policies.agent import Agent
from protoobject_policies.pictures import panels

HEIGHT = 360  # Pixels, at least.
_TEXT, _TAG = 0.55, 0.48  # Sizes of the font.
_LEAST_SHARE = 0.04  # An object that weighs less is not marked.
_TAGS = 4  # So many of the heaviest get their figure.
_GAP, _THICKEST = 3, 5  # Pixels around an object, and of the line around that.
_LARGE = 0.4  # From this share of the frame's side on, a region is lined on its inside.


def weighed(agent: Agent, env: gym.Env, observation: Any) -> dict[str, NDArray]:
    """Return the frame with the weights marked, then the stages behind it, by their captions."""
    form = ObjectForm.find(env.observation_space)
    for wrapper in wrapper_chain(env):
        if isinstance(wrapper, ProtoObjectObservation):
            stages = wrapper.stages()
            shown = panels.largest_rows(stages, wrapper.max_objects)
            picture = panels.panel(stages.frame, HEIGHT)
            # A user's wrapper may have changed the set, so that its rows are no longer the frame's.
            if form and not form.frames and form.count(observation) == len(shown):
                marks = form.rows(observation) @ np.equal(form.columns, "player")
                _mark_objects(picture, stages, shown, agent.weigh(observation), marks > 0)
            return {"": picture, "convolution": stages.convolved, "quantisation": stages.quantised}
        if isinstance(wrapper, PatchObservation) and form:
            picture = panels.panel(np.asarray(env.render()), HEIGHT)
            scale = np.divide(picture.shape[:2], wrapper.size)
            side = 2 * (wrapper.centres[0] + 0.5)  # The first patch starts in the corner.
            corners, sizes = (wrapper.centres + 0.5 - side / 2) * scale, side * scale
            boxes = np.hstack([corners[:, ::-1], np.tile(sizes[::-1], (len(corners), 1))])
            weights = agent.weigh(observation)
            _mark_boxes(picture, boxes.round().astype(int), weights, np.zeros(len(weights), bool))
            return {"": picture}
    return {"": panels.panel(np.asarray(env.render()), HEIGHT)}


def _mark_objects(
    picture: NDArray, stages: Stages, shown: NDArray, weights: NDArray, is_player: NDArray
) -> None:
    plain, zoom = picture.copy(), len(picture) // len(stages.frame)
    boxes = stages.boxes[shown] * zoom
    is_large = (boxes[:, 2:] > _LARGE * np.array(picture.shape[1::-1])).any(axis=1)
    labels = enlarge(stages.labels, picture.shape[:2])
    for row in np.flatnonzero(is_large & (weights >= _LEAST_SHARE)):
        # Only the outer edge is lined, so that the things within it get no line of their own.
        region = (labels == shown[row]).astype(np.uint8)
        edges = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        line = cv2.drawContours(0 * region, edges, -1, (1,), 2 * _thickness(weights[row]))
        picture[line & region > 0] = ATTENTION
        depth = cv2.distanceTransform(np.pad(region, 1), cv2.DIST_L1, 3)
        boxes[row] = *cv2.minMaxLoc(depth)[3], 0, 0  # Its figure stands well inside it.
    _mark_boxes(picture, boxes, weights, is_player)
    for row in np.flatnonzero(~is_large & ((weights >= _LEAST_SHARE) | is_player)):
        left, top, width, height = boxes[row]
        window = np.s_[top : top + height, left : left + width]
        picture[window] = plain[window]  # No mark, its own or a neighbour's, hides it.


def _thickness(weight: float) -> int:
    return 1 + round(weight * (_THICKEST - 1))


def _mark_boxes(picture: NDArray, boxes: NDArray, weights: NDArray, is_player: NDArray) -> None:
    order = np.argsort(-weights, kind="stable")
    for rank, row in reversed([*enumerate(order)]):
        if weights[row] < _LEAST_SHARE and not is_player[row]:
            continue
        (left, top, width, height), lines = boxes[row].tolist(), _thickness(weights[row])
        colour, name = (OUTLINE, "player ") if is_player[row] else (ATTENTION, "")
        for out in range(_GAP, _GAP + lines) if width else ():
            corners = (left - out, top - out), (left + width + out - 1, top + height + out - 1)
            cv2.rectangle(picture, *corners, colour)
        if rank < _TAGS or name:
            out = _GAP + lines
            around = left - out + 1, top - out + 1, width, height + 2 * out
            panels.tag(picture, f"{name}{weights[row]:.0%}", around, colour, _TAG, below=bool(name))


def composed(views: dict[str, NDArray], above: str, below: str) -> NDArray:
    """Return `weighed`'s first picture between two lines of text, with the others beside it."""
    (_, picture), *rest = views.items()
    footer = panels.captioned(picture[:0], below, _TEXT)
    main = np.vstack([panels.captioned(picture, above, _TEXT), footer])
    half = len(picture) // 2, picture.shape[1] // 2
    small = [panels.captioned(enlarge(stage, half), caption) for caption, stage in rest]
    return np.hstack([main, panels.fitted(np.vstack(small), len(main))]) if small else main


def action_names(env: gym.Env) -> Callable[[Any], str]:
    """Return what puts an action into words: the game's own, if it has them for these actions."""
    game, names = env.unwrapped, {}
    if not any(isinstance(wrapper, gym.ActionWrapper) for wrapper in wrapper_chain(env)):
        actions = getattr(game, "actions", None)
        if hasattr(game, "get_action_meanings"):
            names = dict(enumerate(game.get_action_meanings()))
        elif isinstance(actions, type) and issubclass(actions, Enum):
            names = {action.value: action.name for action in actions}

    def name(action: Any) -> str:
        numbers = np.ravel(action).tolist()
        if len(numbers) == 1 and numbers[0] in names:
            return str(names[numbers[0]]).lower()
        return " ".join(f"{x:+.2f}" if isinstance(x, float) else str(x) for x in numbers)

    return name
