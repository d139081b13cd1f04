"""The one decorator that turns a function over plain arrays into a compiled kernel."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

F = TypeVar("F", bound=Callable[..., Any])


class _Cache(FunctionCache):
    """Numba's cache on disk, whose faults cost a compilation and nothing more."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # A damaged pickle can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # A full disk, or a damaged index that could not be replaced.
            super().save_overload(sig, data)


def kernel(**options: Any) -> Callable[[F], F]:
    """Compile on first call, and keep the machine code on disk for later processes.

    Numba notices edits to the kernel's own file only, so after an edit to a constant or function
    that a kernel takes from another module, delete its `__pycache__`. Kernels check no bounds:
    their callers validate shapes first.

    Args:
        **options: Passed on to `numba.njit`.
    """

    def decorate(function: F) -> F:
        compiled: Any = numba.njit(**{"error_model": "numpy", **options})(function)
        with suppress(RuntimeError):  # Neither the install nor the user's cache folder is writable.
            compiled._cache = _Cache(function)
        return cast(F, compiled)

    return decorate
