"""Extraction for a batch of frames, each with its own parameters."""

from threading import get_ident
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gym_protoobjects.vision.convolution import check_params
from gym_protoobjects.vision.extractor import ProtoObjectExtractor, workspace
from gym_protoobjects.vision.kernels import extract_batch


class BatchExtractor:
    """Extractors with the same options, run in one compiled call.

    Attributes:
        members: One extractor for each frame of a batch.
    """

    def __init__(self, count: int, **options: Any) -> None:
        self.members = [ProtoObjectExtractor(**options) for _ in range(count)]
        options = self.members[0].options
        self._reader = self.members[0].reader
        # These follow each member's own parameters, so the members cannot share one call.
        self._apart = options["fixtures"] is not None or not self.members[0].is_fused
        self._settings = options["bits"], options["connectivity"], options["min_side"]
        self._filters = np.stack([member.filters for member in self.members])

    def get_params(self) -> np.ndarray:
        """A copy of the parameters, one row for each member."""
        return np.stack([member.get_params() for member in self.members])

    def set_params(self, params: ArrayLike, index: int | None = None) -> None:
        """Set one row for each member, one vector for all, or with `index` one member's vector."""
        chosen = range(len(self.members)) if index is None else [index]
        given = np.asarray(params, dtype=np.float64)
        shape = len(chosen), self.members[0].num_params
        if given.shape not in (shape, shape[1:]):
            raise ValueError(f"params must have shape {shape[1:]} or {shape}, got {given.shape}")
        check_params(given)  # A bad row must leave every member as it was.
        for i, row in zip(chosen, np.broadcast_to(given, shape), strict=True):
            self.members[i].set_params(row)
            self._filters[i] = self.members[i].filters

    def __call__(self, images: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return all objects, and bounds such that image i has ``[bounds[i] : bounds[i + 1]]``."""
        if len(images) != len(self.members):
            raise ValueError(f"expected {len(self.members)} frames, got {len(images)}")
        if self._apart:
            sets = [member(image) for member, image in zip(self.members, images, strict=True)]
            return np.concatenate(sets), np.cumsum([0, *map(len, sets)])
        first = images[0]
        is_array = type(images) is np.ndarray and images.flags.carray
        if not (is_array and self._reader.read(first) is first):
            images = np.stack([self._reader.read(image) for image in images])
        scratch = workspace(images.shape[1:], get_ident())
        tables = self.members[0].tables(images.shape[1:])
        return extract_batch(images, self._filters, tables, *self._settings, scratch)
