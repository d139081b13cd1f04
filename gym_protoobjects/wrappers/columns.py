"""What the wrappers that append columns share: both forms, and vector environments."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from gym_protoobjects.vision import FEATURES
from gym_protoobjects.wrappers.object_form import ObjectForm


class ColumnsWrapper(gym.ObservationWrapper, ABC):
    """Appends `COLUMNS` to each object. Given a vector environment, it wraps that as a whole."""

    COLUMNS: ClassVar[tuple[str, ...]]

    def __new__(cls, env: Any = None, *arguments: Any, **options: Any) -> Any:
        if isinstance(env, VectorEnv):
            return VectorColumns(env, lambda member: cls(member, *arguments, **options))
        return super().__new__(cls)

    def __init__(self, env: gym.Env) -> None:
        gym.ObservationWrapper.__init__(self, env)
        self._form = form = objects_form(env.observation_space)
        if twice := set(form.columns) & set(self.COLUMNS):
            raise ValueError(f"the objects have the columns {', '.join(sorted(twice))} already")
        self.observation_space = replace(form, columns=form.columns + self.COLUMNS).space()
        self.forget()

    @abstractmethod
    def forget(self) -> None:
        """Begin a new episode."""

    @abstractmethod
    def append(self, objects: np.ndarray) -> np.ndarray:
        """Return the objects with the new columns, and remember them for the next call."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the environment, and forget the last episode's objects."""
        self.forget()
        return super().reset(seed=seed, options=options)

    def observation(self, observation: Any) -> Any:
        """Append the columns, in the form that the observation has."""
        return self._form.holding(observation, self.append(self._form.rows(observation)))


def objects_form(space: gym.Space) -> ObjectForm:
    """Return the form of a space whose rows begin with `FEATURES`, or raise ValueError."""
    form = ObjectForm.of(space)
    if form.columns[: len(FEATURES)] != FEATURES:
        raise ValueError(f"expected the observations of a ProtoObjectObservation, got {space}")
    return form


class FirstMember(gym.Env):
    """A vector environment as a single one: all members take the action, and the first is seen."""

    def __init__(self, envs: VectorEnv) -> None:
        self._envs = envs
        self.observation_space = envs.single_observation_space
        self.action_space = envs.single_action_space

    def _first(self, observations: Any) -> Any:
        return next(iterate(self._envs.observation_space, observations))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._first(self._envs.reset(seed=seed)[0]), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        space, count = self.action_space, self._envs.num_envs
        empty: Any = create_empty_array(space, count)
        actions = concatenate(space, [action] * count, empty)
        observations, rewards, terminations, truncations, _ = self._envs.step(actions)
        return self._first(observations), rewards[0], terminations[0], truncations[0], {}


class VectorColumns(VectorWrapper):
    """A `ColumnsWrapper` for each member of a vector environment, under any mode of autoreset.

    Attributes:
        members: Those wrappers, which hold the options.
    """

    def __init__(self, env: VectorEnv, wrap: Callable[[gym.Env], ColumnsWrapper]) -> None:
        super().__init__(env)
        self.members = [wrap(FirstMember(env)) for _ in range(env.num_envs)]
        self.single_observation_space = self.members[0].observation_space
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)
        self._mode = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._ended = np.zeros(env.num_envs, bool)
        self._latest: list[Any] = [None] * env.num_envs

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the members, or those that `options["reset_mask"]` marks."""
        chosen = np.array((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        observations, infos = self.env.reset(seed=seed, options=options)
        self._ended &= ~chosen
        return self._observe(observations, chosen, chosen), infos

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Step the members. One that begins a new episode forgets the old one."""
        observations, rewards, terminations, truncations, infos = self.env.step(actions)
        fresh, self._ended = self._ended, terminations | truncations
        if self._mode == AutoresetMode.SAME_STEP:
            fresh = self._ended
            for i in np.flatnonzero(fresh) if "final_obs" in infos else ():
                infos["final_obs"][i] = self.members[i].observation(infos["final_obs"][i])
        observations = self._observe(observations, fresh, np.ones(self.num_envs, bool))
        return observations, rewards, terminations, truncations, infos

    def _observe(self, observations: Any, fresh: np.ndarray, changed: np.ndarray) -> Any:
        for i, observation in enumerate(iterate(self.env.observation_space, observations)):
            if fresh[i]:
                self.members[i].forget()
            if changed[i]:
                self._latest[i] = self.members[i].observation(observation)
        if not isinstance(self.single_observation_space, spaces.Dict):
            return tuple(self._latest)
        sets = [each["objects"] for each in self._latest]
        return {**observations, "objects": np.stack(sets) if "mask" in observations else (*sets,)}
