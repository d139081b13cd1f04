"""Gymnasium spaces as JSON, so that an agent loads without making its environment."""

import math
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from gym_protoobjects.wrappers.object_form import NamedBox

_MAX_ELEMENTS = 2**26


def describe(space: Space) -> dict[str, Any]:
    """Return the plain data from which `build` makes an equal space."""
    fields: dict[str, Any]
    match space:
        case spaces.Box():
            low, high = (
                b.flat[0] if (b == b.flat[0]).all() else b for b in (space.low, space.high)
            )
            fields = {"low": low, "high": high, "shape": [*space.shape], "dtype": str(space.dtype)}
            if isinstance(space, NamedBox):
                fields["columns"] = list(space.columns)
        case spaces.Discrete():
            fields = {"n": space.n, "start": space.start, "dtype": str(space.dtype)}
        case spaces.MultiDiscrete():
            fields = {"nvec": space.nvec, "start": space.start, "dtype": str(space.dtype)}
        case spaces.MultiBinary():
            fields = {"n": space.n}
        case spaces.Text():
            letters = "".join(space.character_list)
            fields = {"longest": space.max_length, "shortest": space.min_length, "letters": letters}
        case spaces.Sequence():
            fields = {"space": describe(space.feature_space), "stack": space.stack}
        case spaces.Dict():
            fields = {"spaces": {key: describe(part) for key, part in space.items()}}
        case spaces.Tuple():
            fields = {"spaces": [describe(part) for part in space]}
        case _:
            raise ValueError(f"an agent cannot be saved with the space {space}")
    base = next(cls for cls in type(space).__mro__ if cls.__module__.startswith(spaces.__name__))
    plain = {key: x.tolist() if hasattr(x, "tolist") else x for key, x in fields.items()}
    return {"type": base.__name__, **plain}


def build(description: dict[str, Any]) -> Space:
    """Return the space that `describe` described."""
    match description:
        case {"type": "Box", "low": low, "high": high, "shape": shape, "dtype": dtype}:
            if math.prod(shape) > _MAX_ELEMENTS:
                raise ValueError(f"a Box of shape {shape} is too large")
            low, high = (np.full(shape, bound, dtype) for bound in (low, high))
            box = spaces.Box(low, high, dtype=dtype)
            return NamedBox(box, description["columns"]) if "columns" in description else box
        case {"type": "Discrete", "n": n, "start": start, "dtype": dtype}:
            return spaces.Discrete(n, start=start, dtype=dtype)
        case {"type": "MultiDiscrete", "nvec": nvec, "start": start, "dtype": dtype}:
            return spaces.MultiDiscrete(nvec, dtype=dtype, start=start)
        case {"type": "MultiBinary", "n": n}:
            return spaces.MultiBinary(n)
        case {"type": "Text", "longest": longest, "shortest": shortest, "letters": letters}:
            return spaces.Text(longest, min_length=shortest, charset=letters)
        case {"type": "Sequence", "space": element, "stack": stack}:
            return spaces.Sequence(build(element), stack=stack)
        case {"type": "Dict", "spaces": dict(parts)}:
            return spaces.Dict([(key, build(part)) for key, part in parts.items()])
        case {"type": "Tuple", "spaces": parts}:
            return spaces.Tuple([build(part) for part in parts])
    raise ValueError(f"unknown space {description!r:.80}")
