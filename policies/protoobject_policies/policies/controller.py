"""The paper's control stage: an LSTM and a linear layer."""

from collections.abc import Sequence

import numpy as np

from protoobject_policies.policies.actions import ActionMap
from protoobject_policies.policies.base import Block

MAX_INPUTS = 4096


def controller_blocks(
    inputs: int, hidden: int, actions: ActionMap, initial_action: Sequence[float] | None
) -> dict[str, Block]:
    """Return the controller's parameters, in the order that `kernels.control` reads them.

    The input weights start random. From zero, a signal would have to find its way through two
    layers at once before any candidate gained by it.
    """
    if inputs > MAX_INPUTS:
        raise ValueError(f"the controller takes at most {MAX_INPUTS} inputs, got {inputs}")
    gates = 4 * hidden  # Input, forget, cell and output, in that order.
    noise = np.random.RandomState(0).standard_normal(
        (inputs, gates)
    )  # A stream that never changes.
    bias = np.zeros(actions.size) if initial_action is None else actions.outputs_for(initial_action)
    blocks = {
        "input_bias": Block(np.zeros(gates)),
        "input": Block(2 / np.sqrt(inputs) * noise, 11 / np.sqrt(inputs)),
        "recurrent_bias": Block(np.zeros(gates)),
        "recurrent": Block(np.zeros((hidden, gates))),
        "output_bias": Block(bias, 0.7),
        "output": Block(np.zeros((hidden, actions.size))),
    }
    return {name: block._replace(smooth=True) for name, block in blocks.items()}
