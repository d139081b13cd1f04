"""How to build an environment and its wrappers again: in a worker, or from a saved agent."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from gym_protoobjects.extras import require
from gym_protoobjects.wrappers.pixels import wrapper_chain
from protoobject_policies.errors import suggest
from protoobject_policies.options import check_option_names

# Where a wrapper or policy that is given by its bare name is looked for.
_HOMES = ("gym_protoobjects", "protoobject_policies", "gymnasium.wrappers")
# Well-known packages whose import registers environment ids.
_REGISTRARS = ("ale_py", "minigrid", "vizdoom.gymnasium_wrapper")
_EXTRAS = {"ALE/": ("ale_py", "atari"), "Vizdoom": ("vizdoom", "doom")}


def _imported(module: str) -> Any:
    """Return a module that a saved agent names. Importing it would let the file run code."""
    if module in _HOMES or module in _REGISTRARS:
        return importlib.import_module(module)
    if module not in sys.modules:
        raise ValueError(
            f"this agent needs the module {module!r}, and loading an agent never imports one; "
            f"if you trust it, import it first (on the command line: --import {module})"
        )
    return sys.modules[module]


@dataclass(frozen=True)
class Part:
    """A wrapper or policy class, and the options to build it with."""

    cls: Any
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def find(cls, name: str, options: Mapping[str, Any], base: type) -> Self:
        """Look up a subclass of `base` by its bare name, or as `module:Class` without importing."""
        module, _, attribute = name.rpartition(":")
        homes = [_imported(home) for home in ([module] if module else _HOMES)]
        found = next((getattr(home, attribute) for home in homes if hasattr(home, attribute)), None)
        if not (inspect.isclass(found) and issubclass(found, base)):
            hint = suggest(attribute, [known for home in homes for known in dir(home)])
            raise ValueError(f"there is no {base.__name__.lower()} called {name!r}{hint}")
        check_option_names(found, options)
        return cls(found, dict(options))

    def describe(self) -> dict[str, Any]:
        """Return the name and options that `find` takes. Public names outlive a module's move."""
        name = self.cls.__name__
        public = any(getattr(_imported(home), name, None) is self.cls for home in _HOMES)
        return {
            "name": name if public else f"{self.cls.__module__}:{name}",
            "options": self.options,
        }


def evolvable(env: gym.Env) -> list[Any]:
    """Return the wrappers of `env` that have parameters, innermost first."""
    return [layer for layer in wrapper_chain(env) if hasattr(layer, "set_params")][::-1]


@dataclass(frozen=True)
class Recipe:
    """An environment id with its options, and the wrappers that go around it.

    Attributes:
        id: As for `gym.make`, `module:Id` included; that module must be imported already.
        options: Keyword arguments for `gym.make`.
        wrappers: Innermost first.
        spec: What the id is registered as, where known. It lets a worker make an environment that
            was registered only in a script or notebook. It is never saved.
    """

    id: str
    options: dict[str, Any] = field(default_factory=dict)
    wrappers: tuple[Part, ...] = ()
    spec: EnvSpec | None = None

    @classmethod
    def of(cls, env: gym.Env) -> Self:
        """Read the recipe off an environment that came from `gym.make`."""
        if env.spec is None or env.spec.id not in gym.registry:
            raise ValueError(
                f"{env} cannot be built again in a worker: register it and use gym.make"
            )
        registered = gym.registry[env.spec.id]
        options = {
            key: value
            for key, value in env.spec.kwargs.items()
            if repr(value) != repr(registered.kwargs.get(key, ...))
        }
        if options.get("render_mode") == "human":
            del options["render_mode"]
        if env.spec.max_episode_steps != registered.max_episode_steps:
            options["max_episode_steps"] = env.spec.max_episode_steps or -1

        # gym.make marks where it took over; wrappers under that mark come with the id itself.
        marks = [
            layer for layer in wrapper_chain(env) if isinstance(layer, gym.wrappers.OrderEnforcing)
        ]
        built_in = len((marks[-1].spec or registered if marks else registered).additional_wrappers)
        classes = {type(layer).__name__: type(layer) for layer in wrapper_chain(env)}
        wrappers = []
        for wrapper in env.spec.additional_wrappers[built_in:]:
            wrapper_class = classes[wrapper.name]
            if wrapper.kwargs is None and len(inspect.signature(wrapper_class).parameters) > 1:
                raise ValueError(
                    f"{wrapper.name} cannot be built again in a worker: "
                    "it must record its arguments with gymnasium.utils.RecordConstructorArgs"
                )
            kwargs = dict(wrapper.kwargs or {})
            if hasattr(wrapper_class, "set_params"):
                kwargs.pop("params", None)  # They live in the agent's one vector.
            wrappers.append(Part(wrapper_class, kwargs))
        return cls(env.spec.id, options, tuple(wrappers), registered)

    def on(self, env_id: str | None, options: Mapping[str, Any] | None = None) -> Self:
        """Return the same wrappers around another id, or around this one with more options."""
        if env_id is None:
            return replace(self, options={**self.options, **(options or {})})
        if ":" in env_id:  # The caller typed it, so it may be imported.
            importlib.import_module(env_id.partition(":")[0])
        same = env_id.rpartition(":")[2] == self.id.rpartition(":")[2]
        kept = self.options if same else {}
        return replace(self, id=env_id, options={**kept, **(options or {})}, spec=None)

    def registration(self) -> EnvSpec:
        """Return what the id is registered as."""
        if self.spec is not None:
            return self.spec
        module, _, env_id = self.id.rpartition(":")
        if module:
            _imported(module)
        for prefix, (package, extra) in _EXTRAS.items():
            if env_id.startswith(prefix):
                require(package, extra)
        for registrar in _REGISTRARS:
            if env_id not in gym.registry and importlib.util.find_spec(registrar.split(".")[0]):
                importlib.import_module(registrar)
        return gym.spec(env_id)

    def time_limit(self) -> int | None:
        """Return the most steps that `gym.make` allows an episode."""
        limit = self.options.get("max_episode_steps") or self.registration().max_episode_steps
        return None if limit == -1 else limit

    def wrap(self, env: gym.Env) -> gym.Env:
        """Put the wrappers around `env`."""
        for wrapper in self.wrappers:
            env = wrapper.cls(env, **wrapper.options)
        return env

    def make(self) -> gym.Env:
        """Build the wrapped environment."""
        try:
            env = gym.make(self.registration(), **self.options)
        except TypeError as error:
            raise ValueError(f"cannot make {self.id}: {error}") from error
        try:
            return self.wrap(env)
        except BaseException:
            env.close()
            raise
