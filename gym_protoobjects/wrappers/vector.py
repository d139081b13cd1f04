"""The twin of `ProtoObjectObservation` for vector environments."""

from contextlib import closing
from itertools import pairwise
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.vector import (
    AsyncVectorEnv,
    SyncVectorEnv,
    VectorEnv,
    VectorObservationWrapper,
    VectorWrapper,
)
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from gym_protoobjects.vision.batch import BatchExtractor
from gym_protoobjects.vision.kernels import FEATURES, NUM_FEATURES
from gym_protoobjects.vision.padding import pad_batch, padded_form
from gym_protoobjects.vision.stages import Stages
from gym_protoobjects.wrappers.columns import FirstMember
from gym_protoobjects.wrappers.object_form import ObjectForm, check_max_objects, warn_of_overflow
from gym_protoobjects.wrappers.pixels import PixelSource, descends_from
from gym_protoobjects.wrappers.spell import choose_options


def _has_ale_stack(env: VectorEnv) -> bool:
    """ALE's own vector environment always gives a stack of frames, be it of one."""
    inner = env.unwrapped
    is_ale = descends_from(inner, "AtariVectorEnv")
    return is_ale and env.single_observation_space.shape == inner.single_observation_space.shape


class VectorProtoObjectObservation(VectorObservationWrapper):
    """Observe a vector environment's pixels as objects, the whole batch in one compiled call.

    Observations are those of a vector of `ProtoObjectObservation`: a tuple of (N, 11) arrays, or
    with `max_objects` a dict of stacked arrays. Of the stack of frames that ALE's own vector
    environment gives, the newest is used. Under same-step autoreset, `infos["final_obs"]` holds
    objects too.

    Args:
        env: A vector environment whose observations are images, or Dicts with one.
        max_objects: As in `ProtoObjectObservation`.
        pixels_key: Likewise.
        keep_others: Likewise.
        params: One vector for all sub-environments, or one row for each.
        **options: Those of `ProtoObjectExtractor`.

    Example:
        >>> envs = VectorProtoObjectObservation(gym.make_vec("CarRacing-v0", 4), max_objects=256)
        >>> envs.reset(seed=0)[0]["objects"].shape
        (4, 256, 11)
    """

    def __init__(
        self,
        env: VectorEnv,
        *,
        max_objects: int | None = None,
        pixels_key: str | None = None,
        keep_others: bool = False,
        params: ArrayLike | None = None,
        **options: Any,
    ) -> None:
        VectorWrapper.__init__(self, env)  # Gymnasium's own would refuse same-step autoreset.
        if getattr(env.unwrapped, "batch_size", env.num_envs) != env.num_envs:
            raise ValueError("each step must return every sub-environment: leave batch_size unset")
        self.max_objects = check_max_objects(max_objects)
        self._extractor = BatchExtractor(env.num_envs, **options)
        if params is not None:
            self.set_params(params)

        self._is_stacked = _has_ale_stack(env)
        if self._is_stacked:
            shape = env.single_observation_space.shape or ()
            self._source = PixelSource(spaces.Box(0, 255, shape[1:], np.uint8), pixels_key)
        else:
            self._source = PixelSource(env.single_observation_space, pixels_key)
            inner = env.unwrapped
            if isinstance(inner, SyncVectorEnv):
                self._source.refuse_lookalikes(inner.envs[0])
            elif isinstance(inner, AsyncVectorEnv):  # Its members are in other processes.
                with closing(inner.env_fns[0]()) as member:
                    self._source.refuse_lookalikes(member)
        self._others = self._source.others if keep_others else {}
        self.single_observation_space = ObjectForm(FEATURES, self.max_objects, self._others).space()
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)
        # Gymnasium copies each batch of frames so that it may be kept. Ours is read at once.
        self._spares_copy = isinstance(env, SyncVectorEnv | AsyncVectorEnv) and not self._others
        self._images: Any = None
        self._dropped = np.zeros(env.num_envs, np.int64)
        self._warned = False

    @classmethod
    def calibrated(cls, env: VectorEnv, seed: int = 0, **options: Any) -> Self:
        """As `ProtoObjectObservation.calibrated`, on the first sub-environment.

        It cannot reach the members' own drawing or skipped frames; for those, wrap each member.
        """
        member: gym.Env = FirstMember(env)
        if _has_ale_stack(env):
            newest = spaces.Box(0, 255, (member.observation_space.shape or ())[1:], np.uint8)
            member = gym.wrappers.TransformObservation(member, lambda stack: stack[-1], newest)
        chosen = choose_options(member, seed, {"flicker": 0, "rendered": False, **options})
        if chosen.pop("flicker") or chosen.pop("rendered"):
            raise ValueError("flicker and rendered need a ProtoObjectObservation on each member")
        return cls(env, **chosen)

    @property
    def num_params(self) -> int:
        """The number of evolvable parameters of one sub-environment."""
        return self._extractor.members[0].num_params

    def get_params(self) -> np.ndarray:
        """A copy of the convolution's parameters, (num_envs, num_params)."""
        return self._extractor.get_params()

    def set_params(self, params: ArrayLike, index: int | None = None) -> None:
        """Set a row for each sub-environment, a vector for all, or the vector of number `index`."""
        self._extractor.set_params(params, index)

    def stages(self, index: int) -> Stages:
        """Every stage of one sub-environment's latest frame."""
        if self._images is None:
            raise ResetNeeded("there is no frame yet: call reset() before stages()")
        return self._extractor.members[index].stages(self._images[index])

    def observations(self, observations: Any) -> Any:
        """Turn a batch of the wrapped environment's observations into objects."""
        self._images = self._source.images(
            observations[:, -1] if self._is_stacked else observations
        )
        objects, bounds = self._extractor(self._images)
        entries: dict[str, Any]
        if self.max_objects is None:
            sets = tuple(objects[first:end] for first, end in pairwise(bounds.tolist()))
            if not self._others:
                return sets
            entries = {"objects": sets}
        else:
            padded = np.zeros((self.num_envs, self.max_objects, NUM_FEATURES), np.float32)
            mask = np.zeros((self.num_envs, self.max_objects), np.int8)
            self._dropped = pad_batch(objects, bounds, padded, mask)
            if not self._warned and self._dropped.any():
                self._warned = True
                warn_of_overflow(self.max_objects + int(self._dropped.max()), self.max_objects)
            entries = {"objects": padded, "mask": mask}
        return entries | {key: observations[key] for key in self._others}

    def _single(self, index: int, observation: Any) -> Any:
        image = self._source.image(observation[-1] if self._is_stacked else observation)
        entries = {"objects": (objects := self._extractor.members[index](image))}
        if self.max_objects is not None:
            entries = padded_form(objects, self.max_objects)[0]
        elif not self._others:
            return objects
        return entries | {key: observation[key] for key in self._others}

    def _with_dropped(self, infos: dict[str, Any]) -> dict[str, Any]:
        if self.max_objects is None:
            return infos
        present = np.ones(self.num_envs, bool)
        return {**infos, "objects_dropped": self._dropped, "_objects_dropped": present}

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the environments and observe their objects."""
        objects, infos = super().reset(seed=seed, options=options)
        return objects, self._with_dropped(infos)

    def _step_inner(self, actions: Any) -> tuple[Any, ...]:
        inner: Any = self.env
        if not (self._spares_copy and inner.copy):
            return inner.step(actions)
        inner.copy = False
        try:
            return inner.step(actions)
        finally:
            inner.copy = True

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Step the environments and observe their objects."""
        observations, rewards, terminations, truncations, infos = self._step_inner(actions)
        objects = self.observations(observations)
        if "final_obs" in infos:
            finals = np.full(self.num_envs, None, object)
            for i in np.flatnonzero(terminations | truncations).tolist():
                finals[i] = self._single(i, infos["final_obs"][i])
            infos = {**infos, "final_obs": finals}
        return objects, rewards, terminations, truncations, self._with_dropped(infos)
