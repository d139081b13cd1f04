"""The forms in which wrappers hand over a set of objects."""

import warnings
from collections.abc import Mapping

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from gym_protoobjects.vision.checks import whole_number

MAX_OBJECTS = 1 << 20


def check_max_objects(max_objects: int | None) -> int | None:
    """Return the option as a plain value, if it is valid."""
    return None if max_objects is None else whole_number("max_objects", max_objects, 1, MAX_OBJECTS)


def object_space(
    columns: int, max_objects: int | None, others: Mapping[str, gym.Space]
) -> gym.Space:
    """A Sequence of rows, or the padded Dict; with `others`, always a Dict that has them too."""
    entries: dict[str, gym.Space]
    if max_objects is None:
        entries = {
            "objects": spaces.Sequence(spaces.Box(-1, 1, (columns,), np.float32), stack=True)
        }
        if not others:
            return entries["objects"]
    else:
        entries = {
            "objects": spaces.Box(-1, 1, (max_objects, columns), np.float32),
            "mask": spaces.MultiBinary(max_objects),
        }
    if clashes := sorted(others.keys() & {"objects", "mask"}):
        raise ValueError(f"cannot keep the entries {clashes}: the objects use those names")
    return spaces.Dict({**entries, **others})


def warn_of_overflow(found: int, max_objects: int) -> None:
    """Say that a frame had more objects than the padded form holds."""
    warnings.warn(
        f"A frame has {found} objects but max_objects is {max_objects}, so only the largest are "
        'kept. info["objects_dropped"] counts the rest; this warning is not repeated.',
        stacklevel=4,
    )


def read_object_space(space: gym.Space, columns: int) -> tuple[int | None, dict[str, gym.Space]]:
    """The `max_objects` and `others` from which `object_space` made `space`."""
    others = dict(space) if isinstance(space, spaces.Dict) else {}
    others.pop("objects", None)
    mask = others.pop("mask", None)
    max_objects = mask.shape[0] if isinstance(mask, spaces.MultiBinary) else None
    if space != object_space(columns, max_objects, others):
        raise ValueError(
            f"expected the observations of a ProtoObjectObservation, got the space {space}"
        )
    return max_objects, others
