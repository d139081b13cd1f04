"""The interface between a policy and everything that trains, saves or plays it."""

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium import Space
from gymnasium.spaces import flatten
from numpy.typing import ArrayLike, NDArray

from gym_protoobjects import ObjectForm
from protoobject_policies.options import signature_of
from protoobject_policies.policies import memory
from protoobject_policies.values import alike

MAX_PARAMS = 10_000_000
_FIXED = {"observation_space", "action_space", "options", "blocks", "params"}


def check_params(vector: ArrayLike, size: int) -> NDArray[np.float32]:
    """Return `vector` as float32, having made sure that it is `size` finite numbers."""
    with np.errstate(over="ignore"):
        params = np.asarray(vector, dtype=np.float32)
    if params.shape != (size,):
        raise ValueError(f"expected a vector of {size} parameters, got shape {params.shape}")
    if not np.isfinite(params).all():
        raise ValueError(f"parameter {np.argmin(np.isfinite(params))} is not a finite number")
    return params


class Block(NamedTuple):
    """Parameters that belong together: where they start, and how far evolution moves them.

    Attributes:
        start: The starting values, in any shape.
        step_size: A factor on the optimiser's sigma.
        smooth: Whether the policy's `outputs` follow these parameters smoothly, as they do a
            layer's weights but not a hard choice's. Only such blocks join a `Subspace`.
    """

    start: NDArray
    step_size: float = 1.0
    smooth: bool = False


class Policy(ABC):
    """A function from observations to actions, with all that it learns in one flat vector.

    A subclass is built as `cls(observation_space, action_space, **options)`, with options that JSON
    can hold. It passes its starting parameters to this constructor, as one array or as named
    `Block`s, and implements `act`. The options are recorded here, so that workers and saved agents
    can build it again.

    Example:
        >>> class Constant(Policy):
        ...     def __init__(self, observation_space, action_space):
        ...         super().__init__(observation_space, action_space, np.zeros(action_space.n))
        ...
        ...     def act(self, observation):
        ...         return int(self.params.argmax())

    Attributes:
        params: The parameters. `set_params` writes into this array, so views of it stay valid.
        blocks: The parts of `params`, in order and by name. A plain array is called "policy".
        outputs: The real numbers behind the latest action. Only smooth blocks need them.
        temperature: At 0 the policy takes its best action. Above, one that can draws it at random.
        options: The keyword arguments that the policy was built with, defaults included.
    """

    options: dict[str, Any]
    outputs: NDArray
    temperature = 0.0

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        policy = super().__new__(cls)
        signature = signature_of(cls.__init__)
        call = signature.bind(policy, *args, **kwargs)
        call.apply_defaults()
        policy.options = {}
        _self, _observations, _actions, *options = call.arguments.items()
        for name, value in options:
            gathers = signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
            policy.options.update(value if gathers else {name: value})
        return policy

    def __init__(
        self, observation_space: Space, action_space: Space, params: ArrayLike | Mapping[str, Block]
    ) -> None:
        self.observation_space = observation_space
        self.action_space = action_space
        self.blocks = params if isinstance(params, Mapping) else {"policy": Block(np.array(params))}
        starts = [block.start for block in self.blocks.values()]
        if (size := sum(start.size for start in starts)) > MAX_PARAMS:
            raise ValueError(f"a policy has at most {MAX_PARAMS:,} parameters, got {size:,}")
        self.params = np.concatenate([start.ravel() for start in starts], dtype=np.float32)

    @property
    def num_params(self) -> int:
        """The length of the parameter vector."""
        return self.params.size

    def get_params(self) -> NDArray[np.float32]:
        """Return a copy of the parameters."""
        return self.params.copy()

    def set_params(self, vector: ArrayLike) -> None:
        """Replace the parameters."""
        self.params[:] = check_params(vector, self.num_params)

    def inherit(self, other: Policy) -> None:
        """Take the parameters of a policy of the same class and options, as a warm start."""
        self._check_like(other)
        self.set_params(other.params)

    def _check_like(self, other: Policy, *except_for: str) -> None:
        mine, theirs = ({"class": type(p).__name__, **p.options} for p in (self, other))
        if self.action_space != other.action_space:
            raise ValueError(f"it acts in {other.action_space}, and this in {self.action_space}")
        seen, shown = (_layout(p.observation_space) for p in (other, self))
        if seen != shown:
            raise ValueError(f"it observes {seen}, and this {shown}")
        for key, value in mine.items():
            if key not in except_for and not alike(theirs.get(key), value):
                raise ValueError(f"its policy's {key} is {theirs.get(key)}, not {value}")

    def seed(self, seed: int) -> None:  # noqa: B027 - a policy that never draws has nothing to do
        """Fix the draws of the coming episode."""

    def reset(self) -> None:  # noqa: B027 - a policy with no memory has nothing to do here
        """Forget the previous episode."""

    @abstractmethod
    def act(self, observation: Any) -> Any:
        """Return the action for this observation."""

    def block(self, name: str) -> NDArray[np.float32]:
        """Return one block's present parameters, as a view in the block's own shape."""
        ends = np.cumsum([block.start.size for block in self.blocks.values()])
        parts = dict(zip(self.blocks, np.split(self.params, ends[:-1]), strict=True))
        return parts[name].reshape(self.blocks[name].start.shape)

    def attended(self) -> Sequence[int]:
        """Return the rows of the latest observation that the policy chose, best first."""
        return []

    def weigh(self, observation: Any) -> NDArray:
        """Return each object's share in the decision that `act` would now make, changing nothing.

        An object weighs as much as the policy's outputs move when it is left out. A policy that
        names its choice in `attended` shares the weight among those rows. The shares sum to 1, or
        are all 0 if no object matters. They are in the order of the rows, without padding.
        """
        (twin := copy.deepcopy(self)).act(observation)
        if not len(chosen := twin.attended()):
            return self._weigh_by_omission(observation)
        rows = np.arange(ObjectForm.of(self.observation_space).count(observation))
        return np.isin(rows, chosen) / len(set(chosen))

    def _weigh_by_omission(self, observation: Any) -> NDArray:
        form = ObjectForm.of(self.observation_space)
        whole = self._foresee(observation)
        moves = [
            np.linalg.norm(self._foresee(form.without(observation, row)) - whole)
            for row in range(form.count(observation))
        ]
        return np.array(moves) / (sum(moves) or 1)

    def _foresee(self, observation: Any) -> NDArray:
        """Return the outputs that `act` would give, or else its action, changing nothing."""
        twin = copy.deepcopy(self)
        action = twin.act(observation)
        outputs = getattr(twin, "outputs", None)
        return np.array(flatten(self.action_space, action) if outputs is None else outputs, float)

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickling the attributes one by one would cut the tie between `params` and its views.
        spaces = (self.observation_space, self.action_space)
        state = {name: value for name, value in vars(self).items() if name not in _FIXED}
        remembered = memory.snapshot(state, self.params)
        return _rebuild, (type(self), spaces, self.options, self.params, remembered)


def _layout(space: Space) -> str:
    """What a policy's weights depend on: an object's columns, or else the whole space."""
    form = ObjectForm.find(space)
    if form is None:
        return str(space)
    names = ", ".join(filter(None, form.columns)) or "no names"
    return f"{len(form.columns)} columns ({names})"


def _rebuild(
    cls: Any, spaces: tuple[Space, Space], options: dict[str, Any], params: ArrayLike, state: Any
) -> Policy:
    policy = cls(*spaces, **options)
    policy.set_params(params)
    return memory.restore(policy, state)
