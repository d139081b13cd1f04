"""A set of objects as an observation: its columns' names, and the form that it comes in."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from gym_protoobjects.vision import FEATURES
from gym_protoobjects.vision.checks import whole_number

MAX_OBJECTS = 1 << 20
UNNAMED = ""


class NamedBox(spaces.Box):
    """A Box with a name for each entry of its last axis. It equals the plain Box.

    Saved Stable-Baselines3 models name this class, so it must not move.
    """

    def __init__(self, box: spaces.Box, columns: Sequence[str]) -> None:
        if box.shape[-1:] != (len(columns),):
            raise ValueError(f"{len(columns)} names do not fit the last axis of {box}")
        vars(self).update(vars(box))
        self.columns = tuple(columns)


@batch_space.register(NamedBox)
def _batch_named(space: NamedBox, n: int = 1) -> NamedBox:
    batch: Any = batch_space.dispatch(spaces.Box)(space, n)
    return NamedBox(batch, space.columns)


@dataclass(frozen=True)
class ObjectForm:
    """How an observation holds its objects. `of` reads that from a space, and `space` makes one.

    Attributes:
        columns: The name of each number in a row.
        max_objects: The rows of the padded form; None if there is no padding.
        others: The spaces of any further entries of a Dict.
        frames: How many padded observations are stacked; None for a single one.

    Example:
        >>> ObjectForm.of(ObjectForm(("x", "y", "mass"), max_objects=8).space()).indices(["y"])
        [1]
    """

    columns: tuple[str, ...] = FEATURES
    max_objects: int | None = None
    others: Mapping[str, gym.Space] = field(default_factory=dict)
    frames: int | None = None

    @classmethod
    def find(cls, space: gym.Space) -> Self | None:
        """Return the form of a space's observations, or None if they are no set of rows."""
        others = dict(space) if isinstance(space, spaces.Dict) else {"objects": space}
        rows, mask = others.pop("objects", None), others.pop("mask", None)
        if isinstance(rows, spaces.Sequence):
            rows, axes = rows.feature_space, [1] if mask is None else []
        else:
            axes = [2] if mask is None else [2, 3]
        if not isinstance(rows, spaces.Box) or len(rows.shape) not in axes:
            return None
        if mask is None:
            return cls(_names(rows), None, others)
        frames, max_objects = (None, *rows.shape)[-3:-1]
        fits = mask.shape == rows.shape[:-1]
        return cls(_names(rows), max_objects, others, frames) if fits else None

    @classmethod
    def of(cls, space: gym.Space) -> Self:
        """Return the form of a space whose observations are each one set, or raise ValueError."""
        form = cls.find(space)
        if form is None or form.frames is not None:
            raise ValueError(
                f"expected one set of objects, but the observations are {space}; wrap the "
                "environment in ProtoObjectObservation, and stack or flatten only afterwards"
            )
        return form

    def space(self) -> gym.Space:
        """Return a Sequence of rows, or the padded Dict; with `others`, always a Dict."""
        if clashes := sorted(self.others.keys() & {"objects", "mask"}):
            raise ValueError(f"cannot keep the entries {clashes}: the objects use those names")
        lead = () if self.max_objects is None else (self.max_objects,)
        rows = NamedBox(spaces.Box(-1, 1, (*lead, len(self.columns)), np.float32), self.columns)
        if self.max_objects is not None:
            mask = spaces.MultiBinary(self.max_objects)
            return spaces.Dict({"objects": rows, "mask": mask, **self.others})
        sequence = spaces.Sequence(rows, stack=True)
        return spaces.Dict({"objects": sequence, **self.others}) if self.others else sequence

    def indices(self, columns: Sequence[str | int]) -> list[int]:
        """Return the places of columns that are given by name or by index."""
        names = [name for name in self.columns if name != UNNAMED]
        for column in columns:
            if column not in names and column not in range(len(self.columns)):
                known = f"or one of {', '.join(names)}" if names else "as these have no names"
                raise ValueError(
                    f"a column is an index below {len(self.columns)}, {known}; got {column!r}"
                )
        return [self.columns.index(c) if isinstance(c, str) else c for c in columns]

    def rows(self, observation: Any) -> np.ndarray:
        """Return one observation's objects, without padding, as C-ordered float32 rows."""
        if type(observation) is not np.ndarray and isinstance(observation, Mapping):
            objects, mask = np.asarray(observation["objects"]), observation.get("mask")
            single = mask is not None and objects.ndim == 2
            observation = objects[np.asarray(mask) != 0] if single else objects
        rows = np.ascontiguousarray(observation, np.float32)
        if rows.shape[1:] != (len(self.columns),):
            raise ValueError(
                f"expected one set of shape (N, {len(self.columns)}), got {rows.shape}; pass one "
                "observation at a time, from an environment that is wrapped as by agent.wrap(env)"
            )
        return rows

    def count(self, observation: Any) -> int:
        """Return how many objects an observation holds."""
        if self.max_objects is not None:
            return int(np.count_nonzero(observation["mask"]))
        return len(observation["objects"] if self.others else observation)

    def without(self, observation: Any, row: int) -> Any:
        """Return a copy of an observation with one of its `rows` left out."""
        rows = np.delete(self.rows(observation), row, axis=0)
        if self.max_objects is not None:
            mask = (np.arange(self.max_objects) < len(rows)).astype(np.int8)
            observation = {**observation, "mask": mask}
        return self.holding(observation, rows)

    def holding(self, observation: Any, rows: np.ndarray) -> Any:
        """Return `observation` with these rows, which may be wider, in place of its own."""
        if self.max_objects is not None:
            padded = np.zeros((self.max_objects, rows.shape[1]), np.float32)
            padded[observation["mask"] != 0] = rows
            return {**observation, "objects": padded}
        return {**observation, "objects": rows} if self.others else rows


def _names(rows: spaces.Box) -> tuple[str, ...]:
    if isinstance(rows, NamedBox):
        return rows.columns
    # The wrapper's space, as people write it by hand.
    plain = rows.shape[-1] == len(FEATURES) and (rows.low == -1).all() and (rows.high == 1).all()
    return FEATURES if plain else (UNNAMED,) * rows.shape[-1]


def check_max_objects(max_objects: int | None) -> int | None:
    """Return the option as a plain value, if it is valid."""
    return None if max_objects is None else whole_number("max_objects", max_objects, 1, MAX_OBJECTS)


def warn_of_overflow(found: int, max_objects: int) -> None:
    """Say that a frame had more objects than the padded form holds."""
    warnings.warn(
        f"A frame has {found} objects but max_objects is {max_objects}, so only the largest are "
        'kept. info["objects_dropped"] counts the rest; this warning is not repeated.',
        stacklevel=4,
    )
