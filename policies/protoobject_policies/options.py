"""Checking what users type as settings and options."""

import inspect
from collections.abc import Iterable
from typing import Any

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


def check_option_names(cls: type, names: Iterable[str]) -> None:
    """Raise ValueError if the constructor of `cls` does not take one of `names`."""
    parameters = inspect.signature(cls.__init__).parameters  # type: ignore[misc]
    if all(p.kind is not inspect.Parameter.VAR_KEYWORD for p in parameters.values()):
        for name in names:
            if name not in parameters:
                raise ValueError(
                    f"{cls.__name__} has no option {name!r}{suggest(name, parameters)}"
                )
