"""The compiled layers of the policies, in float32.

A layer's weights are one flat array, taken apart at the top of its kernel. Matrices are stored as
`[input, output]`, under a row of biases, so that the inner loops run along the outputs.
"""

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from gym_protoobjects.jit import kernel

Floats = NDArray[np.float32]
f32 = np.float32

# Sums may be reordered and fused, which lets them vectorise. NaN and infinity keep their meaning.
_FAST = {"reassoc", "contract", "nsz"}
_LOG2_E = f32(1.4426950408889634)
# Taylor coefficients of 2**r, from the sixth power down. On [-1/2, 1/2] the error is under 2e-7.
_C6, _C5, _C4, _C3, _C2, _C1 = (
    f32(np.log(2) ** power / np.prod(np.arange(1, power + 1))) for power in range(6, 0, -1)
)
_EXPONENT_LIMIT = f32(100)  # Far enough from float32's limit that no product turns subnormal.
_EXPONENT_BIAS, _MANTISSA_BITS = np.int32(127), np.int32(23)


@kernel(fastmath={"contract"})
def _exp(x: np.float32) -> np.float32:
    """e**x as plain arithmetic, which vectorises where a call into the C library would not."""
    power = x * _LOG2_E
    power = -_EXPONENT_LIMIT if power < -_EXPONENT_LIMIT else power
    power = _EXPONENT_LIMIT if power > _EXPONENT_LIMIT else power
    whole = np.floor(power + f32(0.5))
    r = power - whole
    fraction = f32(1) + r * (_C1 + r * (_C2 + r * (_C3 + r * (_C4 + r * (_C5 + r * _C6)))))
    return fraction * np.int32((np.int32(whole) + _EXPONENT_BIAS) << _MANTISSA_BITS).view(f32)


@kernel(fastmath={"contract"})
def _sigmoid(x: np.float32) -> np.float32:
    return f32(1) / (f32(1) + _exp(-x))


@kernel(fastmath={"contract"})
def _tanh(x: np.float32) -> np.float32:
    return f32(2) * _sigmoid(f32(2) * x) - f32(1)


@kernel(fastmath=_FAST, inline="always")
def _accumulate(inputs: Floats, matrix: Floats, totals: Floats) -> None:
    """totals += inputs @ matrix, for a flat matrix."""
    width = np.uint64(totals.size)  # Unsigned indices spare Numba's test for negative ones.
    for i in range(np.uint64(inputs.size)):
        value = inputs[i]
        for j in range(width):
            totals[j] += value * matrix[i * width + j]


@kernel(fastmath=_FAST, inline="always")
def _linear(inputs: Floats, weights: Floats, outputs: Floats) -> None:
    for j in range(outputs.size):
        outputs[j] = weights[j]
    _accumulate(inputs, weights[outputs.size :], outputs)


@kernel(fastmath=_FAST)
def _queries_and_keys(tokens: Floats, weights: Floats, d: int, embedded: Floats) -> None:
    """Fill `embedded` with d rows of queries and d rows of keys, a column for each token."""
    count, width = tokens.shape
    biases = weights[: 2 * d]
    matrix = weights[2 * d : 2 * d * (1 + width)]  # [output, input]: few outputs, many inputs.
    slopes = weights[2 * d * (1 + width) :]  # For the inputs, then the outputs; none without PReLU.
    token = np.empty(width, f32)
    for n in range(count):
        if slopes.size:
            for i in range(width):
                token[i] = max(slopes[i] * tokens[n, i], tokens[n, i])
        else:
            for i in range(width):
                token[i] = tokens[n, i]
        for unit in range(2 * d):
            first = np.uint64(unit * width)
            total = biases[unit]
            for column in range(np.uint64(width)):
                total += token[column] * matrix[first + column]
            embedded[unit, n] = max(slopes[width + unit] * total, total) if slopes.size else total


@kernel(fastmath=_FAST)
def importance(tokens: Floats, weights: Floats, d: int) -> Floats:
    """The votes that each token receives: the column sums of softmax(Q K^T / sqrt(d)) (Eq. 1).

    One query's row exists at a time, so memory is linear in the number of tokens.
    """
    count = len(tokens)
    embedded = np.empty((2 * d, count), f32)
    _queries_and_keys(tokens, weights, d, embedded)
    votes = np.zeros(count, f32)
    row = np.empty(count, f32)
    scale = f32(1 / np.sqrt(d))
    for query in range(count):
        for j in range(count):
            row[j] = 0
        for unit in range(d):
            q = embedded[unit, query] * scale
            for j in range(count):
                row[j] += q * embedded[d + unit, j]
        peak = row[0]
        for j in range(count):
            peak = max(peak, row[j])
        total = f32(0)
        for j in range(count):
            row[j] = _exp(row[j] - peak)
            total += row[j]
        share = f32(1) / total
        for j in range(count):
            votes[j] += row[j] * share
    return votes


@kernel(inline="always")
def _all_finite(tokens: Floats) -> bool:
    finite = True
    for value in tokens.ravel():
        finite &= bool(abs(value) < np.inf)
    return finite


@kernel()
def attend(
    tokens: Floats, weights: Floats, d: int, columns: NDArray, chosen: NDArray, features: Floats
) -> bool:
    """Put the top tokens' rows in `chosen` and their `columns` in `features`; -1 and 0 if none.

    Returns False, having done nothing, if a token is not finite.
    """
    if not _all_finite(tokens):
        return False
    votes = importance(tokens, weights, d)
    for rank in range(chosen.size):
        best, most = -1, f32(-1)
        for j in range(votes.size):
            if votes[j] > most:
                best, most = j, votes[j]
        chosen[rank] = best
        if best >= 0:
            votes[best] = -1
        for i in range(columns.size):
            features[rank * columns.size + i] = tokens[best, columns[i]] if best >= 0 else 0
    return True


@kernel(fastmath=_FAST)
def pool(
    tokens: Floats,
    columns: NDArray,
    rulers: Floats,
    weights: Floats,
    pooled: Floats,
    favourites: NDArray,
) -> bool:
    """Fill a row of `pooled` and an entry of `favourites` for each head; see `PoolingPolicy`.

    Returns False, having done nothing, if a token is not finite.
    """
    if not _all_finite(tokens):
        return False
    count, (heads, width) = len(tokens), rulers.shape[1:]
    centres, scales = rulers[0], rulers[1]
    biases, gains, shifts = weights[:heads], weights[heads:], weights[heads * (1 + width) :]
    values = np.empty((width + 1, count), f32)  # A row for each column, so that loops vectorise.
    scores = values[width]
    for i in range(width):
        for n in range(count):
            values[i, n] = tokens[n, columns[i]]
    for head in range(heads):
        for n in range(count):
            scores[n] = biases[head]
        for i in range(width):
            centre, slope = centres[head, i], gains[head * width + i] * scales[head, i]
            shift = shifts[head * width + i]
            for n in range(count):
                miss = slope * (values[i, n] - centre) - shift
                scores[n] -= f32(0.5) * miss * miss
        favourites[head], peak = -1, f32(0)
        for n in range(count):
            if scores[n] > peak:
                favourites[head], peak = n, scores[n]
        matched = f32(0)
        for n in range(count):
            scores[n] = _exp(scores[n] - peak)
            matched += scores[n]
        share = f32(1) / (matched + _exp(-peak))
        for i in range(pooled.shape[1] - 1):
            total = f32(0)
            for n in range(count):
                total += scores[n] * (values[i, n] - centres[head, i])
            pooled[head, i] = total * scales[head, i] * share
        pooled[head, -1] = matched * share
    return True


@register_jitable  # Python's callers then need no compiler.
def layer_shapes(inputs: int, hidden: int, outputs: int) -> tuple[tuple[int, int], ...]:
    """The controller's input, recurrent and output layers, each with its first row of biases.

    The columns of the first two are the input, forget, cell and output gates.
    """
    return (1 + inputs, 4 * hidden), (1 + hidden, 4 * hidden), (1 + hidden, outputs)


@kernel(inline="always")
def _split_layers(weights: Floats, inputs: int, hidden: int) -> tuple[Floats, Floats, Floats]:
    """Flat views of those three layers."""
    first, second, _ = layer_shapes(inputs, hidden, 0)
    rest = weights[first[0] * first[1] :]
    return (
        weights[: first[0] * first[1]],
        rest[: second[0] * second[1]],
        rest[second[0] * second[1] :],
    )


@kernel(fastmath=_FAST, inline="always")
def _gates(inputs: Floats, first: Floats, hidden: Floats, recurrent: Floats, gates: Floats) -> None:
    """Fill in the LSTM's gates, unsquashed."""
    _linear(inputs, first, gates)
    for j in range(gates.size):
        gates[j] += recurrent[j]
    _accumulate(hidden, recurrent[gates.size :], gates)


@kernel(fastmath=_FAST)
def control(inputs: Floats, weights: Floats, state: Floats, outputs: Floats) -> None:
    """One step of an LSTM, whose `state` rows are hidden and cell, then the linear output layer."""
    hidden, cell = state[0], state[1]
    size = hidden.size
    gates = np.empty(4 * size, f32)
    first, recurrent, last = _split_layers(weights, inputs.size, size)
    _gates(inputs, first, hidden, recurrent, gates)
    admit, keep = gates[:size], gates[size : 2 * size]
    proposal, emit = gates[2 * size : 3 * size], gates[3 * size :]
    for j in range(size):
        cell[j] = _sigmoid(keep[j]) * cell[j] + _sigmoid(admit[j]) * _tanh(proposal[j])
    for j in range(size):
        hidden[j] = _sigmoid(emit[j]) * _tanh(cell[j])
    _linear(hidden, last, outputs)


@kernel()
def unroll(inputs: Floats, weights: Floats, states: Floats, outputs: Floats) -> None:
    """`control` on each row of `inputs`. Step t goes from `states[t]` to `states[t + 1]`."""
    for t in range(len(inputs)):
        for j in range(states.shape[2]):
            states[t + 1, 0, j], states[t + 1, 1, j] = states[t, 0, j], states[t, 1, j]
        control(inputs[t], weights, states[t + 1], outputs[t])


@kernel(fastmath=_FAST)
def backpropagate(inputs: Floats, weights: Floats, states: Floats, by_hidden: Floats) -> Floats:
    """Take a gradient by each step's hidden state back through `unroll`, to one by its gates."""
    steps, size = by_hidden.shape
    by_gates = np.empty((steps, 4 * size), f32)
    gates = np.empty(4 * size, f32)
    by_cell, by_later = np.zeros(size, f32), np.zeros(size, f32)
    first, recurrent, _ = _split_layers(weights, inputs.shape[1], size)
    one = f32(1)
    for t in range(steps - 1, -1, -1):
        _gates(inputs[t], first, states[t, 0], recurrent, gates)
        by = by_gates[t]
        for j in range(size):
            admit, keep = _sigmoid(gates[j]), _sigmoid(gates[size + j])
            proposal, emit = _tanh(gates[2 * size + j]), _sigmoid(gates[3 * size + j])
            shown, by_unit = _tanh(states[t + 1, 1, j]), by_hidden[t, j] + by_later[j]
            by_cell[j] += by_unit * emit * (one - shown * shown)
            by[j] = by_cell[j] * proposal * admit * (one - admit)
            by[size + j] = by_cell[j] * states[t, 1, j] * keep * (one - keep)
            by[2 * size + j] = by_cell[j] * admit * (one - proposal * proposal)
            by[3 * size + j] = by_unit * shown * emit * (one - emit)
            by_cell[j] *= keep
        for j in range(size):
            row, total = recurrent[(1 + j) * gates.size :], f32(0)
            for gate in range(gates.size):
                total += row[gate] * by[gate]
            by_later[j] = total
    return by_gates
