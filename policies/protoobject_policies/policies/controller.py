"""The paper's control stage: an LSTM and a linear layer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from protoobject_policies.policies.actions import ActionMap


class Block(NamedTuple):
    """Consecutive parameters: where evolution starts them, and how far it moves them."""

    start: NDArray
    step_size: float


def join(blocks: Sequence[Block]) -> tuple[NDArray, NDArray]:
    """Return the blocks' starting values and step sizes as two flat vectors."""
    return (
        np.concatenate([block.start.ravel() for block in blocks]),
        np.concatenate([np.full(block.start.size, block.step_size) for block in blocks]),
    )


def controller_blocks(
    inputs: int, hidden: int, actions: ActionMap, initial_action: Sequence[float] | None
) -> list[Block]:
    """Return the controller's parameters, in the order that `kernels.control` reads them."""
    gates = 4 * hidden  # Input, forget, cell and output, in that order.
    bias = np.zeros(actions.size) if initial_action is None else actions.outputs_for(initial_action)
    return [
        Block(np.zeros(gates), 1.0),
        Block(np.zeros((inputs, gates)), 1.0),
        Block(np.zeros(gates), 1.0),
        Block(np.zeros((hidden, gates)), 1.0),
        Block(bias, 1.0),
        Block(np.zeros((hidden, actions.size)), 1.0),
    ]
