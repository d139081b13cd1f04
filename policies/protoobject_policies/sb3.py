"""Proto-objects under Stable-Baselines3. Saved models name this module, so it must not move."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import gymnasium as gym
from gymnasium import spaces

from gym_protoobjects import FEATURES, ObjectForm, ProtoObjectObservation
from gym_protoobjects.extras import require
from gym_protoobjects.vision.checks import whole_number
from protoobject_policies.agent import Agent

require("stable_baselines3", "sb3")

import torch  # noqa: E402
from stable_baselines3.common.torch_layers import (  # noqa: E402
    BaseFeaturesExtractor,
    CombinedExtractor,
)
from torch import Tensor, nn  # noqa: E402

MAX_UNITS = 4096

_SIZES = ("area", "width", "height", "box_area")
# Shares of the frame are clipped here before their logarithm; it is one pixel of 1000 x 1000.
_LEAST_SHARE = 1e-6
# Logarithms are divided by this, so that shares from 1/3000 to 1 span [-1, 1].
_LOG_SCALE = 4.0


class ProtoObjectFeatures(BaseFeaturesExtractor):
    """Encode a padded set of objects as one vector, whatever their order and padding.

    One small network reads each object that the mask marks, and the features are each unit's
    maximum and mean over them: zeros for an empty set. Small objects' sizes all lie near -1, so the
    network is given their logarithms as well.

    The frames of a `FrameStackObservation` are encoded one by one. A Dict's other entries follow,
    as Stable-Baselines3's own `CombinedExtractor` encodes them.

    Args:
        observation_space: That of a `ProtoObjectObservation` with `max_objects`.
        layers: The units in each layer of the network.

    Example:
        >>> env = ProtoObjectObservation(gym.make("FastCarRacing-v3"), max_objects=32)
        >>> options = {"features_extractor_class": ProtoObjectFeatures}
        >>> model = PPO("MultiInputPolicy", env, policy_kwargs=options)
    """

    def __init__(self, observation_space: gym.Space, layers: Sequence[int] = (32, 32)) -> None:
        form = ObjectForm.find(observation_space)
        if form is None or form.max_objects is None or len(form.columns) < len(FEATURES):
            raise ValueError(
                "ProtoObjectFeatures needs the padded form, "
                f"ProtoObjectObservation(env, max_objects=K); got the space {observation_space}"
            )
        if not (isinstance(layers, Sequence) and layers):
            raise ValueError(f"layers must list one or more sizes, as (32, 32); got {layers!r}")
        units = [whole_number("a layer's size", size, 1, MAX_UNITS) for size in layers]
        frames, columns, others = form.frames or 1, len(form.columns), dict(form.others)
        rest = CombinedExtractor(spaces.Dict(others)) if others else None
        super().__init__(
            observation_space, frames * 2 * units[-1] + (rest.features_dim if rest else 0)
        )
        self.others = rest
        # A model of the first release has a space without names, which began with `FEATURES`.
        self._sizes = (form if any(form.columns) else ObjectForm()).indices(_SIZES)
        self.encoder = nn.Sequential()
        for inputs, outputs in pairwise([columns + len(_SIZES), *units]):
            self.encoder.extend([nn.Linear(inputs, outputs), nn.ReLU(inplace=True)])

    def forward(self, observations: dict[str, Tensor]) -> Tensor:
        """Return `(batch, features_dim)` for a batch of observations."""
        # Only real objects are picked out: padding costs no arithmetic, and may hold anything.
        mask = observations["mask"].flatten(end_dim=-2).bool()
        frame, row = mask.nonzero(as_tuple=True)
        objects = observations["objects"].flatten(end_dim=-3)[frame, row]
        shares = ((objects[:, self._sizes] + 1) / 2).clamp(min=_LEAST_SHARE)
        codes = self.encoder(torch.cat([objects, 1 + shares.log() / _LOG_SCALE], dim=1))

        zeros = codes.new_zeros(mask.shape[0], codes.shape[1])  # No code is below zero.
        largest = zeros.scatter_reduce(0, frame[:, None].expand_as(codes), codes, "amax")
        mean = zeros.index_add(0, frame, codes) / mask.sum(dim=1, keepdim=True).clamp(min=1)
        features = torch.cat([largest, mean], dim=1)
        features = features.reshape(observations["mask"].shape[0], -1)
        if self.others is None:
            return features
        return torch.cat([features, self.others(observations)], dim=1)


def wrap_padded(env: gym.Env, agent: Agent, max_objects: int) -> gym.Env:
    """Do as `agent.wrap(env)` does, but in the padded form that Stable-Baselines3 needs.

    The wrappers get a copy of the agent's evolved parameters, which no gradient reaches.

    Args:
        env: A bare pixel environment.
        agent: One that sees through `ProtoObjectObservation`. It stays as it is.
        max_objects: The rows of the padded form.
    """
    parts = agent.recipe.wrappers
    if not any(issubclass(part.cls, ProtoObjectObservation) for part in parts):
        names = [part.cls.__name__ for part in parts]
        raise ValueError(f"the agent has no ProtoObjectObservation; its wrappers are {names}")
    padded = tuple(
        replace(part, options={**part.options, "max_objects": max_objects})
        if issubclass(part.cls, ProtoObjectObservation)
        else part
        for part in parts
    )
    return agent.tune(replace(agent.recipe, wrappers=padded).wrap(env))
