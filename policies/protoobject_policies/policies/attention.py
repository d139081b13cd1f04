"""The agent of Pinto and Tavares (2025): self-attention picks tokens, and an LSTM acts on them."""

from collections.abc import Sequence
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


class AttentionPolicy(RecurrentPolicy):
    """Hard self-attention over a set of tokens, then an LSTM.

    The defaults are the paper's: with three outputs and the wrapper's 12, that is 1,406 parameters.

    Args:
        observation_space: Of `ProtoObjectObservation`, in either form, or of `PatchObservation`.
        action_space: Any `Box`, `Discrete`, `MultiDiscrete` or `MultiBinary`.
        k: How many tokens reach the controller.
        d: The size of a query and of a key.
        hidden: The number of LSTM units.
        transfer: The columns of a chosen token that the controller gets, by name or by index. For
            any other function of the chosen tokens, override `transfer_function`.
        grid: `(rows, columns)`, for tokens that lie on a grid as patches do. The controller then
            gets each chosen token's place, as x and y in [-1, 1], in place of `transfer`.
        prelu: Whether PReLU layers come before and after the queries and keys.
        initial_action: The `Box` action of the untrained policy. By default, the centre.
        mirror: Declares that the task is the same with left and right exchanged, and says what that
            does to an action: for a `Box`, each entry's sign; for a `Discrete`, each action's
            image. The controller's weights are then tied in pairs, so that whatever it learns about
            one side holds for the other. The architecture and its cost stay the same.
    """

    @validate_call(config={"arbitrary_types_allowed": True})
    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        k: Size = 1,
        d: Size = 2,
        hidden: Size = 16,
        transfer: Annotated[Sequence[str | int], Field(min_length=1)] = ("x", "y"),
        grid: tuple[Size, Size] | None = None,
        prelu: bool = True,
        initial_action: Sequence[float] | None = None,
        mirror: Sequence[int] | None = None,
    ) -> None:
        self._form = token_form(observation_space)
        self._width = len(self._form.columns)
        self._d = d
        self._places = None if grid is None else _grid_places(grid, observation_space)
        if grid is None and {"x", "y"} & set(transfer) and not any(self._form.columns):
            raise ValueError(
                "these tokens have no columns called x and y. For patches, pass "
                "grid=(rows, columns); for tokens of your own, see gym_protoobjects.ObjectForm"
            )
        self._columns = np.array(self._form.indices(transfer if grid is None else ()), np.int64)
        self._chosen = np.full(k, -1)
        self._features = np.zeros(k * self._columns.size, np.float32)
        inputs = np.size(self.transfer_function(self._features, self._chosen))

        attention = {
            "attention_bias": Block(np.zeros(2 * d), 8.0),
            "attention": Block(np.zeros((2 * d, self._width)), 27 / np.sqrt(self._width)),
            # A slope of 0 would erase the size features, which lie near -1.
            "slopes": Block(np.ones(self._width + 2 * d if prelu else 0), 2.0),
        }
        super().__init__(observation_space, action_space, attention, inputs, hidden, initial_action)
        if mirror is not None:
            if inputs != self._features.size:
                raise ValueError("mirror needs the controller's input to be the `transfer` columns")
            names = [self._form.columns[column] for column in self._columns]
            free = Reflection.swapping(range(self.encoder.size))
            self._tie(free, Reflection.of_columns(names * k), mirror)

    def inherit(self, other: Any) -> None:
        """As for any policy, but `transfer` may have gained columns, whose weights start at 0."""
        self._check_like(other, "transfer", "initial_action")
        mine, theirs = self._columns.tolist(), other._columns.tolist()
        if mine == theirs:
            self.set_params(other.params)
            return
        if not set(theirs) <= set(mine):
            raise ValueError(f"its policy transfers {other.options['transfer']}")
        for name in self.blocks.keys() - {"input"}:
            self.block(name)[:] = other.block(name)
        weights = self.block("input").reshape(self._chosen.size, len(mine), -1)
        weights[:] = 0
        kept = [mine.index(column) for column in theirs]
        weights[:, kept] = other.block("input").reshape(self._chosen.size, len(theirs), -1)

    def encode(self, observation: Any) -> NDArray[np.float32]:
        """Choose the top k tokens, and return the controller's input."""
        tokens = self._form.rows(observation)
        features, chosen = np.empty(self._features.size, np.float32), self._chosen
        if not kernels.attend(tokens, self.encoder, self._d, self._columns, chosen, features):
            raise ValueError(NOT_FINITE)
        inputs = self.transfer_function(features, chosen)
        if inputs is not features:
            inputs = np.array(inputs, np.float32).reshape(self.inputs.size)
        return inputs

    def transfer_function(self, features: NDArray, rows: NDArray) -> NDArray:
        """Return the controller's input, always of one size.

        Args:
            features: The `transfer` columns of each of the k tokens, end to end; 0 if missing.
            rows: Where the k tokens stand in the observation; -1 if missing.
        """
        return features if self._places is None else self._places[rows]

    def importance(self, observation: Any) -> NDArray[np.float32]:
        """Return the attention that each token receives. The values sum to their number."""
        return kernels.importance(self._form.rows(observation), self.encoder, self._d)

    def weigh(self, observation: Any) -> NDArray:
        """Return the chosen tokens' shares of the attention. The others never reach the LSTM."""
        shares = self.importance(observation).astype(np.float64)
        shares[np.argsort(-shares, kind="stable")[self._chosen.size :]] = 0
        return shares / (shares.sum() or 1)

    def attended(self) -> list[int]:
        """Return the rows that the latest `act` chose, most important first."""
        return self._chosen[self._chosen >= 0].tolist()


def _grid_places(grid: tuple[int, int], space: Space) -> NDArray[np.float32]:
    """Each cell's centre, with a last row of zeros for the index of a missing token, -1."""
    rows, columns = grid
    if space.shape is None or space.shape[0] != rows * columns:
        raise ValueError(f"a {rows}x{columns} grid does not match the observations, {space}")
    y, x = np.indices(grid).reshape(2, -1) + 0.5
    places = np.column_stack([2 * x / columns - 1, 2 * y / rows - 1])
    return np.vstack([places, [0, 0]]).astype(np.float32)
