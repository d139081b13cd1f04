"""Checking that a rebuilt environment is the user's own, by playing both."""

from collections.abc import Iterator
from contextlib import closing, suppress
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np

from protoobject_policies.options import parameters_of
from protoobject_policies.tasks.reading import layers_of
from protoobject_policies.tasks.recipe import Recipe, evolvable

SEED = 2**31 - 1
STEPS = 40
# A difference counts only if both sides repeat themselves this often, which chance hardly does.
_REPLAYS = 8
_REMEDY = (
    "Pass every change to gym.make or to a wrapper's constructor, and have a wrapper of your own "
    "keep each argument as an attribute of the same name"
)

Record = dict[str, list[Any]]


def prove(env: gym.Env, recipe: Recipe) -> None:
    """Raise ValueError if `recipe` builds something other than `env`, which is left reset.

    What does not repeat for a seed, through chance or running statistics, is not compared.
    """
    generator = env.unwrapped._np_random, env.unwrapped._np_random_seed
    with closing(recipe.make()) as rebuilt:
        for mine, theirs in zip(evolvable(env), evolvable(rebuilt), strict=True):
            theirs.set_params(mine.get_params())
        try:
            cause = next(_differences(env, rebuilt), None)
        finally:
            with suppress(Exception):  # Training reports a faulty environment, with the seed.
                env.reset(seed=SEED)
            env.unwrapped._np_random, env.unwrapped._np_random_seed = generator
    if cause:
        raise ValueError(
            f"{recipe.id} is not the same when it is built again, as training and saving "
            f"need: {cause}. {_REMEDY}"
        )


def _differences(env: gym.Env, rebuilt: gym.Env) -> Iterator[str]:
    pairs = [*zip(*([x.unwrapped, *layers_of(x)] for x in (env, rebuilt)), strict=False)]
    for mine, theirs in pairs:
        for side in ("observation_space", "action_space"):
            one, other = getattr(mine, side), getattr(theirs, side)
            if _shape(one) != _shape(other):
                yield f"the {side} of {type(mine).__name__} is {one}, and then {other}"
    as_built = [_settings(theirs) for _, theirs in pairs]
    mine, theirs = _record(env), _record(rebuilt)
    for (layer, twin), before in zip(pairs, as_built, strict=True):
        given, after = _settings(layer), _settings(twin)
        for name, value in before.items():
            if value == after.get(name) != given.get(name, value):
                yield f"{type(layer).__name__}.{name} is {given[name]!r}, and then {value!r}"

    suspects = [name for name in mine if mine[name] != theirs[name]]
    for _ in range(_REPLAYS):
        for played, first in ((env, mine), (rebuilt, theirs)):
            again = _record(played) if suspects else first
            suspects = [name for name in suspects if again[name] == first[name]]
    for name in suspects:
        steps = zip([*mine[name], None], [*theirs[name], None], strict=False)
        step = next(number for number, (one, other) in enumerate(steps) if one != other)
        yield f"the {name} differ at step {step} of one seed{_changed(pairs)}"


def _shape(space: gym.Space) -> Any:
    """A space in a form that compares reliably, as MiniGrid's missions do not."""
    if isinstance(space, gym.spaces.Dict):
        return {key: _shape(part) for key, part in space.items()}
    return space if type(space).__module__.startswith("gym") else type(space)


def _plain(layer: Any) -> dict[str, Any]:
    return {k: v for k, v in vars(layer).items() if isinstance(v, bool | int | float | str)}


def _settings(layer: Any) -> dict[str, Any]:
    """The attributes that are named after arguments, whose change may show only late in a game."""
    names = parameters_of(type(layer)).keys() - {"render_mode", "seed"}
    return {key: value for key, value in _plain(layer).items() if key.lstrip("_") in names}


def _changed(pairs: list[tuple[Any, Any]]) -> str:
    """A hint at the cause."""
    names = [
        f"{type(mine).__name__}.{name}"
        for mine, theirs in pairs
        for name, value in _plain(mine).items()
        if _plain(theirs).get(name) != value
    ]
    return f", as do {', '.join(names[:5])}" if names else ""


def _record(env: gym.Env) -> Record:
    """Play a few seeded random steps. Step 0 is the reset."""
    actions = deepcopy(env.action_space)
    actions.seed(SEED)
    record: Record = {"endings": [None], "rewards": [None], "observations": []}
    try:
        observation = env.reset(seed=SEED)[0]
        record["observations"].append(_seen(env, observation))
        for _ in range(STEPS):
            observation, reward, *ending, _ = env.step(actions.sample())
            record["observations"].append(_seen(env, observation))
            record["rewards"].append(repr(float(reward)))
            record["endings"].append([*map(bool, ending)])
            if any(ending):
                break
    except Exception as error:
        record["endings"].append(type(error))
    return record


def _seen(env: gym.Env, observation: Any) -> int:
    """Evolution changes what the objects show of a frame, so the frame counts too."""
    frames = [getattr(layer, "frame", None) for layer in evolvable(env)]
    return digest([observation, frames])


def digest(value: Any) -> int:
    """Return a hash of an observation, which holds within one process."""
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, list | tuple):
        return hash(tuple(map(digest, value)))
    array = np.asarray(value)
    return 0 if array.dtype.hasobject else hash((array.dtype.str, array.shape, array.tobytes()))
