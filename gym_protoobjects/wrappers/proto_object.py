"""The wrapper that turns pixels into a set of proto-objects."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import ArrayLike

from gym_protoobjects.vision.checks import whole_number
from gym_protoobjects.vision.extractor import ProtoObjectExtractor
from gym_protoobjects.vision.flicker import MAX_FLICKER
from gym_protoobjects.vision.kernels import FEATURES
from gym_protoobjects.vision.padding import padded_form
from gym_protoobjects.vision.stages import Stages
from gym_protoobjects.wrappers.object_form import ObjectForm, check_max_objects, warn_of_overflow
from gym_protoobjects.wrappers.pixels import PixelSource, Renderer
from gym_protoobjects.wrappers.spell import choose_options
from gym_protoobjects.wrappers.steadier import Steadier


class ProtoObjectObservation(gym.ObservationWrapper, RecordConstructorArgs):
    """Observe a pixel environment as float32 (N, 11): one row of `FEATURES` for each object.

    Args:
        env: An environment whose observation is an image, or a Dict with one.
        size: (height, width) to resize frames to. By default they keep their own size.
        bits: Bits kept of each colour channel, 1 to 8.
        kernel_size: Side of the residual convolution's filters, 1 or 3.
        layers: Residual convolutions applied in turn, 1 to 8.
        connectivity: 8 joins pixels that touch at a corner, 4 does not.
        min_side: Regions narrower or lower than this many pixels are dropped.
        max_objects: If given, observe ``{"objects": (max_objects, 11), "mask": (max_objects,)}``.
            The largest objects are kept, and ``info["objects_dropped"]`` counts the rest.
        pixels_key: Which entry of a Dict observation is the image, if it has several.
        keep_others: Keep a Dict observation's other entries, beside ``"objects"``.
        params: The convolution's parameters. All zero by default, which keeps the plain colours.
        crop: (top, bottom, left, right): only these rows and columns of a frame are seen.
        smooth: As for `ProtoObjectExtractor`. `calibrated` chooses this and the rest.
        palette: Likewise.
        fixtures: Likewise.
        sprites: Likewise.
        specks: Likewise.
        flicker: Put back what is drawn only in this many earlier frames, 0 to 3. Under ALE those
            are the frames that it skips, and otherwise the earlier observations.
        rendered: Look at what the environment draws, and not at its observation.

    Attributes:
        frame: The latest image, or None before the first.

    Example:
        >>> env = ProtoObjectObservation(gym.make("CarRacing-v0"))
        >>> objects, info = env.reset(seed=0)
        >>> objects.shape[1]
        11
    """

    def __init__(
        self,
        env: gym.Env,
        size: tuple[int, int] | None = None,
        bits: int = 1,
        kernel_size: int = 1,
        layers: int = 1,
        connectivity: int = 8,
        min_side: int = 2,
        max_objects: int | None = None,
        pixels_key: str | None = None,
        keep_others: bool = False,
        params: ArrayLike | None = None,
        *,
        crop: Sequence[int | None] | None = None,
        smooth: int = 1,
        palette: Sequence[str | Sequence[str]] | None = None,
        fixtures: Mapping[str, Sequence[Sequence[int]]] | None = None,
        sprites: Mapping[str, bool] | None = None,
        specks: Mapping[str, int] | None = None,
        flicker: int = 0,
        rendered: bool = False,
    ) -> None:
        self._refuse_vector(env)
        self.extractor = ProtoObjectExtractor(
            size,
            bits,
            kernel_size,
            layers,
            connectivity,
            min_side,
            params,
            crop=crop,
            smooth=smooth,
            palette=palette,
            fixtures=fixtures,
            sprites=sprites,
            specks=specks,
        )
        self.max_objects = check_max_objects(max_objects)
        flicker = whole_number("flicker", flicker, 0, MAX_FLICKER)
        RecordConstructorArgs.__init__(
            self,
            **self.extractor.options,
            max_objects=self.max_objects,
            pixels_key=pixels_key,
            keep_others=bool(keep_others),
            params=self.extractor.params,
            flicker=flicker,
            rendered=bool(rendered),
        )
        gym.ObservationWrapper.__init__(self, env)
        self._source = Renderer(env) if rendered else PixelSource.of(env, pixels_key)
        self._steadier = Steadier(env, flicker) if flicker else None
        self._others = self._source.others if keep_others else {}
        self.observation_space = ObjectForm(FEATURES, self.max_objects, self._others).space()
        self.frame: Any = None
        self._dropped = 0
        self._warned = False

    @classmethod
    def calibrated(cls, env: gym.Env, seed: int = 0, **options: Any) -> Self:
        """Return the wrapper with its options chosen from a few seconds of random play.

        Args:
            env: Any environment that shows or can draw a picture. It is played, and needs a reset.
            seed: Fixes the play, and so the options.
            **options: Are kept as they are given, and the others are chosen to suit them.
        """
        cls._refuse_vector(env)
        return cls(env, **choose_options(env, seed, options))

    @staticmethod
    def _refuse_vector(env: gym.Env) -> None:
        if isinstance(env, gym.vector.VectorEnv):
            raise ValueError(f"{env} is a vector environment; use VectorProtoObjectObservation")

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments that build this wrapper again."""
        return {**self._saved_kwargs, "params": self.get_params().tolist()}

    @property
    def num_params(self) -> int:
        """The number of evolvable parameters."""
        return self.extractor.num_params

    def get_params(self) -> np.ndarray:
        """A copy of the convolution's parameters."""
        return self.extractor.get_params()

    def set_params(self, params: ArrayLike) -> None:
        """Replace the convolution's parameters, in `spec` too."""
        self.extractor.set_params(params)

    def stages(self) -> Stages:
        """Every stage of the latest frame, before `max_objects` drops anything."""
        if self.frame is None:
            raise ResetNeeded("there is no frame yet: call reset() before stages()")
        return self.extractor.stages(self.frame)

    def observation(self, observation: Any) -> Any:
        """Turn one of the wrapped environment's observations into objects."""
        self.frame = self._source.image(observation)
        if self._steadier:
            self.frame = self._steadier.steadied(self.frame)
        objects = self.extractor(self.frame)
        if self.max_objects is None:
            if not self._others:
                return objects
            entries = {"objects": objects}
        else:
            entries, self._dropped = padded_form(objects, self.max_objects)
            if self._dropped and not self._warned:
                self._warned = True
                warn_of_overflow(len(objects), self.max_objects)
        for key in self._others:
            entries[key] = observation[key]
        return entries

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the environment and observe its objects."""
        if self._steadier:
            self._steadier.forget()
        objects, info = super().reset(seed=seed, options=options)
        if self.max_objects is not None:
            info = {**info, "objects_dropped": self._dropped}
        return objects, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Step the environment and observe its objects."""
        step = self._steadier.step if self._steadier else self.env.step
        observation, reward, terminated, truncated, info = step(action)
        objects = self.observation(observation)
        if self.max_objects is not None:
            info = {**info, "objects_dropped": self._dropped}
        return objects, reward, terminated, truncated, info
