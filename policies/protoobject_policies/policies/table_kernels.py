"""The compiled layers of `TablePolicy`, their gradients, and their optimisers, in float32."""

import numpy as np
from numpy.typing import NDArray

from gym_protoobjects.jit import kernel
from protoobject_policies.policies.cues import COUNT_BITS, ROW_BITS

Floats = NDArray[np.float32]
# The table and its bias, the hidden matrix and its bias, the output matrix and its bias, and
# the gates.
Layers = tuple[Floats, ...]
# Each row's place among those in use, or -1; and for those, their gradients and shares of a batch.
Scratch = tuple[NDArray[np.int32], Floats, Floats]
f32 = np.float32

_FAST = {"reassoc", "contract", "nsz"}
_ROW_MASK, _COUNT_MASK = (1 << ROW_BITS) - 1, (1 << COUNT_BITS) - 1
_GATE_SHIFT = ROW_BITS + COUNT_BITS
# Many objects of one colour weigh less each: a cue counts as one over the root of their number.
_WEIGHTS = (1 / np.sqrt(np.arange(1 << COUNT_BITS).clip(1))).astype(f32)
_MOMENTUM, _SQUARE_MOMENTUM, _ROW_MOMENTUM = f32(0.9), f32(0.999), f32(0.99)
_LEAST_FREEDOM = 0.02
_DECAY = 0.3  # Rows in use shrink by this times the rate, and so forget what was only noise.
_TINY, _ROW_TINY = f32(1e-6), f32(1e-6)


def make_scratch(rows: int, width: int) -> Scratch:
    """Return room for `gather`."""
    return np.full(rows, -1, np.int32), np.empty((rows, width), f32), np.empty(rows, f32)


@kernel(fastmath=_FAST, forceinline=True)
def _add(target: Floats, weight: np.float32, source: Floats) -> None:
    for unit in range(len(target)):
        target[unit] += weight * source[unit]


@kernel(fastmath=_FAST, forceinline=True)
def _weight(cue: int, gates: Floats) -> np.float32:
    return _WEIGHTS[cue >> ROW_BITS & _COUNT_MASK] * gates[cue >> _GATE_SHIFT]


@kernel(fastmath=_FAST)
def _bias_and_rectify(sums: Floats, bias: Floats) -> None:
    for row in range(len(sums)):
        for unit in range(len(bias)):
            sums[row, unit] = max(sums[row, unit] + bias[unit], f32(0))


@kernel(fastmath=_FAST)
def forward(
    cues: NDArray, bounds: NDArray, batch: NDArray, layers: Layers
) -> tuple[Floats, Floats, Floats]:
    """Return both hidden layers and the outputs. Record i is ``cues[bounds[i]:bounds[i + 1]]``."""
    table, table_bias, hidden, hidden_bias, output, output_bias, gates = layers
    first = np.zeros((len(batch), table.shape[1]), f32)
    for row, record in enumerate(batch):
        for place in range(bounds[record], bounds[record + 1]):
            _add(first[row], _weight(cues[place], gates), table[cues[place] & _ROW_MASK])
    _bias_and_rectify(first, table_bias)
    second = first @ hidden
    _bias_and_rectify(second, hidden_bias)
    outputs = second @ output
    for row in range(len(batch)):
        _add(outputs[row], f32(1), output_bias)
    return first, second, outputs


@kernel()
def respond(cues: NDArray, layers: Layers, outputs: Floats) -> None:
    """`forward` for one record."""
    bounds = np.zeros(2, np.int64)
    bounds[1] = len(cues)
    for unit, value in enumerate(forward(cues, bounds, bounds[:1], layers)[2][0]):
        outputs[unit] = value


@kernel(fastmath=_FAST)
def _gate(by: Floats, layer: Floats) -> None:
    for row in range(len(by)):
        for unit in range(by.shape[1]):
            by[row, unit] = by[row, unit] if layer[row, unit] > 0 else f32(0)


def backward(
    first: Floats,
    second: Floats,
    by_outputs: Floats,
    by_values: Floats,
    layers: Layers,
    critic: Floats,
) -> tuple[Floats, Floats]:
    """Return the gradient by each record's sum of rows, and that by the layers and the critic."""
    by_heads = np.column_stack([by_outputs, by_values])
    by_second = by_heads @ np.column_stack([layers[4], critic[:-1]]).T
    _gate(by_second, second)
    by_first = by_second @ layers[2].T
    _gate(by_first, first)
    ones, heads = np.ones(len(first), f32), second.T @ by_heads
    biases = ones @ by_heads
    parts = (ones @ by_first, first.T @ by_second, ones @ by_second, heads[:, :-1], biases[:-1])
    return by_first, np.concatenate([*parts, heads[:, -1], biases[-1:]], axis=None)


@kernel(fastmath=_FAST)
def gather(
    cues: NDArray, bounds: NDArray, batch: NDArray, by_sums: Floats, gates: Floats, scratch: Scratch
) -> NDArray:
    """Return the rows that a batch uses, with their gradients in that order in `scratch`."""
    places, sums, shares = scratch
    rows, count = np.empty(len(places), np.int32), 0
    for number, record in enumerate(batch):
        for place in range(bounds[record], bounds[record + 1]):
            row = cues[place] & _ROW_MASK
            if places[row] < 0:
                places[row], rows[count], shares[count] = count, row, 0
                for unit in range(sums.shape[1]):
                    sums[count, unit] = 0
                count += 1
            _add(sums[places[row]], _weight(cues[place], gates), by_sums[number])
            shares[places[row]] += f32(1) / f32(len(batch))
    for row in rows[:count]:
        places[row] = -1
    return rows[:count]


@kernel(fastmath=_FAST)
def gate_gradient(
    cues: NDArray, bounds: NDArray, batch: NDArray, by_sums: Floats, table: Floats, gates: Floats
) -> Floats:
    """Return the gradient by the logarithm of each gate."""
    gradient = np.zeros(len(gates), f32)
    for number, record in enumerate(batch):
        for place in range(bounds[record], bounds[record + 1]):
            row, total = table[cues[place] & _ROW_MASK], f32(0)
            for unit in range(len(row)):
                total += row[unit] * by_sums[number, unit]
            gradient[cues[place] >> _GATE_SHIFT] += _weight(cues[place], gates) * total
    return gradient


@kernel(fastmath=_FAST)
def rmsprop(table: Floats, rows: NDArray, scratch: Scratch, moments: Floats, rate: float) -> None:
    """Move each row uphill. Its `moments` are a running mean square and that mean's weight."""
    kept = f32(1 - min(_DECAY * rate, 1))
    for place, row in enumerate(rows):
        # A cue that is always on tells nothing. Each such row would move as a bias of its own.
        freedom = max(1 - scratch[2][place], _LEAST_FREEDOM)
        gradient, square = scratch[1][place], f32(0)
        for unit in range(len(gradient)):
            square += gradient[unit] * gradient[unit]
        moments[row, 0] = _ROW_MOMENTUM * moments[row, 0] + square / len(gradient)
        moments[row, 1] = _ROW_MOMENTUM * moments[row, 1] + 1
        step = f32(freedom * rate / (np.sqrt(moments[row, 0] / moments[row, 1]) + _ROW_TINY))
        for unit in range(len(gradient)):
            table[row, unit] = kept * table[row, unit] + step * gradient[unit]


@kernel(fastmath=_FAST)
def adam(gradient: Floats, moments: Floats, updates: int, rate: float) -> Floats:
    """Return the step uphill (Kingma and Ba 2015), and update the two rows of `moments`."""
    step = np.empty_like(gradient)
    gain, scale = f32(rate / (1 - _MOMENTUM**updates)), f32(1 / (1 - _SQUARE_MOMENTUM**updates))
    mean, square = moments[0], moments[1]
    for i in range(len(gradient)):
        mean[i] = _MOMENTUM * mean[i] + (f32(1) - _MOMENTUM) * gradient[i] + f32(1e-20)
        square[i] = (
            _SQUARE_MOMENTUM * square[i]
            + (f32(1) - _SQUARE_MOMENTUM) * gradient[i] ** 2
            + f32(1e-25)
        )
        step[i] = gain * mean[i] / (np.sqrt(scale * square[i]) + _TINY)
    return step


@kernel()
def novelty(cues: NDArray, bounds: NDArray, sightings: Floats) -> Floats:
    """Count each record's cues, and return one over the root of its rarest one's count."""
    found = np.empty(len(bounds) - 1, f32)
    for record in range(len(found)):
        least = f32(np.inf)
        for place in range(bounds[record], bounds[record + 1]):
            sightings[cues[place] & _ROW_MASK] += 1
            least = min(least, sightings[cues[place] & _ROW_MASK])
        found[record] = 1 / np.sqrt(least)
    return found
