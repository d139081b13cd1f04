"""A frame in, one descriptor for each patch of uniform colour out."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import lru_cache, partial
from threading import get_ident
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gym_protoobjects.vision import colours, convolution, kernels
from gym_protoobjects.vision.checks import one_of, whole_number
from gym_protoobjects.vision.fixtures import check_fixtures, paint_fixtures
from gym_protoobjects.vision.frames import FrameReader, image_size
from gym_protoobjects.vision.kernels import MAX_LAYERS, MAX_SIDE, NO_TABLES, Tables, make_workspace
from gym_protoobjects.vision.specks import check_specks, without_specks
from gym_protoobjects.vision.sprites import check_sprites, join
from gym_protoobjects.vision.stages import Stages, boxes_of, quantise, run_stages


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
        crop: (top, bottom, left, right): only these rows and columns of a frame are seen.
        smooth: Side of a median filter that takes texture and noise away: 1 for none, 3 or 5.
        palette: Colours, as "#rrggbb", or groups of them. After the convolution each pixel becomes
            the nearest one, or the first of that one's group.
        fixtures: For each colour, the boxes of [top, bottom, left, right] where walls and markings
            have it. A thing of the same colour stays apart from them, and tiny ones are dropped.
        sprites: For each known colour, whether its small regions are pieces of a sprite, as those
            of any other colour are. Pieces that touch become one object.
        specks: For each colour, the area in pixels up to which its regions are dropped.

    Attributes:
        params: The one list that holds the parameters. Change it with `set_params` only.
        is_fused: Whether `kernels.extract` does all the work.
        reader: Crops, resizes and smooths a frame.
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
        *,
        crop: Sequence[int | None] | None = None,
        smooth: int = 1,
        palette: Sequence[str | Sequence[str]] | None = None,
        fixtures: Mapping[str, Sequence[Sequence[int]]] | None = None,
        sprites: Mapping[str, bool] | None = None,
        specks: Mapping[str, int] | None = None,
    ) -> None:
        self.reader = FrameReader(size, crop, smooth)
        self._bits = whole_number("bits", bits, 1, 8)
        self._kernel_size = one_of("kernel_size", kernel_size, (1, 3))
        self._layers = whole_number("layers", layers, 1, MAX_LAYERS)
        self._connectivity = one_of("connectivity", connectivity, (4, 8))
        self._min_side = whole_number("min_side", min_side, 1, MAX_SIDE)
        self._palette = colours.check_palette(palette)
        self._fixtures = check_fixtures(fixtures)
        self._sprites = check_sprites(sprites)
        self._joins = np.array([*(self._sprites or {}).values()], np.bool_)
        self._specks = check_specks(specks)
        self._speck_areas = np.array([*(self._specks or {}).values()], np.int32)
        self.is_fused = self._sprites is None and self._specks is None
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
            "size": self.reader.size,
            "bits": self._bits,
            "kernel_size": self._kernel_size,
            "layers": self._layers,
            "connectivity": self._connectivity,
            "min_side": self._min_side,
            "crop": self.reader.crop,
            "smooth": self.reader.smooth,
            "palette": self._palette,
            "fixtures": self._fixtures,
            "sprites": self._sprites,
            "specks": self._specks,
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
        if self.params != vector.tolist():
            self.params[:] = vector.tolist()
            self.filters = convolution.fold(vector, self._kernel_size, self._layers)
            self._shape: tuple[int, ...] | None = None

    def tables(self, shape: tuple[int, ...]) -> Tables:
        """Return the kernels' tables for frames of this shape, under the present parameters."""
        if shape != self._shape:
            self._tables = NO_TABLES
            if self._palette:
                table = colours.palette_table(tuple(map(tuple, self._palette)))
                self._tables = table, *NO_TABLES[1:]
            self._known = self._seen_as(list(self._sprites or ()))
            self._speck_codes = self._seen_as(list(self._specks or ()))
            if self._fixtures:
                boxes: dict[int, list[list[int]]] = {}
                codes = self._seen_as(list(self._fixtures)).tolist()
                for code, each in zip(codes, self._fixtures.values(), strict=True):
                    boxes[code] = boxes.get(code, []) + each
                self._tables = self._tables[0], *paint_fixtures(boxes, *shape[:2])
            self._shape = shape
        return self._tables

    def _seen_as(self, named: list[str]) -> np.ndarray:
        """The codes that wide patches of these colours get."""
        if not named:
            return np.empty(0, np.int32)
        side = 2 * MAX_LAYERS + 1
        patches = np.repeat(colours.to_bytes(named), side, axis=0)[None]
        return quantise(patches, self.filters, self._tables, self._bits)[
            0, side // 2 :: side
        ].copy()

    def __call__(self, frame: ArrayLike) -> np.ndarray:
        """Describe a frame: grey, RGB or RGBA; integers in [0, 255] or floats in [0, 1].

        Returns:
            A new float32 array (N, 11) in [-1, 1], ordered by each object's first pixel.
        """
        rgb = self.reader.read(frame)
        if not self.is_fused:
            regions, chosen = self._regions(rgb)
            return kernels.describe(regions, chosen, len(rgb), rgb.shape[1], self._bits)
        tables, scratch = self.tables(rgb.shape), workspace(rgb.shape, get_ident())
        return kernels.extract(
            rgb, self.filters, tables, self._bits, self._connectivity, self._min_side, scratch
        )

    def locate(self, frame: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Like a call, but also return each object's left, top, width and height in `frame`."""
        rgb = self.reader.read(frame)
        regions, chosen = self._regions(rgb)
        rows, columns = self.reader.window(*image_size(np.shape(frame)))
        scale = (columns.stop - columns.start) / rgb.shape[1], (rows.stop - rows.start) / len(rgb)
        boxes = boxes_of(regions[chosen]) * np.tile(scale, 2) + (columns.start, rows.start, 0, 0)
        return kernels.describe(regions, chosen, len(rgb), rgb.shape[1], self._bits), boxes

    def _regions(self, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All regions, and the numbers of those that are objects."""
        tables, scratch = self.tables(rgb.shape), workspace(rgb.shape, get_ident())
        regions = kernels.survey(
            rgb, self.filters, tables, self._bits, self._connectivity, 1, scratch
        )
        return regions, self._choose(rgb, regions, scratch)[1]

    def _choose(
        self, rgb: np.ndarray, regions: np.ndarray, scratch: np.ndarray
    ) -> tuple[np.ndarray | None, np.ndarray]:
        """The region that each has joined, if any join, and those that are objects."""
        owners = None
        if self._sprites is not None:
            owners = join(regions, self._known, self._joins, len(rgb), rgb.shape[1])
        chosen = kernels.select(regions, self._min_side, scratch)
        if self._specks:
            chosen = without_specks(regions, chosen, self._speck_codes, self._speck_areas)
        return owners, chosen

    def stages(self, frame: ArrayLike) -> Stages:
        """Like a call, but return the output of every stage."""
        rgb = self.reader.read(frame)
        settings = self.tables(rgb.shape), self._bits, self._connectivity
        return run_stages(rgb, self.filters, *settings, partial(self._choose, rgb))
