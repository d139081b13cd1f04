"""Proto-objects under Stable-Baselines3. Saved models name this module, so it must not move."""

from collections.abc import Sequence

import gymnasium as gym
from gymnasium import spaces

from gym_protoobjects import ProtoObjectObservation
from gym_protoobjects.extras import require
from protoobject_policies.agent import Agent

require("stable_baselines3", "sb3")

import torch  # noqa: E402
from stable_baselines3.common.torch_layers import (  # noqa: E402
    BaseFeaturesExtractor,
    CombinedExtractor,
)
from torch import Tensor  # noqa: E402

from protoobject_policies.encoder import SetEncoder  # noqa: E402


class ProtoObjectFeatures(BaseFeaturesExtractor):
    """`SetEncoder` as a features extractor.

    A Dict's other entries follow, as Stable-Baselines3's own `CombinedExtractor` encodes them.

    Args:
        observation_space: That of a `ProtoObjectObservation` with `max_objects`.
        layers: The units in each layer of the network.

    Example:
        >>> from stable_baselines3 import PPO
        >>> env = ProtoObjectObservation(gym.make("FastCarRacing-v3"), max_objects=32)
        >>> options = {"features_extractor_class": ProtoObjectFeatures}
        >>> model = PPO("MultiInputPolicy", env, policy_kwargs=options)
    """

    def __init__(self, observation_space: gym.Space, layers: Sequence[int] = (32, 32)) -> None:
        encoder = SetEncoder(observation_space, layers)
        others = dict(encoder.form.others)
        rest = CombinedExtractor(spaces.Dict(others)) if others else None
        super().__init__(observation_space, encoder.features + (rest.features_dim if rest else 0))
        self.others, self.encoder = rest, encoder

    def forward(self, observations: dict[str, Tensor]) -> Tensor:
        """Return `(batch, features_dim)` for a batch of observations."""
        features = self.encoder(observations["objects"], observations["mask"])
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
    return agent.tune(agent.recipe.seeing(max_objects=max_objects).wrap(env))
