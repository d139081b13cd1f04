"""The network's dynamics, for a batch of trials.

Arrays are [neuron, trial], so that a sparse link is one vectorised pass along a row.
"""

import numpy as np
from numpy.typing import NDArray

from gym_protoobjects.jit import kernel
from protoobject_policies.saccades.wiring import LINKS_A_PASS, Design, Links, Wiring

f32 = np.float32
_TANH_SATURATES = f32(4.97)  # where the approximant reaches 1
_FAST = {"contract"}  # Fused multiply-adds, but no reordering.


@kernel(fastmath=_FAST, inline="always")
def _tanh(x: np.float32) -> np.float32:
    """The [7/6] Padé approximant, within 1e-4. Unlike the library's tanh, it vectorises."""
    x = min(max(x, -_TANH_SATURATES), _TANH_SATURATES)
    square = x * x
    above = ((square + f32(378)) * square + f32(17325)) * square + f32(135135)
    below = ((f32(28) * square + f32(3150)) * square + f32(62370)) * square + f32(135135)
    return x * above / below


@kernel(fastmath=_FAST, inline="always")
def _add_links(drive: NDArray, values: NDArray, links: Links, n: int, trials: int) -> None:
    sources, weights = links
    for k in range(0, sources.shape[1], LINKS_A_PASS):
        a, b, c, d = sources[n, k], sources[n, k + 1], sources[n, k + 2], sources[n, k + 3]
        wa, wb, wc, wd = weights[n, k], weights[n, k + 1], weights[n, k + 2], weights[n, k + 3]
        for t in range(trials):
            drive[t] = (
                drive[t]
                + wa * values[a, t]
                + wb * values[b, t]
                + wc * values[c, t]
                + wd * values[d, t]
            )


@kernel(fastmath=_FAST, _nrt=False)  # Without reference counts, which cost more than a lone trial.
def _advance(
    glimpses: NDArray,
    inputs: Links,
    biases: NDArray,
    before: NDArray,
    recurrent: Links,
    potentials: NDArray,
    leak: np.float32,
    trace: NDArray,
    decay: np.float32,
    drive: NDArray,
    rates: NDArray,
) -> None:
    """The paper's equation 1. `before` is empty at first, and `potentials` where they are 0."""

    def for_each_neuron(trials: int) -> None:
        for n in range(len(biases)):
            bias = biases[n]
            for t in range(trials):
                drive[t] = bias
            _add_links(drive, glimpses, inputs, n, trials)
            if len(before):
                _add_links(drive, before, recurrent, n, trials)
            if len(potentials):
                for t in range(trials):
                    potentials[n, t] = drive[t] = potentials[n, t] + leak * drive[t]
            for t in range(trials):
                rate = _tanh(drive[t])
                rates[n, t] = rate
                trace[n, t] = decay * trace[n, t] + rate

    # With the count as a constant, the compiler drops the inner loops for a lone trial.
    if len(drive) == 1:
        for_each_neuron(1)
    else:
        for_each_neuron(len(drive))


class Reservoir:
    """The state of one network in each of several trials.

    Args:
        design: The network's options.
        wiring: Its weights.
        trials: How many run side by side.
        history: How many glimpses' rates to keep.

    Attributes:
        rates: tanh of the potentials, [glimpse, neuron, trial], reused in rotation.
        trace: The decaying sum of the rates so far, which the answer reads.
    """

    def __init__(self, design: Design, wiring: Wiring, trials: int, history: int = 2) -> None:
        self._design, self._wiring = design, wiring
        self._inputs = int(wiring.inputs.sources.max(initial=0)) + 1
        self.rates = np.zeros((max(2, history), design.neurons, trials), f32)
        self.trace = np.zeros((design.neurons, trials), f32)
        self._potentials = np.zeros_like(self.trace)
        self._nothing = np.zeros((0, trials), f32)
        self._drive = np.zeros(trials, f32)
        self._glimpse = 0

    def reset(self) -> None:
        """Start all the trials anew, from potentials of zero."""
        self._glimpse = 0

    def see(self, glimpses: NDArray, noise: NDArray | None = None) -> NDArray[np.float32]:
        """Take in a glimpse for each trial, and return the new rates.

        Args:
            glimpses: [trial, ...].
            noise: Added to the potentials, [neuron, trial].
        """
        columns = np.ascontiguousarray(glimpses.reshape(len(glimpses), -1).T, f32)
        if len(columns) < self._inputs or len(glimpses) != len(self._drive):
            raise ValueError(f"glimpses of shape {glimpses.shape} do not fit this reservoir")
        design, first = self._design, self._glimpse == 0
        # All that the kernel's sparse sums leave out of the new potentials.
        terms = [] if noise is None else [noise]
        if self._wiring.dense_inputs is not None:
            terms.append(self._wiring.dense_inputs @ (f32(design.leak) * columns))
        if design.leak < 1:
            terms.append(f32(0 if first else 1 - design.leak) * self._potentials)
        potentials = self._nothing
        if terms:
            self._potentials[:] = sum(terms[1:], terms[0])
            potentials = self._potentials
        slot = self._glimpse % len(self.rates)
        _advance(
            columns,
            self._wiring.inputs,
            self._wiring.biases,
            self._nothing if first else self.rates[slot - 1],
            self._wiring.recurrent,
            potentials,
            f32(design.leak),
            self.trace,
            f32(0 if first else design.evidence_decay),
            self._drive,
            self.rates[slot],
        )
        self._glimpse += 1
        return self.rates[slot]
