"""Soft attention with several heads, each of which watches for its own kind of object."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray
from pydantic import Field, validate_call

from protoobject_policies.policies import kernels
from protoobject_policies.policies.base import Block
from protoobject_policies.policies.controller import RecurrentPolicy, Size
from protoobject_policies.policies.mirror import Reflection
from protoobject_policies.policies.tokens import NOT_FINITE, token_form

Finite = Annotated[float, Field(allow_inf_nan=False)]
Head = Annotated[
    Mapping[str, tuple[Finite, Annotated[Finite, Field(ge=1e-6)]]], Field(min_length=1)
]

_THIRDS = (-2 / 3, 0, 2 / 3)
_GRID = tuple({"x": (x, 1 / 3), "y": (y, 1 / 3)} for y in _THIRDS for x in _THIRDS)
# A perfect match starts with e**2 times the weight of "nothing here", so one object fills a head.
_START_BIAS = 2.0
_HEAD_BLOCKS = ("head_bias", "head_gain", "head_shift")


class PoolingPolicy(RecurrentPolicy):
    """Each head averages the objects that match it, and an LSTM acts on the averages.

    A head names some columns, each with a centre and a width. It measures an object as `u =
    (column - centre) / width` and scores it `s = bias - sum((gain * u - shift)**2) / 2`. The
    weights are a softmax over these scores and one empty slot that scores 0. The controller gets
    the weighted sums of `u` for the `transfer` columns, and the total weight. Bias, gains and
    shifts evolve. Unlike hard attention this changes smoothly as objects come, go and swap ranks,
    and it brings a column that hardly varies, such as a small object's size, to a usable scale.

    Args:
        observation_space: Of `ProtoObjectObservation`, in either form.
        action_space: Any `Box`, `Discrete`, `MultiDiscrete` or `MultiBinary`.
        heads: For each head, `{column: (centre, width)}`. By default, a 3x3 grid over x and y.
        transfer: The columns that reach the controller; 0 from a head that does not name one.
        mirror: As for `AttentionPolicy`. Each head is tied to the one that mirrors it.
        hidden: The number of LSTM units.
        initial_action: The `Box` action of the untrained policy. By default, the centre.
    """

    @validate_call(config={"arbitrary_types_allowed": True})
    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        heads: Annotated[Sequence[Head], Field(min_length=1, max_length=256)] = _GRID,
        transfer: Sequence[str] = ("x", "y"),
        mirror: Sequence[int] | None = None,
        hidden: Size = 16,
        initial_action: Sequence[float] | None = None,
    ) -> None:
        self._form = token_form(observation_space)
        named = {name for head in heads for name in head}
        names = [*transfer, *sorted(named - set(transfer))]  # The kernel transfers the first ones.
        self._columns = np.array(self._form.indices(names), np.int64)
        rulers = [[head.get(name, (0, np.inf)) for name in names] for head in heads]
        centres, widths = np.moveaxis(np.array(rulers), -1, 0)
        self._rulers = np.array([centres, 1 / widths], np.float32)
        self._favourites = np.full(len(heads), -1)
        encoder = {
            "head_bias": Block(np.full(len(heads), _START_BIAS), 4.0, smooth=True),
            "head_gain": Block(np.ones(centres.shape), 2.0, smooth=True),
            "head_shift": Block(np.zeros(centres.shape), 2.0, smooth=True),
        }
        inputs = len(heads) * (len(transfer) + 1)
        super().__init__(observation_space, action_space, encoder, inputs, hidden, initial_action)
        self._pooled = self.inputs.reshape(len(heads), -1)
        if mirror is not None:
            columns = Reflection.of_columns(names)
            twins = _twins(centres, widths, columns.signs)
            gains = twins.by(Reflection.swapping(columns.order))
            pooled = Reflection.flipping([*columns.signs[: len(transfer)], 1])
            self._tie(
                Reflection.joined([twins, gains, twins.by(columns)]), twins.by(pooled), mirror
            )

    def encode(self, observation: Any) -> NDArray[np.float32]:
        """Return the objects as they are, since what the heads make of them is learned."""
        return self._form.rows(observation).copy()

    def respond(self, record: NDArray) -> None:
        """Pool the objects under each head, and step the controller on the result."""
        self._pool(record, self._pooled)
        super().respond(self.inputs)

    def _pool(self, tokens: NDArray, pooled: NDArray) -> None:
        favourites = self._favourites
        if not kernels.pool(tokens, self._columns, self._rulers, self.encoder, pooled, favourites):
            raise ValueError(NOT_FINITE)

    def inputs_for(
        self, records: Sequence[NDArray]
    ) -> tuple[NDArray, Callable[[NDArray], NDArray]]:
        """Return the controller's inputs, and what takes a gradient by them to the heads."""
        pooled = np.empty((len(records), *self._pooled.shape), np.float32)
        for tokens, row in zip(records, pooled, strict=True):
            self._pool(tokens, row)

        def backward(by_inputs: NDArray) -> NDArray:
            # Tokens run along the last axis, since NumPy is slow along a short one.
            bias, gain, shift = (self.block(name).T[..., None] for name in _HEAD_BLOCKS)
            centres, scales = self._rulers.transpose(0, 2, 1)[..., None]
            steps = np.repeat(np.arange(len(records)), [*map(len, records)])
            tokens = np.concatenate(records).T[self._columns, None]
            measures = np.multiply(tokens - centres, scales, order="C")  # [column, head, token]
            misses = gain * measures - shift
            odds = np.exp(bias - (misses**2).sum(axis=0) / 2, dtype=np.float64)
            totals = 1 + np.array([np.bincount(steps, head, len(records)) for head in odds])
            # A softmax's gradient: each token's weight, times how far it lies from the mean.
            by_pooled = by_inputs.reshape(pooled.shape).T
            by_scores = (by_pooled[-1] - (by_pooled * pooled.T).sum(axis=0)).take(steps, axis=1)
            given = measures[: len(by_pooled) - 1]
            by_scores += (by_pooled[:-1].take(steps, axis=2) * given).sum(axis=0)
            by_scores *= odds / totals.take(steps, axis=1)
            by_shifts = by_scores * misses
            parts = (by_scores, -by_shifts * measures, by_shifts)
            return np.concatenate([part.sum(axis=-1).T.ravel() for part in parts])

        return pooled.reshape(len(records), -1), backward

    def attended(self) -> list[int]:
        """Return each head's best match in the latest `act`, where it outscored the empty slot."""
        return list(dict.fromkeys(self._favourites[self._favourites >= 0].tolist()))


def _twins(centres: NDArray, widths: NDArray, signs: NDArray) -> Reflection:
    """Pair each head with the one that looks at its mirror image."""
    heads, images = (np.hstack([c, widths]).tolist() for c in (centres, centres * signs))
    for number, image in enumerate(images):
        if heads.count(image) != 1:
            raise ValueError(f"mirror needs exactly one head that is the image of head {number}")
    return Reflection.swapping([heads.index(image) for image in images])
