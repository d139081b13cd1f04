"""The general policy: each object switches on a few rows of a table, and two layers follow."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from gymnasium import Space
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, validate_call

from gym_protoobjects.vision.colours import check_colours, pack, to_bytes
from protoobject_policies.policies import cues, table_kernels
from protoobject_policies.policies.actions import ActionMap
from protoobject_policies.policies.base import Block
from protoobject_policies.policies.tokens import NOT_FINITE, token_form
from protoobject_policies.policies.trainable import Climb, Model, Stretch, TrainablePolicy

_GRID = 64  # A saved table's entries are multiples of one in this many, so that they compress.
_START_BIAS = 0.1  # The table starts at zero, where its units must be on in order to learn.


class TablePolicy(TrainablePolicy):
    """Sums a table's rows for the cues that the objects give, then applies ReLU and two layers.

    A cue is a coarse fact about one object: its colour or size, its offset from the player, where
    it is heading. Rows start at zero, so a cue that was never seen changes nothing. A learned gate
    for each colour and kind of cue turns down those that are only noise. The policy remembers
    only its last few actions, and how long the episode has lasted.

    Args:
        observation_space: Of `EgocentricObservation` around `ObjectVelocityObservation`, whose
            `full_speed` should be 0.15.
        action_space: Any `Box`, `Discrete`, `MultiDiscrete` or `MultiBinary`.
        rows: Of the table. Cues share them by hashing.
        width: The numbers in a row.
        hidden: The units of the next layer.
        grain: How far things move in a step, as a share of the frame's width. Offsets and
            velocities are told apart about this finely.
        colours: The only colours to tell apart, as "#rrggbb", for a game that changes the others.
        seed: Of the layers' starting weights.
        levels: Each number of a bounded `Box` action is a choice among so many, which is learned
            much faster than a smooth one. 0 makes it smooth.
    """

    @validate_call(config={"arbitrary_types_allowed": True})
    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        rows: Annotated[int, Field(ge=1, le=2**cues.ROW_BITS)] = 2**15,
        width: Annotated[int, Field(ge=1, le=1024)] = 64,
        hidden: Annotated[int, Field(ge=1, le=1024)] = 128,
        grain: Annotated[float, Field(ge=1e-5, le=1)] = 0.0125,
        colours: Sequence[str] | None = None,
        seed: Annotated[int, Field(ge=0, lt=2**32)] = 0,
        levels: Annotated[int, Field(ge=0, le=101)] = 3,
    ) -> None:
        if levels == 1:
            raise ValueError("levels must be 0, or 2 or more")
        self._form = token_form(observation_space)
        if lacking := [name for name in cues.COLUMNS if name not in self._form.columns]:
            raise ValueError(
                f"TablePolicy needs the columns {', '.join(lacking)}; put "
                "ObjectVelocityObservation and EgocentricObservation around the objects"
            )
        self._columns = np.array(self._form.indices(cues.COLUMNS))
        self._known = pack(to_bytes(check_colours("colours", colours or ())))
        self._grain, self._rows = 160 * grain, rows
        actions = ActionMap(action_space, levels)
        weights = np.random.RandomState(seed).standard_normal((width, hidden))
        blocks = {
            "table": Block(np.broadcast_to(np.float32(0), (rows, width))),
            "table_bias": Block(np.full(width, _START_BIAS), smooth=True),
            "hidden": Block(weights * np.sqrt(2 / width), smooth=True),
            "hidden_bias": Block(np.zeros(hidden), smooth=True),
            "output": Block(np.zeros((hidden, actions.size)), smooth=True),
            "output_bias": Block(np.zeros(actions.size), smooth=True),
            "gates": Block(np.ones(cues.GATES)),
        }
        memory = np.zeros((actions.parts, cues.MEMORY), np.int64)
        super().__init__(observation_space, action_space, blocks, memory, levels)
        self.layers = tuple(map(self.block, blocks))

    def encode(self, observation: Any) -> NDArray[np.int32]:
        """Return the cues."""
        objects = self._form.rows(observation)
        found = cues.find_cues(
            objects, self._columns, self._known, self._grain, self._rows, self.memory
        )
        if not found.size:
            raise ValueError(NOT_FINITE)
        return found

    def respond(self, record: NDArray) -> None:
        """Fill in the outputs."""
        table_kernels.respond(record, self.layers, self.outputs)

    def act(self, observation: Any) -> Any:
        """Return the action, and remember it."""
        action = super().act(observation)
        cues.remember(self.memory, self.actions.coarsely(self.drawn))
        return action

    def rounded(self, params: NDArray) -> NDArray:
        """Return the parameters with the table on a coarse grid."""
        table = params[: self.layers[0].size]
        return np.concatenate([np.rint(table * _GRID) / _GRID + 0, params[table.size :]])

    def model(self, settings: Any) -> Model:
        """Return the model, whose critic reads the last hidden layer."""
        return _TableModel(self)


_TABLE_RATE = 6.0  # times that of the layers
_CRITIC_WEIGHT = 0.5
_GATE_RATE, _GATE_MOMENTUM, _GATE_RANGE = 0.025, 0.98, (0.1, 2.0)


class _TableModel(Model):
    """Adam for the layers, and RMSprop with one moment a row for those rows that a batch uses."""

    def __init__(self, policy: TablePolicy) -> None:
        self._policy, self._table = policy, policy.layers[0]
        self._gates = policy.block("gates")
        self._dense = policy.params[self._table.size : -self._gates.size]
        hidden = len(policy.block("output"))
        self._arrays: dict[str, NDArray] = {
            "critic": np.zeros(hidden + 1, np.float32),
            "moments": np.zeros((2, self._dense.size + hidden + 1), np.float32),
            "row_moments": np.zeros((len(self._table), 2), np.float32),
            "gate_moments": np.zeros((2, self._gates.size), np.float32),
            "sightings": np.zeros(len(self._table), np.float32),
            "updates": np.zeros(1, np.int64),
        }
        self._scratch = table_kernels.make_scratch(*self._table.shape)

    def load(self, stretches: Sequence[Stretch], choices: NDArray) -> tuple[NDArray, NDArray]:
        records = [record for stretch in stretches for record in stretch.records]
        self._cues, self._bounds = np.concatenate(records), np.cumsum([0, *map(len, records)])
        acted = [np.arange(len(x.records)) < len(x.rewards) for x in stretches]
        self._acted = np.flatnonzero(np.concatenate(acted))
        self._is_fresh = True
        return self.run(np.arange(len(records)))[:2]

    def novelty(self) -> NDArray:
        return table_kernels.novelty(self._cues, self._bounds, self._arrays["sightings"])

    def batches(self, count: int, rng: np.random.Generator) -> list[NDArray]:
        return np.array_split(rng.permutation(self._acted), min(count, len(self._acted)))

    def run(self, batch: NDArray) -> tuple[NDArray, NDArray, Climb]:
        arrays, critic = self._arrays, self._arrays["critic"]
        first, second, outputs = table_kernels.forward(
            self._cues, self._bounds, batch, self._policy.layers
        )

        def climb(by_outputs: NDArray, by_values: NDArray, rate: float) -> None:
            by_outputs = (by_outputs / len(batch)).astype(np.float32)
            by_values = (by_values * _CRITIC_WEIGHT / len(batch)).astype(np.float32)
            by_sums, gradient = table_kernels.backward(
                first, second, by_outputs, by_values, self._policy.layers, critic
            )
            arrays["updates"] += 1
            if self._is_fresh:
                self._climb_gates(batch, by_sums)
            step = table_kernels.adam(gradient, arrays["moments"], arrays["updates"][0], rate)
            self._dense += step[: self._dense.size]
            critic[:] += step[self._dense.size :]
            rows = table_kernels.gather(
                self._cues, self._bounds, batch, by_sums, self._gates, self._scratch
            )
            table_kernels.rmsprop(
                self._table, rows, self._scratch, arrays["row_moments"], _TABLE_RATE * rate
            )

        return outputs, second @ critic[:-1] + critic[-1], climb

    def _climb_gates(self, batch: NDArray, by_sums: NDArray) -> None:
        """Only steps not yet learned from can show whether a kind of cue is more than noise."""
        self._is_fresh = False
        gradient = table_kernels.gate_gradient(
            self._cues, self._bounds, batch, by_sums, self._table, self._gates
        )
        used, moments = np.flatnonzero(gradient), self._arrays["gate_moments"]
        moments[:, used] *= _GATE_MOMENTUM
        moments[:, used] += [gradient[used] ** 2, np.ones(len(used))]
        step = _GATE_RATE * gradient[used] / (np.sqrt(np.divide(*moments[:, used])) + 1e-12)
        self._gates[used] = (self._gates[used] * np.exp(step)).clip(*_GATE_RANGE)

    def state(self) -> Mapping[str, ArrayLike]:
        return {name: array.copy() for name, array in self._arrays.items()}

    def restore(self, state: Mapping[str, NDArray]) -> None:
        for name, array in self._arrays.items():
            array[...] = state[name]
