"""An agent: an environment's recipe, its wrappers' parameters and a policy, in one small file."""

import warnings
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from protoobject_policies import spaces
from protoobject_policies.errors import one_line
from protoobject_policies.files import AnyPath, output_path, read_archive, user_path, write_archive
from protoobject_policies.migrations import upgrade_agent
from protoobject_policies.policies.base import Policy, check_params
from protoobject_policies.policies.chance import RandomPolicy
from protoobject_policies.tasks.proof import prove
from protoobject_policies.tasks.reading import read_recipe
from protoobject_policies.tasks.recipe import Part, Recipe, evolvable
from protoobject_policies.values import alike

SHIPPED = Path(__file__).parent / "agents"
MAX_FILE_BYTES = 256 * 2**20
# The options of a wrapper that its parameters, and the colours that a policy knows, depend on.
_BINDING_OPTIONS = ("bits", "kernel_size", "layers")


def shipped_agents() -> list[str]:
    """Return the names that `Agent.load` knows."""
    return sorted(path.stem for path in SHIPPED.glob("*.npz"))


class Agent:
    """A policy together with the wrappers that it sees through.

    The agent keeps the recipe of `env`, not `env` itself. To prove the recipe it plays both for a
    few steps, which leaves `env` reset. Its one parameter vector holds the wrappers' parameters,
    innermost first, then the policy's.

    Args:
        env: An environment from `gym.make`, with its wrappers on.
        policy: A policy for that environment's spaces.

    Example:
        >>> env = ProtoObjectObservation(gym.make("CarRacing-v0"))
        >>> Agent(env, AttentionPolicy(env.observation_space, env.action_space)).num_params
        1406
    """

    def __init__(self, env: gym.Env, policy: Policy) -> None:
        self.recipe, self.policy = read_recipe(env), policy
        self.wrapper_params = _wrapper_params(env)
        prove(env, self.recipe)

    @classmethod
    def build(cls, recipe: Recipe, policy: Part) -> Self:
        """Return an untrained agent for a recipe, whose wrappers may have starting `params`."""
        recipe.refuse_writers()
        agent = cls.__new__(cls)
        with recipe.make() as env:
            agent.policy = policy.cls(env.observation_space, env.action_space, **policy.options)
            agent.wrapper_params = _wrapper_params(env)
        agent.recipe = replace(recipe, wrappers=tuple(map(Part.untuned, recipe.wrappers)))
        return agent

    @property
    def num_params(self) -> int:
        """The length of the parameter vector."""
        return self.wrapper_params.size + self.policy.num_params

    def get_params(self) -> NDArray[np.float32]:
        """Return a copy of all the parameters."""
        return np.concatenate([self.wrapper_params, self.policy.get_params()])

    def set_params(self, vector: ArrayLike) -> None:
        """Replace all the parameters. For an environment that is wrapped already, see `tune`."""
        params = check_params(vector, self.num_params)
        self.policy.set_params(params[self.wrapper_params.size :])
        self.wrapper_params = params[: self.wrapper_params.size].copy()

    def inherit(self, other: Agent) -> None:
        """Take over what a like agent has learned, as a warm start. See `Policy.inherit`."""
        mine, theirs = ([w for w in x.recipe.wrappers if w.is_evolvable] for x in (self, other))
        for wrapper, source in zip(mine, theirs, strict=False):
            for name in _BINDING_OPTIONS:
                here, there = wrapper.settings().get(name), source.settings().get(name)
                if not alike(here, there):
                    raise ValueError(f"its {source.cls.__name__} has {name} {there}, not {here}")
        if other.wrapper_params.size != self.wrapper_params.size:
            raise ValueError(
                f"its wrappers have {other.wrapper_params.size} parameters, "
                f"where these have {self.wrapper_params.size}"
            )
        self.policy.inherit(other.policy)
        self.wrapper_params = other.wrapper_params.copy()

    def wrap(self, env: gym.Env) -> gym.Env:
        """Put the agent's wrappers, with their evolved parameters, around a bare environment.

        It warns if that is not the game that the agent was trained on.
        """
        if differences := self._differences(env):
            warnings.warn(
                f"this agent was trained on another game, and may score less: "
                f"{'; '.join(differences)}. agent.make_env() makes its own",
                stacklevel=2,
            )
        return self.tune(self.recipe.wrap(env))

    def _differences(self, env: gym.Env) -> list[str]:
        try:
            given = read_recipe(env)
        except ValueError:
            return [f"{env} is not as gym.make gives {self.recipe.id}"]
        if not self.recipe.is_on(given.id):
            return [f"the id is {given.id}, not {self.recipe.id}"]
        extra = [f"it has {wrapper.cls.__name__} on already" for wrapper in given.wrappers]
        return replace(self.recipe, spec=given.spec).differences(given.options) + extra

    def make_env(self, **options: Any) -> gym.Env:
        """Make the agent's own environment, wrapped. The options go to `gym.make`."""
        env = self.recipe.on(None, options).make()
        try:
            return self.fit(env)
        except ValueError:
            env.close()
            raise

    def fit(self, env: gym.Env) -> gym.Env:
        """As `tune`, having made sure that the agent can act in `env`."""
        if env.action_space != self.policy.action_space:
            raise ValueError(
                f"the agent acts in {self.policy.action_space}, "
                f"but {self.recipe.id} takes {env.action_space}"
            )
        return self.tune(env)

    def tune(self, env: gym.Env) -> gym.Env:
        """Give the agent's present parameters to the wrappers of `env`, and return it."""
        wrappers = evolvable(env)
        sizes = [wrapper.num_params for wrapper in wrappers]
        if sum(sizes) != self.wrapper_params.size:
            raise ValueError(
                f"the wrappers take {sum(sizes)} parameters, "
                f"but the agent has {self.wrapper_params.size} for them"
            )
        start = 0
        for wrapper, size in zip(wrappers, sizes, strict=True):
            wrapper.set_params(self.wrapper_params[start : start + size])
            start += size
        return env

    def copy(self) -> Self:
        """Return an agent that shares nothing with this one."""
        return deepcopy(self)

    def on(self, env_id: str | None = None, **options: Any) -> Self:
        """Return a copy of the agent for another environment id, or with other options."""
        agent = self.copy()
        agent.recipe = self.recipe.on(env_id, options)
        if lost := sorted(self.recipe.options.keys() - agent.recipe.options.keys()):
            warnings.warn(
                f"this agent was trained with {', '.join(lost)} set, which {env_id} is not given",
                stacklevel=2,
            )
        return agent

    def reset(self, seed: int | None = None) -> None:
        """Forget the previous episode. For an agent that draws its actions, `seed` fixes them."""
        if seed is not None:
            self.policy.seed(seed)
        self.policy.reset()

    def act(self, observation: Any) -> Any:
        """Return the action for an observation of the wrapped environment."""
        return self.policy.act(observation)

    def weigh(self, observation: Any) -> NDArray:
        """Return each object's share in the next decision. See `Policy.weigh`."""
        return self.policy.weigh(observation)

    def describe(self) -> dict[str, Any]:
        """Return everything about the agent but its parameters, as a saved file holds it."""
        return {
            **self.recipe.describe(),
            "policy": Part(type(self.policy), self.policy.options).describe(),
            "observation_space": spaces.describe(self.policy.observation_space),
            "action_space": spaces.describe(self.policy.action_space),
            "wrapper_params": self.wrapper_params.size,
        }

    def save(self, path: AnyPath) -> None:
        """Write the agent as one .npz file, atomically."""
        config = {**self.describe(), "temperature": self.policy.temperature}
        write_archive(output_path(path), config, {"params": self.get_params()}, compress=True)

    @classmethod
    def load(cls, name_or_path: AnyPath) -> Self:
        """Load a shipped agent by name, a saved file, or the best agent of a run's directory.

        Nothing in the file is run or imported. An agent that is built from your own classes loads
        once you have imported them.
        """
        path = _locate(name_or_path)
        version, config, arrays = read_archive(path, "an agent", MAX_FILE_BYTES)
        agent = cls.__new__(cls)
        try:
            config = upgrade_agent(config, version)
            agent.recipe = Recipe.read(config)
            agent.recipe.refuse_writers()
            policy = Part.find(**config["policy"], base=Policy)
            both = (spaces.build(config[key]) for key in ("observation_space", "action_space"))
            agent.policy = policy.cls(*both, **policy.options)
            agent.policy.temperature = float(config.get("temperature", 0))
            agent.wrapper_params = arrays["params"][: config["wrapper_params"]]
            agent.set_params(arrays["params"])
        except KeyError as error:
            raise ValueError(f"{path} is not an agent: it has no {error}") from error
        except (ValueError, TypeError, AttributeError, IndexError, AssertionError) as error:
            raise ValueError(f"cannot load {path}: {one_line(error)}") from error
        return agent

    def for_workers(self) -> Self:
        """Return a copy that can make its environment in a process that never registered it."""
        agent = self.copy()
        agent.recipe = replace(self.recipe, spec=self.recipe.registration())
        return agent


def random_agent(recipe: Recipe) -> Agent:
    """Return the agent that plays a task at random."""
    return Agent.build(recipe, Part(RandomPolicy))


def _wrapper_params(env: gym.Env) -> NDArray[np.float32]:
    vectors = [wrapper.get_params() for wrapper in evolvable(env)]
    return np.concatenate([[], *vectors]).astype(np.float32)


def _locate(name_or_path: AnyPath) -> Path:
    """The user's own file or run comes before a shipped agent of the same name."""
    path = user_path(name_or_path)
    path = path / "agent.npz" if path.is_dir() else path
    if isinstance(name_or_path, str) and name_or_path in shipped_agents():
        if not path.is_file():
            return SHIPPED / f"{name_or_path}.npz"
        warnings.warn(f"using your {path}, not the shipped agent {name_or_path}", stacklevel=3)
    if not path.is_file():
        raise FileNotFoundError(
            f"there is no file {path}; the shipped agents are {', '.join(shipped_agents())}"
        )
    return path
