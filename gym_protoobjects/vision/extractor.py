"""A frame in, one descriptor for each patch of uniform colour out."""

from copy import deepcopy
from functools import lru_cache
from threading import get_ident
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gym_protoobjects.vision import convolution
from gym_protoobjects.vision.checks import one_of, whole_number
from gym_protoobjects.vision.frames import FrameReader
from gym_protoobjects.vision.kernels import MAX_LAYERS, MAX_SIDE, extract, make_workspace
from gym_protoobjects.vision.stages import Stages, trace


@lru_cache(maxsize=4)
def workspace(shape: tuple[int, ...], thread: int) -> np.ndarray:
    """Scratch memory that a thread's extractors share: fresh pages cost more than labelling."""
    return make_workspace(*shape[:2])


class _SharedList(list[float]):
    """A list that a deep copy refers to. Each Gymnasium wrapper keeps such a copy of the spec."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


class ProtoObjectExtractor:
    """Segment a frame into proto-objects and describe each by the 11 `FEATURES`.

    Args:
        size: (height, width) to resize frames to. By default they keep their own size.
        bits: Bits kept of each colour channel, 1 to 8.
        kernel_size: Side of the residual convolution's filters, 1 or 3.
        layers: Residual convolutions applied in turn, 1 to 8.
        connectivity: 8 joins pixels that touch at a corner, 4 does not.
        min_side: Regions narrower or lower than this many pixels are dropped.
        params: The convolution's parameters. All zero by default, which keeps the plain colours.

    Attributes:
        params: The one list that holds the parameters. Change it with `set_params` only.
        filters: The parameters in the form that the kernels take.

    Example:
        >>> frame = np.zeros((96, 96, 3), np.uint8)
        >>> frame[10:20, 30:50] = 255
        >>> ProtoObjectExtractor()(frame).shape
        (2, 11)
    """

    def __init__(
        self,
        size: tuple[int, int] | None = None,
        bits: int = 1,
        kernel_size: int = 1,
        layers: int = 1,
        connectivity: int = 8,
        min_side: int = 2,
        params: ArrayLike | None = None,
    ) -> None:
        self._reader = FrameReader(size)
        self._bits = whole_number("bits", bits, 1, 8)
        self._kernel_size = one_of("kernel_size", kernel_size, (1, 3))
        self._layers = whole_number("layers", layers, 1, MAX_LAYERS)
        self._connectivity = one_of("connectivity", connectivity, (4, 8))
        self._min_side = whole_number("min_side", min_side, 1, MAX_SIDE)
        self.params = _SharedList()
        self.set_params(np.zeros(self.num_params) if params is None else params)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        memo[id(self.params)] = _SharedList(self.params)  # A copy has parameters of its own.
        twin = object.__new__(type(self))
        vars(twin).update(deepcopy(vars(self), memo))
        return twin

    @property
    def options(self) -> dict[str, Any]:
        """The constructor's arguments other than `params`, as plain Python values."""
        return {
            "size": self._reader.size,
            "bits": self._bits,
            "kernel_size": self._kernel_size,
            "layers": self._layers,
            "connectivity": self._connectivity,
            "min_side": self._min_side,
        }

    @property
    def num_params(self) -> int:
        """12 for each 1x1 layer, 84 for each 3x3 layer."""
        return convolution.count_params(self._kernel_size, self._layers)

    def get_params(self) -> np.ndarray:
        """A copy of the parameters: for each layer, weights [out, in, row, column], then biases."""
        return np.array(self.params)

    def set_params(self, params: ArrayLike) -> None:
        """Replace the parameters with a copy of a flat vector of `num_params` finite numbers."""
        vector = np.array(params, dtype=np.float64)
        if vector.shape != (self.num_params,):
            raise ValueError(f"params must have shape ({self.num_params},), got {vector.shape}")
        convolution.check_params(vector)
        self.params[:] = vector.tolist()
        self.filters = convolution.fold(vector, self._kernel_size, self._layers)

    def __call__(self, frame: ArrayLike) -> np.ndarray:
        """Describe a frame: grey, RGB or RGBA; integers in [0, 255] or floats in [0, 1].

        Returns:
            A new float32 array (N, 11) in [-1, 1], ordered by each object's first pixel.
        """
        rgb = self._reader.read(frame)
        scratch = workspace(rgb.shape, get_ident())
        return extract(rgb, self.filters, self._bits, self._connectivity, self._min_side, scratch)

    def stages(self, frame: ArrayLike) -> Stages:
        """Like a call, but return the output of every stage."""
        rgb = self._reader.read(frame)
        return trace(rgb, self.filters, self._bits, self._connectivity, self._min_side)
