"""An agent: an environment's recipe, its wrappers' parameters and a policy, in one small file."""

import copy
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from protoobject_policies import spaces
from protoobject_policies.errors import one_line
from protoobject_policies.files import read_archive, write_archive
from protoobject_policies.policies.base import Policy, check_params
from protoobject_policies.recipe import Part, Recipe, evolvable

SHIPPED = Path(__file__).parent / "agents"
MAX_FILE_BYTES = 256 * 2**20


def shipped_agents() -> list[str]:
    """Return the names that `Agent.load` knows."""
    return sorted(path.stem for path in SHIPPED.glob("*.npz"))


class Agent:
    """A policy together with the wrappers that it sees through.

    The agent keeps the recipe of `env`, not `env` itself. Its one parameter vector holds the
    wrappers' parameters, innermost first, then the policy's.

    Args:
        env: An environment from `gym.make`, with its wrappers on.
        policy: A policy for that environment's spaces.

    Example:
        >>> env = ProtoObjectObservation(gym.make("CarRacing-v0"))
        >>> Agent(env, AttentionPolicy(env.observation_space, env.action_space)).num_params
        1406
    """

    def __init__(self, env: gym.Env, policy: Policy) -> None:
        self.recipe = Recipe.of(env)
        _refuse_recorders(self.recipe.wrappers)
        self.policy = policy
        vectors = [wrapper.get_params() for wrapper in evolvable(env)]
        self.wrapper_params = np.concatenate([[], *vectors]).astype(np.float32)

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

    def inherit(self, other: "Agent") -> None:
        """Take over what a like agent has learned, as a warm start. See `Policy.inherit`."""
        if other.wrapper_params.size != self.wrapper_params.size:
            raise ValueError(
                f"cannot start from an agent whose wrappers have {other.wrapper_params.size} "
                f"parameters, where these have {self.wrapper_params.size}"
            )
        self.policy.inherit(other.policy)
        self.wrapper_params = other.wrapper_params.copy()

    def wrap(self, env: gym.Env) -> gym.Env:
        """Put the agent's wrappers, with their evolved parameters, around a bare environment."""
        return self.tune(self.recipe.wrap(env))

    def make_env(self, **options: Any) -> gym.Env:
        """Make the agent's own environment, wrapped. The options go to `gym.make`."""
        env = self.recipe.on(None, options).make()
        if env.action_space != self.policy.action_space:
            env.close()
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

    def on(self, env_id: str | None = None, **options: Any) -> Self:
        """Return a copy of the agent for another environment id, or with other options."""
        agent = copy.deepcopy(self)
        agent.recipe = self.recipe.on(env_id, options)
        return agent

    def reset(self) -> None:
        """Forget the previous episode."""
        self.policy.reset()

    def act(self, observation: Any) -> Any:
        """Return the action for an observation of the wrapped environment."""
        return self.policy.act(observation)

    def describe(self) -> dict[str, Any]:
        """Return everything about the agent but its parameters, as a saved file holds it."""
        return {
            "env": self.recipe.id,
            "env_options": self.recipe.options,
            "wrappers": [wrapper.describe() for wrapper in self.recipe.wrappers],
            "policy": Part(type(self.policy), self.policy.options).describe(),
            "observation_space": spaces.describe(self.policy.observation_space),
            "action_space": spaces.describe(self.policy.action_space),
            "wrapper_params": self.wrapper_params.size,
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the agent as one .npz file, atomically."""
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        write_archive(Path(path), self.describe(), {"params": self.get_params()})

    @classmethod
    def load(cls, name_or_path: str | os.PathLike[str]) -> Self:
        """Load a shipped agent by name, a saved file, or the best agent of a run's directory.

        Nothing in the file is run or imported. An agent that is built from your own classes loads
        once you have imported them.
        """
        path = _locate(name_or_path)
        config, arrays = read_archive(path, "an agent", MAX_FILE_BYTES)
        agent = cls.__new__(cls)
        try:
            wrappers = tuple(Part.find(**part, base=gym.Wrapper) for part in config["wrappers"])
            _refuse_recorders(wrappers)
            agent.recipe = Recipe(str(config["env"]), dict(config["env_options"]), wrappers)
            policy = Part.find(**config["policy"], base=Policy)
            both = (spaces.build(config[key]) for key in ("observation_space", "action_space"))
            agent.policy = policy.cls(*both, **policy.options)
            agent.wrapper_params = arrays["params"][: config["wrapper_params"]]
            agent.set_params(arrays["params"])
        except KeyError as error:
            raise ValueError(f"{path} is not an agent: it has no {error}") from error
        except (ValueError, TypeError, AttributeError, IndexError, AssertionError) as error:
            raise ValueError(f"cannot load {path}: {one_line(error)}") from error
        return agent

    def for_workers(self) -> Self:
        """Return a copy that can make its environment in a process that never registered it."""
        agent = copy.deepcopy(self)
        agent.recipe = replace(self.recipe, spec=self.recipe.registration())
        return agent


def _locate(name_or_path: str | os.PathLike[str]) -> Path:
    if isinstance(name_or_path, str) and name_or_path in shipped_agents():
        return SHIPPED / f"{name_or_path}.npz"
    path = Path(name_or_path).expanduser()
    path = path / "agent.npz" if path.is_dir() else path
    if not path.is_file():
        raise FileNotFoundError(
            f"there is no file {path}; the shipped agents are {', '.join(shipped_agents())}"
        )
    return path


def _refuse_recorders(wrappers: tuple[Part, ...]) -> None:
    """A file must not get to choose where videos are written."""
    if any(issubclass(wrapper.cls, gym.wrappers.RecordVideo) for wrapper in wrappers):
        raise ValueError("RecordVideo writes files, so it cannot be one of an agent's wrappers")
