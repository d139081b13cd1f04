"""The one decorator that turns a function over plain arrays into a compiled kernel."""

import gc
import hashlib
import os
import re
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.registry import CPUDispatcher

# Any value turns on bounds checks. Kernels that it names, with commas between, run as Python.
DEBUG = "PROTOOBJECTS_DEBUG"
_IMPORT = re.compile(r"^from (\w+)\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
_PACKAGES = ("gym_protoobjects", "protoobject_policies")
_SETTINGS = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}

if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
    warnings.warn(f"some kernels cannot run under NUMBA_DISABLE_JIT; use {DEBUG}", stacklevel=1)


@cache
def _sources(path: Path) -> frozenset[Path]:
    """A module's file, and those of this project's modules that it takes names from."""
    found = {path}
    for package, module, names in _IMPORT.findall(path.read_text("utf-8")):
        if package in _PACKAGES:
            base = Path(sys.modules[package].__path__[0], *module.split("."))
            files = [
                x.with_suffix(".py") for x in (base, *map(base.joinpath, re.findall(r"\w+", names)))
            ]
            found.update(*(_sources(file) for file in files if file.is_file()))
    return frozenset(found)


@cache
def _stamp(path: Path) -> str:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(_sources(path))))).hexdigest()


class _Cache(FunctionCache):
    """Numba's cache on disk, whose faults cost a compilation and nothing more.

    Numba would notice edits to a kernel's own file only, and not to what it takes from others.
    """

    def __init__(self, function: Callable) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _stamp(Path(function.__code__.co_filename))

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


class _Kernel(CPUDispatcher):
    """Compiles without the garbage collector, whose passes over Numba's objects find nothing."""

    for_kernels: Any = None

    @property
    def _numba_type_(self) -> Any:
        """What another kernel gets when it names this one."""
        return numba.types.Dispatcher(self.for_kernels or self)

    def compile(self, sig: Any) -> Any:
        was_on = gc.isenabled()
        gc.disable()
        try:
            return super().compile(sig)
        finally:
            if was_on:
                gc.enable()


class _Inner(CPUDispatcher):
    """A private kernel as others call it, with no entry from Python and no cache of its own."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba would compile it anew for each constant that it is passed.
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)


class _Debuggable(CPUDispatcher):
    """Runs as Python if it is named, and is compiled for the kernels that call it."""

    def __call__(self, *arguments: Any) -> Any:
        if self.py_func.__name__ not in os.environ[DEBUG].split(","):
            return _with_fields(super().__call__(*arguments))
        with np.errstate(all="ignore"):
            return self.py_func(*map(_with_fields, arguments))


def _with_fields(value: Any) -> Any:
    """Kernels read a record's fields as attributes, which in Python only a recarray allows."""
    is_structured = isinstance(value, np.ndarray) and value.dtype.names
    return value.view(np.recarray) if is_structured else value


def kernel[F: Callable[..., Any]](**options: Any) -> Callable[[F], F]:
    """Compile on first call, and keep the machine code on disk for later processes.

    Kernels check no bounds, unless `DEBUG` is set: their callers validate shapes first.

    Args:
        **options: As for `numba.njit`.
    """

    def decorate(function: F) -> F:
        if os.environ.get(DEBUG):
            checked = {"boundscheck": True, "fastmath": options.get("fastmath", False)}
            return cast(F, _Debuggable(function, targetoptions=_SETTINGS | checked))
        settings = _SETTINGS | options
        compiled: Any = _Kernel(function, targetoptions=settings)
        if function.__name__.startswith("_"):
            inner = settings | {"no_cpython_wrapper": True}
            compiled.for_kernels = _Inner(function, targetoptions=inner)
        with suppress(RuntimeError, OSError):  # No folder is writable, or there is no source.
            compiled._cache = _Cache(function)
        return cast(F, compiled)

    return decorate
