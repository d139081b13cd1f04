"""Options as JSON and back, with tuples, arrays, dtypes and spaces intact.

What JSON has no type for becomes `{"$": kind, "value": ...}`. Decoding builds plain data only.
"""

import enum
import inspect
import json
import os
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from protoobject_policies import spaces
from protoobject_policies.formulas import Formula
from protoobject_policies.names import find_class, name_of

_KIND = "$"
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_NUMBERS: dict[str, type] = {"float": float, "int": int, "bool": bool}


def encode(value: Any) -> Any:
    """Return JSON's own types, from which `decode` makes `value` again."""

    def tagged(kind: str, *parts: Any) -> dict[str, Any]:
        return {_KIND: kind, "value": [encode(part) for part in parts]}

    match value:
        case np.ndarray() | np.generic() if value.dtype.kind in "biufU":
            kind = "array" if isinstance(value, np.ndarray) else "scalar"
            return {_KIND: kind, "value": [value.tolist(), str(value.dtype), [*value.shape]]}
        case enum.Enum():
            return tagged("enum", name_of(type(value)), value.name)
        case None | bool() | int() | float() | str():
            return value
        case os.PathLike():
            return os.fspath(value)
        case list():
            return [encode(item) for item in value]
        case tuple():
            return tagged("tuple", *value)
        case set() | frozenset():
            return tagged(type(value).__name__, *sorted(value, key=repr))
        case gym.Space():
            return {_KIND: "space", "value": [spaces.describe(value)]}
        case Mapping() if all(isinstance(key, str) and key != _KIND for key in value):
            return {key: encode(item) for key, item in value.items()}
        case Mapping():
            return tagged("dict", *value.items())
        case slice():
            return tagged("slice", value.start, value.stop, value.step)
        case np.dtype():
            return tagged("dtype", str(value))
        case type() if value in _NUMBERS.values():
            return tagged("number", value.__name__)
        case type() if issubclass(value, np.generic):
            return tagged("numpy", str(np.dtype(value)))
        case Formula():
            return tagged("formula", value.name, *value.operands)
        case _ if value is ...:
            return tagged("ellipsis")
    is_function = inspect.isfunction(value) or isinstance(value, np.ufunc)
    if is_function and (formula := Formula.of(value)) is not None:
        return encode(formula)
    raise ValueError(
        f"{value!r:.60} is no plain data, arithmetic or indexing, and a file holds no code"
    )


def decode(data: Any) -> Any:
    """Return the value that `encode` was given. A function comes back as a `Formula`."""
    if isinstance(data, list):
        return [decode(item) for item in data]
    if not isinstance(data, dict):
        return data
    if _KIND not in data:
        return {key: decode(item) for key, item in data.items()}
    match data[_KIND], *decode(data["value"]):
        case ("array" | "scalar") as kind, numbers, dtype, shape:
            array = np.array(numbers, dtype).reshape(shape)
            return array if kind == "array" else array[()]
        case "enum", name, member:
            return find_class(name, enum.Enum)[member]
        case kind, *items if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](items)
        case "space", description:
            return spaces.build(description)
        case "dict", *items:
            return dict(items)
        case "slice", start, stop, step:
            return slice(start, stop, step)
        case "dtype", name:
            return np.dtype(name)
        case "number", name:
            return _NUMBERS[name]
        case "numpy", name:
            return np.dtype(name).type
        case "formula", name, *operands:
            return Formula(name, tuple(operands))
        case ("ellipsis",):
            return ...
    raise ValueError(f"unknown value {data!r:.80}")


def plain(data: Any) -> Any:
    """Return encoded data as a config would give it: tuples and arrays as lists, and so on."""
    match data:
        case {"$": "array" | "scalar", "value": [numbers, *_]}:
            return numbers
        case {"$": "tuple", "value": items} | list(items):
            return [plain(item) for item in items]
        case dict():
            return {key: plain(item) for key, item in data.items()}
    return data


def alike(first: Any, second: Any) -> bool:
    """Whether two options are equal, be they lists, tuples or arrays."""
    try:
        one, other = plain(encode(first)), plain(encode(second))
    except ValueError:  # Gymnasium copies options, so an object of the user's is known by its type.
        return type(first) is type(second)
    return one == other or json.dumps(one) == json.dumps(other)  # NaN is like NaN.
