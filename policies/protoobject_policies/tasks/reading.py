"""Reading the recipe off a live environment."""

import inspect
from contextlib import closing, suppress
from dataclasses import replace
from itertools import takewhile
from typing import Any

import gymnasium as gym
from gymnasium import wrappers

from gym_protoobjects.wrappers.pixels import wrapper_chain
from protoobject_policies.options import parameters_of
from protoobject_policies.tasks.recipe import Part, Recipe
from protoobject_policies.values import alike

# These check or show, and change nothing that an agent meets.
_IDLE = (
    wrappers.PassiveEnvChecker,
    wrappers.OrderEnforcing,
    wrappers.HumanRendering,
    wrappers.RenderCollection,
)
_BEHAVIOUR = ("step", "reset", "render")


def layers_of(env: gym.Env) -> list[Any]:
    """Return the wrappers that do something, innermost first."""
    return [layer for layer in wrapper_chain(env) if not _is_idle(layer)][::-1]


def read_game(env: gym.Env) -> Recipe:
    """Return the id and options that `env` was made with."""
    made = env.unwrapped.spec
    if made is None or made.id not in gym.registry:
        raise ValueError(f"{env} cannot be built again in a worker: register it and use gym.make")
    spec = gym.registry[made.id]
    options = {
        name: value
        for name, value in made.kwargs.items()
        if name not in spec.kwargs or not alike(value, spec.kwargs[name])
    }
    if options.get("render_mode") == "human":
        del options["render_mode"]
    return Recipe(made.id, options, spec=spec)


def read_recipe(env: gym.Env) -> Recipe:
    """Return the recipe of an environment from `gym.make`."""
    recipe, layers = read_game(env), layers_of(env)
    spec = recipe.registration()
    # With no limit and no wrappers of the id's, what remains is what its entry point puts on.
    core = replace(recipe, spec=replace(spec, max_episode_steps=None, additional_wrappers=()))
    built_in = 0
    if not inspect.isclass(creator := recipe.creator()) or issubclass(creator, gym.Wrapper):
        with closing(core.make_game()) as game:
            built_in = len(layers_of(game))
    del layers[:built_in]
    names = [wrapper.name for wrapper in spec.additional_wrappers[built_in:]]
    # The limit of gym.make lies under the id's own wrappers, which may begin with another.
    timers = len([*takewhile(lambda layer: type(layer) is wrappers.TimeLimit, layers)])
    limit = layers.pop(0)._max_episode_steps if timers > (names[:1] == ["TimeLimit"]) else None
    if limit != spec.max_episode_steps:
        recipe = recipe.on(None, {"max_episode_steps": limit or -1})
    if [type(layer).__name__ for layer in layers[: len(names)]] != names:
        raise ValueError(
            f"{env} lacks the wrappers that come with {spec.id}, {', '.join(names)}; "
            "wrap what gym.make returns, and not its `unwrapped`"
        )
    return replace(recipe, wrappers=_read_wrappers(layers[len(names) :], recipe))


def _read_wrappers(layers: list[Any], recipe: Recipe) -> tuple[Part, ...]:
    """A wrapper's constructor may itself have put on the layers under it, which count only once."""
    if not layers:
        return ()
    layer = layers[-1]
    part = Part(type(layer), _options(layer)).untuned()
    replace(recipe, wrappers=(part,)).refuse_writers()
    return (*_read_wrappers(layers[: -_depth(part, layers)], recipe), part)


def _is_idle(layer: Any) -> bool:
    """Whether a wrapper only checks, shows, or holds others as SB3's AtariWrapper does."""
    if type(layer) in _IDLE:
        return True
    own = (getattr(type(layer), x) is not getattr(gym.Wrapper, x) for x in _BEHAVIOUR)
    return not any(own) and layer._observation_space is None and layer._action_space is None


def _depth(part: Part, layers: list[Any]) -> int:
    """How many of the outermost layers this part's constructor puts on."""
    if part.cls.__module__.startswith(("gymnasium.", "gym_protoobjects.")):
        return 1
    for depth in range(1, len(layers) + 1):
        under = layers[-depth].env
        with suppress(Exception):  # It need not fit around its own inner layers.
            again = layers_of(part.cls(under, **part.options))[len(layers_of(under)) :]
            if [*map(type, again)] == [*map(type, layers[-depth:])]:
                return depth
    return 1


def _options(layer: Any) -> dict[str, Any]:
    """What a wrapper recorded of its arguments, or else its attributes of the same names."""
    _, *parameters = parameters_of(type(layer)).values()  # The first is the environment.
    recorded = getattr(layer, "_saved_kwargs", {})
    takes_any = inspect.getfullargspec(type(layer).__init__).varkw is not None
    options = dict(recorded) if takes_any else {}
    for parameter in parameters:
        name = parameter.name
        attributes = [key for key in (name, f"_{name}") if key in vars(layer)]
        if name in recorded:
            options[name] = recorded[name]
        elif attributes:
            options[name] = getattr(layer, attributes[0])
        elif parameter.default is parameter.empty:
            raise ValueError(
                f"{type(layer).__name__} cannot be built again, for its {name} is unknown; keep "
                f"it as self.{name}, or record it with gymnasium.utils.RecordConstructorArgs"
            )
    return options
