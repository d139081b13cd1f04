"""The paper's control stage, an LSTM and a linear layer, behind any way of reading a set."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from gymnasium import Space
from pydantic import Field

from protoobject_policies.policies.actions import ActionMap
from protoobject_policies.policies.base import Block, Policy

Size = Annotated[int, Field(ge=1, le=1024)]
MAX_INPUTS = 4096


class RecurrentPolicy(Policy):
    """A subclass encodes an observation as `inputs` numbers, and runs `kernels.control` on them.

    The parameters are the `encoder` blocks, which `_encoder` views, then the controller's.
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
        self._actions = ActionMap(action_space)
        self._state = np.zeros((2, hidden), np.float32)
        self.outputs = np.zeros(self._actions.size, np.float32)
        gates = 4 * hidden  # Input, forget, cell and output, in that order.
        # From zero input weights, a signal would have to find its way through two layers at once
        # before any candidate gained by it. This generator's stream never changes.
        noise = np.random.RandomState(0).standard_normal((inputs, gates))
        bias = self.outputs if initial_action is None else self._actions.outputs_for(initial_action)
        controller = {  # In the order that `kernels.control` reads them.
            "input_bias": Block(np.zeros(gates), smooth=True),
            "input": Block(2 / np.sqrt(inputs) * noise, 11 / np.sqrt(inputs), smooth=True),
            "recurrent_bias": Block(np.zeros(gates), smooth=True),
            "recurrent": Block(np.zeros((hidden, gates)), smooth=True),
            "output_bias": Block(bias.copy(), 0.7, smooth=True),
            "output": Block(np.zeros((hidden, bias.size)), smooth=True),
        }
        super().__init__(observation_space, action_space, encoder | controller)
        boundary = sum(block.start.size for block in encoder.values())
        self._encoder, self._controller = np.split(self.params, [boundary])

    def reset(self) -> None:
        """Clear the LSTM's memory."""
        self._state[:] = 0
