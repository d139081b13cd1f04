"""Gymnasium spaces as JSON, so that an agent loads without making its environment."""

import math
from typing import Any

import numpy as np
from gymnasium import Space, spaces

_MAX_ELEMENTS = 2**26


def describe(space: Space) -> dict[str, Any]:
    """Return the plain data from which `build` makes an equal space."""
    fields: dict[str, Any]
    match space:
        case spaces.Box():
            low, high = (
                b.flat[0] if (b == b.flat[0]).all() else b for b in (space.low, space.high)
            )
            fields = {"low": low, "high": high, "shape": space.shape, "dtype": str(space.dtype)}
        case spaces.Discrete():
            fields = {"n": space.n, "start": space.start}
        case spaces.MultiDiscrete():
            fields = {"nvec": space.nvec, "start": space.start, "dtype": str(space.dtype)}
        case spaces.MultiBinary():
            fields = {"n": space.n}
        case spaces.Sequence():
            fields = {"space": describe(space.feature_space), "stack": space.stack}
        case spaces.Dict():
            fields = {"spaces": {key: describe(part) for key, part in space.items()}}
        case spaces.Tuple():
            fields = {"spaces": [describe(part) for part in space]}
        case _:
            raise ValueError(f"an agent cannot be saved with the space {space}")
    base = next(cls for cls in type(space).__mro__ if cls.__module__.startswith(spaces.__name__))
    return {"type": base.__name__, **fields}


def build(description: dict[str, Any]) -> Space:
    """Return the space that `describe` described."""
    match description:
        case {"type": "Box", "low": low, "high": high, "shape": shape, "dtype": dtype}:
            if math.prod(shape) > _MAX_ELEMENTS:
                raise ValueError(f"a Box of shape {shape} is too large")
            low, high = (np.full(shape, bound, dtype) for bound in (low, high))
            return spaces.Box(low, high, dtype=dtype)
        case {"type": "Discrete", "n": n, "start": start}:
            return spaces.Discrete(n, start=start)
        case {"type": "MultiDiscrete", "nvec": nvec, "start": start, "dtype": dtype}:
            return spaces.MultiDiscrete(nvec, dtype=dtype, start=start)
        case {"type": "MultiBinary", "n": n}:
            return spaces.MultiBinary(n)
        case {"type": "Sequence", "space": element, "stack": stack}:
            return spaces.Sequence(build(element), stack=stack)
        case {"type": "Dict", "spaces": dict(parts)}:
            return spaces.Dict([(key, build(part)) for key, part in parts.items()])
        case {"type": "Tuple", "spaces": parts}:
            return spaces.Tuple([build(part) for part in parts])
    raise ValueError(f"unknown space {description!r:.80}")
