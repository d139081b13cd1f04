"""The one decorator that turns a function over plain arrays into a compiled kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[F], F]:
    """Compile on first call, and keep the machine code on disk for later processes.

    Numba notices edits to the kernel's own file only, so a kernel and everything that it calls or
    reads must share a module. Kernels check no bounds: their callers validate shapes first.

    Args:
        **options: Passed on to `numba.njit`.
    """

    def decorate(function: F) -> F:
        settings: dict[str, Any] = {"error_model": "numpy", **options}
        try:
            return cast(F, numba.njit(cache=True, **settings)(function))
        except RuntimeError:  # Neither the install nor the user's cache folder is writable.
            return cast(F, numba.njit(**settings)(function))

    return decorate
