"""The controller's LSTM over a whole episode, with its gradient."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from protoobject_policies.policies import kernels
from protoobject_policies.policies.kernels import Floats


class Network(NamedTuple):
    """The sizes of an LSTM and its output layer, whose weights lie as a controller's do."""

    inputs: int
    hidden: int
    outputs: int

    @property
    def shapes(self) -> tuple[tuple[int, int], ...]:
        """Those of the input, recurrent and output layers, each a matrix under a row of biases."""
        return kernels.layer_shapes(*self)

    @property
    def size(self) -> int:
        """The number of weights."""
        return sum(rows * columns for rows, columns in self.shapes)

    def layers(self, weights: NDArray) -> list[NDArray]:
        """View the three layers."""
        ends = np.cumsum([rows * columns for rows, columns in self.shapes])
        return [*map(np.reshape, np.split(weights, ends[:-1]), self.shapes, strict=True)]

    def random_weights(self, rng: np.random.Generator) -> Floats:
        """Return weights that pass the inputs on, and give outputs of zero."""
        weights = np.zeros(self.size, np.float32)
        for layer, gain in zip(self.layers(weights), (1.0, 0.5, 0.0), strict=True):
            layer[1:] = rng.normal(0, gain / np.sqrt(len(layer) - 1), layer[1:].shape)
        return weights

    def run(
        self, weights: Floats, inputs: Floats, state: Floats | None = None
    ) -> tuple[Floats, Callable[[NDArray], tuple[Floats, Floats]]]:
        """Return each step's outputs, and what takes their gradient to the weights and inputs."""
        states = np.zeros((len(inputs) + 1, 2, self.hidden), np.float32)
        states[0] = 0 if state is None else state
        outputs = np.empty((len(inputs), self.outputs), np.float32)
        kernels.unroll(inputs, weights, states, outputs)

        def backward(by_outputs: NDArray) -> tuple[Floats, Floats]:
            by_outputs = by_outputs.astype(np.float32)
            first, _, last = self.layers(weights)
            by_gates = kernels.backpropagate(inputs, weights, states, by_outputs @ last[1:].T)
            hidden = states[:, 0]
            layers = (inputs, by_gates), (hidden[:-1], by_gates), (hidden[1:], by_outputs)
            parts = [part for fed, by in layers for part in (by.sum(axis=0), (fed.T @ by).ravel())]
            return np.concatenate(parts), by_gates @ first[1:].T

        return outputs, backward
