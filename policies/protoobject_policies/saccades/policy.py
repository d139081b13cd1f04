"""The reservoir as a policy: fixed random neurons, and linear read-outs that learn."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from gym_protoobjects.vision.glimpse import STRIDES
from protoobject_policies.policies.actions import ActionMap
from protoobject_policies.policies.base import Policy
from protoobject_policies.saccades.reservoir import Reservoir
from protoobject_policies.saccades.wiring import Design, wire

NEURONS = 1600


class ReservoirPolicy(Policy):
    """An echo state network that moves its eye and answers.

    It plays `SaccadeMNIST-v0`, and any environment under `FoveatedObservation`, whose `action`
    takes the place of the answer. `Design` describes the options.

    Attributes:
        motor: The read-out from the rates to the saccade (x, y): a view of `params`.
        answer: The read-out from the trace to the answers' scores: the rest of `params`.

    Example:
        >>> env = FoveatedObservation(gym.make("CarRacing-v0"))
        >>> ReservoirPolicy(env.observation_space, env.action_space, neurons=100).num_params
        500
    """

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        neurons: int = NEURONS,
        seed: int = 0,
        inputs: int = 8,
        field: float = 2.0,
        input_scale: float = 1.25,
        bias_scale: float = 2.0,
        links: int = 4,
        spectral_radius: float = 0.25,
        leak: float = 1.0,
        evidence_decay: float = 0.75,
        confidence: float = 0.95,
    ) -> None:
        self._shape = shape = observation_space.shape or ()
        if len(shape) not in (3, 4) or shape[0] != len(STRIDES) or shape[1] != shape[2]:
            raise ValueError(
                "a reservoir observes glimpses, from SaccadeMNIST-v0 or FoveatedObservation, "
                f"got {observation_space}"
            )
        parts = dict(action_space.spaces) if isinstance(action_space, spaces.Dict) else {}
        self._can_stop = parts.pop("stop", None) is not None
        if parts.pop("saccade", None) is None or len(parts) != 1:
            raise ValueError(f"actions must be a saccade and one more entry, got {action_space}")
        self._answer_key, answers = parts.popitem()
        self._choose = ActionMap(answers)

        self.design = Design(**{name: self.options[name] for name in Design.model_fields})
        self.wiring = wire(self.design, shape)
        params = np.zeros((2 + self._choose.size, self.design.neurons))
        super().__init__(observation_space, action_space, params)
        self.motor, self.answer = np.split(self.params.reshape(params.shape), [2])
        self._reservoir = Reservoir(self.design, self.wiring, trials=1)

    def reset(self) -> None:
        """Forget the previous episode."""
        self._reservoir.reset()

    def act(self, observation: NDArray) -> dict[str, Any]:
        """Return the saccade, and the best answer so far. There is no noise outside training."""
        if np.shape(observation) != self._shape:
            raise ValueError(f"expected a glimpse {self._shape}, got {np.shape(observation)}")
        if not np.isfinite(observation).all():
            raise ValueError("the glimpse holds NaN or infinity")
        saccade = self.motor @ self._reservoir.see(np.asarray(observation)[None])[:, 0]
        scores = self.answer @ self._reservoir.trace[:, 0]
        action = {"saccade": saccade, self._answer_key: self._choose(scores)}
        if self._can_stop:
            action["stop"] = int(self.is_sure(scores))
        return action

    def is_sure(self, scores: NDArray) -> NDArray[np.bool_]:
        """Tell, for each column of scores, whether the best answer is likely enough to stop."""
        return 1 / np.exp(scores - scores.max(axis=0)).sum(axis=0) >= self.design.confidence
