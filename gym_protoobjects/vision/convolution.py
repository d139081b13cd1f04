"""The evolvable residual convolution's parameters, and their form for the kernels."""

import numpy as np

CHANNELS = 3
PIXEL_MAX = 255
LEVELS = 256  # the kernels quantise to 8 bits and then keep the top ones
MAX_PARAM = 1000  # far past saturating every colour, yet eight layers cannot overflow a float32


def count_params(kernel_size: int, layers: int) -> int:
    """Each layer has weights ``[out, in, row, column]``, then one bias for each output."""
    return layers * CHANNELS * (CHANNELS * kernel_size**2 + 1)


def check_params(params: np.ndarray) -> None:
    """Raise ValueError unless the kernels can compute with all of these values."""
    largest = np.abs(params).max()
    if not largest <= MAX_PARAM:
        raise ValueError(f"params must be finite and at most {MAX_PARAM} in size, got {largest}")


def fold(params: np.ndarray, kernel_size: int, layers: int) -> np.ndarray:
    """Turn parameters into float32 filters that take pixel values straight to levels out of 256.

    Each filter is a column of weights and then its bias, with the residual ``x +`` added to its
    centre weight. Stacked 1x1 layers are one affine map, (4, 3); 3x3 gives (layers, 28, 3).
    """
    taps = kernel_size**2
    by_layer = params.reshape(layers, -1)
    filters = np.empty((layers, CHANNELS, CHANNELS * taps + 1))
    filters[..., :-1] = by_layer[:, :-CHANNELS].reshape(layers, CHANNELS, -1)
    filters[..., -1] = by_layer[:, -CHANNELS:] * PIXEL_MAX
    filters[..., taps // 2 : -1 : taps] += np.eye(CHANNELS)
    filters[-1] *= LEVELS / PIXEL_MAX
    if kernel_size > 1:
        return np.ascontiguousarray(filters.swapaxes(1, 2), np.float32)
    combined = filters[0]
    for layer in filters[1:]:
        combined = layer[:, :-1] @ combined
        combined[:, -1] += layer[:, -1]
    return np.ascontiguousarray(combined.T, np.float32)
