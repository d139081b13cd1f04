"""Reading a set of tokens out of any of the wrappers' observation forms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from gym_protoobjects import FEATURES

COLUMNS = (*FEATURES, "vx", "vy")  # The last two are ObjectVelocityObservation's.


def token_width(space: Space) -> int:
    """Return how many numbers describe one token of an observation from `space`."""
    if isinstance(space, spaces.Dict) and {"objects", "mask"} <= set(space):
        return token_width(space["objects"])
    if isinstance(space, spaces.Sequence) and len(space.feature_space.shape or ()) == 1:
        return space.feature_space.shape[0]  # type: ignore[index]
    if isinstance(space, spaces.Box) and len(space.shape) == 2:
        return space.shape[1]
    raise ValueError(
        f"this policy reads a set of tokens, but the observations are {space}; "
        "wrap the environment in ProtoObjectObservation or PatchObservation"
    )


def read_tokens(observation: Any, width: int) -> NDArray[np.float32]:
    """Return the observation's tokens, without padding, as a C-ordered `(N, width)` array."""
    if type(observation) is dict:
        observation = observation["objects"][observation["mask"] != 0]
    tokens = np.ascontiguousarray(observation, np.float32)
    if tokens.shape[1:] != (width,):
        raise ValueError(
            f"expected tokens of shape (N, {width}), got {tokens.shape}; "
            "is the environment wrapped, as by agent.wrap(env)?"
        )
    return tokens


def column_indices(columns: Sequence[str | int], width: int) -> NDArray[np.int64]:
    """Return the indices of columns that are given by name or by index."""
    names = COLUMNS[:width]
    for column in columns:
        if column not in names and column not in range(width):
            raise ValueError(
                f"a column is an index below {width} or one of {', '.join(names)}; got {column!r}"
            )
    return np.array([names.index(c) if isinstance(c, str) else c for c in columns], np.int64)
