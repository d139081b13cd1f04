"""Carrying what a policy remembers over to a new one of the same make.

A copy of a policy is built by its constructor, which ties views to `params` and to one another.
The old one's values are then written into the new one's own arrays, which keeps those ties.
"""

from collections import deque
from copy import deepcopy
from numbers import Number
from typing import Any

import numpy as np

_LEAVES = (np.ndarray, np.generic, Number, str, bytes, type(None), np.random.Generator, set, deque)
_DEPTH = 6  # Of objects within objects; it also ends any cycle.
_LARGE = 2**16


class _AsBuilt:
    """Stands for what is no plain data, such as a function, and stays as the constructor set it."""


def snapshot(value: Any, params: np.ndarray, depth: int = _DEPTH) -> Any:
    """Return a copy of the plain data in `value`. Any other object becomes a dict of its own.

    Large views of `params` are left out, since the copy's own follow its parameters.
    """
    if isinstance(value, np.ndarray) and value.base is params and value.size > _LARGE:
        return _AsBuilt
    if isinstance(value, _LEAVES):
        return deepcopy(value)
    if depth and type(value) in (list, tuple):
        return type(value)(snapshot(item, params, depth - 1) for item in value)
    items = value if isinstance(value, dict) else getattr(value, "__dict__", None)
    if depth and items is not None and not callable(value):
        return {key: snapshot(item, params, depth - 1) for key, item in items.items()}
    return _AsBuilt


def restore(built: Any, saved: Any) -> Any:
    """Return `built` with the values of a `snapshot`, changed in place where that can be done."""
    if saved is _AsBuilt:
        return built
    if isinstance(saved, np.ndarray) and isinstance(built, np.ndarray):
        if (built.shape, built.dtype, built.flags.writeable) == (saved.shape, saved.dtype, True):
            built[...] = saved
            return built
    elif isinstance(saved, list | tuple) and type(built) is type(saved):
        if len(built) == len(saved):
            return type(saved)(map(restore, built, saved, strict=True))
    elif isinstance(saved, dict) and (isinstance(built, dict) or hasattr(built, "__dict__")):
        items = built if isinstance(built, dict) else vars(built)
        for key, item in saved.items():
            if item is not _AsBuilt:
                items[key] = restore(items.get(key), item)
        return built
    return saved
