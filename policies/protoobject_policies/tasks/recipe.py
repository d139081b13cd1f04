"""How to build an environment and its wrappers again: in a worker, or from a saved agent."""

import importlib
import importlib.util
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import gymnasium as gym
from gymnasium.envs import registration
from gymnasium.envs.registration import EnvSpec

from gym_protoobjects import ProtoObjectObservation
from gym_protoobjects.extras import require
from gym_protoobjects.wrappers.pixels import wrapper_chain
from protoobject_policies.names import REGISTRARS, find_class, imported, name_of
from protoobject_policies.options import as_declared, check_option_names, defaults_of
from protoobject_policies.values import alike, decode, encode

_EXTRAS = {"ALE/": ("ale_py", "atari"), "Vizdoom": ("vizdoom", "doom")}
# Options of `gym.make` that leave the task as it is.
_INCIDENTAL = {"render_mode", "disable_env_checker"}


@dataclass(frozen=True)
class Part:
    """A wrapper or policy class, and the options to build it with."""

    cls: Any
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def find(cls, name: str, options: Mapping[str, Any], base: type) -> Self:
        """Look up a subclass of `base`, with options that are typed in or come from `describe`."""
        found = find_class(name, base)
        check_option_names(found, options)
        return cls(found, as_declared(found, decode(dict(options))))

    def describe(self) -> dict[str, Any]:
        """Return the name and options that `find` takes."""
        return {"name": name_of(self.cls), "options": _written(self.cls.__name__, self.options)}

    @property
    def is_evolvable(self) -> bool:
        """Whether this is a wrapper with parameters."""
        return hasattr(self.cls, "set_params")

    def untuned(self) -> Part:
        """Return the wrapper without its parameters, which live in an agent's one vector."""
        kept = {k: v for k, v in self.options.items() if k != "params" or not self.is_evolvable}
        return Part(self.cls, kept)

    def settings(self) -> dict[str, Any]:
        """Return the options, and the default of each that is not among them."""
        return defaults_of(self.cls) | self.options


def _written(owner: str, options: Mapping[str, Any]) -> dict[str, Any]:
    written = {}
    for name, value in options.items():
        try:
            written[name] = encode(value)
        except ValueError as error:
            raise ValueError(
                f"the option {name} of {owner} cannot be saved: {error}. Move it into a wrapper "
                "or environment class of your own, whose options are plain data"
            ) from error
    return written


def evolvable(env: gym.Env) -> list[Any]:
    """Return the wrappers of `env` that have parameters, innermost first."""
    return [layer for layer in wrapper_chain(env) if hasattr(layer, "set_params")][::-1]


@dataclass(frozen=True)
class Recipe:
    """A game, which is what `gym.make` gives for an id and options, and the wrappers around it.

    Attributes:
        id: As for `gym.make`, `module:Id` included; that module must be imported already.
        options: Keyword arguments for `gym.make`.
        wrappers: Innermost first. Their parameters are not here, but in the agent's vector.
        spec: What the id is registered as, where known. It lets a worker make an environment that
            was registered only in a script or notebook. It is never saved.
    """

    id: str
    options: dict[str, Any] = field(default_factory=dict)
    wrappers: tuple[Part, ...] = ()
    spec: EnvSpec | None = None

    @classmethod
    def read(cls, description: Mapping[str, Any]) -> Self:
        """Return the recipe that `describe` described."""
        wrappers = tuple(Part.find(**part, base=gym.Wrapper) for part in description["wrappers"])
        return cls(str(description["env"]), decode(dict(description["env_options"])), wrappers)

    def describe(self) -> dict[str, Any]:
        """Return the recipe in JSON's types."""
        return {
            "env": self.id,
            "env_options": _written(self.id, self.options),
            "wrappers": [wrapper.describe() for wrapper in self.wrappers],
        }

    def on(self, env_id: str | None, options: Mapping[str, Any] | None = None) -> Self:
        """Return the same wrappers with more options, or around another id with just these."""
        options = dict(options or {})
        if env_id is not None:
            other = replace(self, id=env_id, options=options, spec=None)
            if not self.is_on(other.registration().id):
                return other
        return replace(self, id=env_id or self.id, options=self.options | options)

    def tuned_as(self, env: gym.Env) -> Self:
        """Return the recipe with the parameters of this environment's wrappers as their options."""
        vectors = (wrapper.get_params() for wrapper in evolvable(env))
        wrappers = tuple(
            Part(x.cls, {**x.options, "params": next(vectors)}) if x.is_evolvable else x
            for x in self.wrappers
        )
        return replace(self, wrappers=wrappers)

    def seeing(self, **options: Any) -> Self:
        """Return the recipe with these options given to its `ProtoObjectObservation`."""
        wrappers = tuple(
            Part(x.cls, x.options | options) if issubclass(x.cls, ProtoObjectObservation) else x
            for x in self.wrappers
        )
        return replace(self, wrappers=wrappers)

    def bare(self) -> Self:
        """Return the game with only those wrappers that it needs in order to end where it did."""
        timers = (i for i, x in enumerate(self.wrappers, 1) if x.cls is gym.wrappers.TimeLimit)
        return replace(self, wrappers=self.wrappers[: max(timers, default=0)])

    def is_on(self, env_id: str) -> bool:
        """Whether the recipe's id is this one, which has its version and no module."""
        name = self.id.rpartition(":")[2]
        return env_id in (name, f"{name}-v{registration.parse_env_id(env_id)[2]}")

    def registration(self) -> EnvSpec:
        """Return what the id is registered as."""
        if self.spec is not None:
            return self.spec
        module, _, env_id = self.id.rpartition(":")
        if module:
            imported(module)
        for prefix, (package, extra) in _EXTRAS.items():
            if env_id.startswith(prefix):
                require(package, extra)
        for registrar in REGISTRARS:
            if env_id not in gym.registry and importlib.util.find_spec(registrar.split(".")[0]):
                importlib.import_module(registrar)
        namespace, name, version = registration.parse_env_id(env_id)
        if version is None and env_id not in gym.registry:
            latest = registration.find_highest_version(namespace, name)
            env_id = registration.get_env_id(namespace, name, latest)
        return gym.spec(env_id)

    def creator(self) -> Any:
        """Return the class or function behind the id."""
        entry = self.registration().entry_point
        return registration.load_env_creator(entry) if isinstance(entry, str) else entry

    def differences(self, options: Mapping[str, Any]) -> list[str]:
        """Say, for each option, where a game that was made with `options` is not this one."""
        spec = self.registration()
        usual = defaults_of(self.creator()) | spec.kwargs
        usual["max_episode_steps"] = spec.max_episode_steps or -1
        mine, theirs = usual | self.options, usual | dict(options)
        return [
            f"{name} is {theirs.get(name)!r:.40}, not {mine.get(name)!r:.40}"
            for name in {**mine, **theirs}
            if name not in _INCIDENTAL and not alike(mine.get(name), theirs.get(name))
        ]

    def make_game(self) -> gym.Env:
        """Build the environment without the wrappers."""
        try:
            return gym.make(self.registration(), **as_declared(self.creator(), self.options))
        except TypeError as error:
            raise ValueError(f"cannot make {self.id}: {error}") from error

    def wrap(self, env: gym.Env) -> gym.Env:
        """Put the wrappers around `env`."""
        for wrapper in self.wrappers:
            try:
                env = wrapper.cls(env, **wrapper.options)
            except (TypeError, AssertionError) as error:
                cause = str(error) or "it does not fit this environment or these options"
                raise ValueError(f"cannot build {wrapper.cls.__name__}: {cause}") from error
        return env

    def make(self) -> gym.Env:
        """Build the wrapped environment."""
        game = self.make_game()
        try:
            return self.wrap(game)
        except BaseException:
            game.close()
            raise

    def refuse_writers(self) -> None:
        """Raise ValueError for a wrapper that writes files, whose place a file must not choose."""
        for wrapper in self.wrappers:
            if issubclass(wrapper.cls, gym.wrappers.RecordVideo) or (
                wrapper.cls.__name__ == "Monitor" and wrapper.options.get("filename")
            ):
                raise ValueError(
                    f"{wrapper.cls.__name__} writes files, so it cannot be one of an agent's "
                    "wrappers; put it around agent.make_env() instead"
                )
