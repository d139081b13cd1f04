"""The paper's control stage, an LSTM and a linear layer, behind any way of reading a set."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import numpy as np
from gymnasium import Space
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from protoobject_policies.policies import kernels
from protoobject_policies.policies.actions import ActionMap
from protoobject_policies.policies.base import Block
from protoobject_policies.policies.mirror import Reflection
from protoobject_policies.policies.network import Network
from protoobject_policies.policies.recurrent_model import RecurrentModel
from protoobject_policies.policies.trainable import Model, TrainablePolicy

Size = Annotated[int, Field(ge=1, le=1024)]
MAX_INPUTS = 4096


class RecurrentPolicy(TrainablePolicy):
    """A subclass encodes an observation as `inputs` numbers, for the controller to act on.

    The parameters are the `encoder` blocks, then the controller's.

    Attributes:
        encoder: A view of the encoder's parameters.
        controller: A view of the controller's parameters.
        hidden: The number of LSTM units.
        inputs: What the controller got in the latest `act`.
    """

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        encoder: dict[str, Block],
        inputs: int,
        hidden: int,
        initial_action: Sequence[float] | None,
    ) -> None:
        if inputs > MAX_INPUTS:
            raise ValueError(f"the controller takes at most {MAX_INPUTS} inputs, got {inputs}")
        actions = ActionMap(action_space)
        self.hidden = hidden
        self.inputs: NDArray[np.float32] = np.zeros(inputs, np.float32)
        network = Network(inputs, hidden, actions.size)
        first, recurrent, last = network.layers(np.zeros(network.size))
        # From zero input weights, a signal would have to find its way through two layers at once
        # before any candidate gained by it. This generator's stream never changes.
        noise = np.random.RandomState(0).standard_normal(first[1:].shape)
        if initial_action is not None:
            last[0] = actions.outputs_for(initial_action)
        controller = {
            "input_bias": Block(first[0], smooth=True),
            "input": Block(2 / np.sqrt(inputs) * noise, 11 / np.sqrt(inputs), smooth=True),
            "recurrent_bias": Block(recurrent[0], smooth=True),
            "recurrent": Block(recurrent[1:], smooth=True),
            "output_bias": Block(last[0], 0.7, smooth=True),
            "output": Block(last[1:], smooth=True),
        }
        memory = np.zeros((2, hidden), np.float32)
        super().__init__(observation_space, action_space, encoder | controller, memory)
        boundary = sum(block.start.size for block in encoder.values())
        self.encoder, self.controller = np.split(self.params, [boundary])
        self._reflection: Reflection | None = None

    def _tie(self, encoder: Reflection, inputs: Reflection, mirror: Sequence[int]) -> None:
        """Make each LSTM unit the mirror image of the one half the layer away, from now on."""
        hidden = self.hidden
        if hidden % 2:
            raise ValueError(f"mirror pairs the LSTM's units, so hidden must be even, got {hidden}")
        units = Reflection.swapping(np.roll(np.arange(hidden), hidden // 2))
        gates = Reflection.swapping(range(4)).by(units)
        outputs = Reflection.of_actions(self.action_space, mirror)
        controller = [gates, inputs.by(gates), gates, units.by(gates), outputs, units.by(outputs)]
        self._reflection = Reflection.joined([encoder, *controller])
        self.block("input")[:] *= np.sqrt(2)  # Averaging with the image will take that away.
        self.set_params(self.params)

    def set_params(self, vector: ArrayLike) -> None:
        """Replace the parameters; under `mirror`, with the nearest symmetric ones."""
        super().set_params(vector)
        if self._reflection is not None:
            self.params[:] = self._reflection.symmetrise(self.params)

    def respond(self, record: NDArray) -> None:
        """Step the controller on a record that is its input."""
        self.inputs = record
        kernels.control(record, self.controller, self.memory, self.outputs)

    def inputs_for(
        self, records: Sequence[NDArray]
    ) -> tuple[NDArray, Callable[[NDArray], NDArray] | None]:
        """Return the controller's inputs, and any way to take a gradient by them to the encoder."""
        return np.array(records), None

    def model(self, settings: Any) -> Model:
        """Return the model, whose critic is a second LSTM."""
        return RecurrentModel(self, settings.critic_hidden, settings.seed, settings.encoder)
