"""Checking what users type as settings and options."""

import inspect
import re
from annotationlib import Format
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator

from protoobject_policies.errors import suggest


class Options(BaseModel):
    """Settings that are checked once and never change."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _truth_is_no_number(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and kind in (int, float, int | None, float | None):
            raise ValueError("it should be a number")
        return value


def signature_of(function: Any) -> inspect.Signature:
    """Return the signature, though its annotations may name what only a type checker imports."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def parameters_of(function: Any) -> dict[str, inspect.Parameter]:
    """Return the named parameters of a function or class, those of the classes it extends too."""
    found: dict[str, inspect.Parameter] = {}
    makers = (
        [vars(c).get("__init__") for c in function.__mro__] if inspect.isclass(function) else []
    )
    for maker in filter(inspect.isfunction, makers) if makers else [function]:
        parameters = list(signature_of(maker).parameters.values())[bool(makers) :]
        gathering = (inspect.Parameter.VAR_KEYWORD, inspect.Parameter.VAR_POSITIONAL)
        found |= {p.name: p for p in parameters if p.kind not in gathering and p.name not in found}
        if all(p.kind is not inspect.Parameter.VAR_KEYWORD for p in parameters):
            break
    return found


def defaults_of(function: Any) -> dict[str, Any]:
    """Return the default of each parameter that has one."""
    return {n: p.default for n, p in parameters_of(function).items() if p.default is not p.empty}


def check_option_names(cls: type, names: Iterable[str]) -> None:
    """Raise ValueError if the constructor of `cls` does not take one of `names`."""
    parameters = signature_of(cls.__init__).parameters  # type: ignore[misc]
    if all(p.kind is not inspect.Parameter.VAR_KEYWORD for p in parameters.values()):
        for name in names:
            if name not in parameters:
                raise ValueError(
                    f"{cls.__name__} has no option {name!r}{suggest(name, parameters)}"
                )


def as_declared(function: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return typed options as `function` takes them: TOML and a shell have no tuples or arrays."""
    parameters, result = parameters_of(function), dict(options)
    for name in options.keys() & parameters.keys():
        value, default = options[name], parameters[name].default
        declared = f"{parameters[name].annotation} {type(default)}".lower()
        if isinstance(default, bool) and isinstance(value, str):  # Any text would count as true.
            raise ValueError(f"{name} must be true or false, got the text {value!r}")
        if isinstance(value, list) and not re.search(r"list|sequence|arraylike", declared):
            if "tuple" in declared:
                result[name] = tuple(value)
            elif "ndarray" in declared:
                array = np.array(value)  # Gymnasium's spaces are float32 unless they say otherwise.
                result[name] = array.astype(np.float32) if array.dtype.kind == "f" else array
    return result
