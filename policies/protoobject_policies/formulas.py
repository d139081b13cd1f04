"""Simple functions as data, so that a file can hold `lambda frame: frame[34:194]` and no code."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

# All that a file can ask for. Each is arithmetic or a change of shape, and touches nothing else.
_FUNCTIONS = (
    "sign sqrt tanh log1p minimum maximum clip transpose moveaxis squeeze expand_dims flip reshape"
)
_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _FUNCTIONS.split()},
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "negative": operator.neg,
    "absolute": operator.abs,
    "index": operator.getitem,
    "astype": lambda array, dtype: array.astype(dtype),
}


@dataclass(frozen=True, eq=False)
class Formula(NDArrayOperatorsMixin):
    """An operation on constants and other formulas. With no name, it is the function's argument."""

    name: str = ""
    operands: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        if self.name and self.name not in _OPERATIONS:
            raise ValueError(f"a formula cannot use {self.name!r}")

    @classmethod
    def of(cls, function: Callable[[Any], Any]) -> Self | None:
        """Record what a function does to its argument; None if it does more than a formula can."""
        try:
            formula, again = function(cls()), function(cls())
        except Exception:
            return None
        # A function that draws noise or counts its calls gives two different records.
        return formula if isinstance(formula, cls) and repr(formula) == repr(again) else None

    def __call__(self, value: Any) -> Any:
        if not self.name:
            return value
        operands = (x(value) if isinstance(x, Formula) else x for x in self.operands)
        return _OPERATIONS[self.name](*operands)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        plain = method == "__call__" and not options
        return Formula(ufunc.__name__, operands) if plain else NotImplemented

    def __array_function__(self, function: Any, types: Any, operands: Any, options: Any) -> Any:
        return self.__array_ufunc__(function, "__call__", *operands, **options)

    def __getitem__(self, index: Any) -> Formula:
        return Formula("index", (self, index))

    def astype(self, dtype: Any) -> Formula:
        """As for an array."""
        return Formula("astype", (self, np.dtype(dtype)))

    def transpose(self, *axes: Any) -> Formula:
        """As for an array."""
        return Formula("transpose", (self, axes[0] if len(axes) == 1 else axes or None))

    def copy(self) -> Formula:
        """As for an array."""
        return Formula("multiply", (self, 1))

    def _has_no_value(self, *_: Any, **__: Any) -> Any:
        raise TypeError("a formula has no value yet")

    __bool__ = __iter__ = __array__ = _has_no_value
