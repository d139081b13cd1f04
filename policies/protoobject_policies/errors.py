"""Errors as one line that names the cause."""

import difflib
import traceback
from collections.abc import Iterable

from gymnasium.error import Error as GymnasiumError
from pydantic import ValidationError


class EpisodeError(RuntimeError):
    """An environment or policy raised an exception, or a reward was not finite."""


class WorkerError(RuntimeError):
    """Workers kept crashing or hanging on the same episode."""


# These carry a message that is meant for the user; any other exception also says where it arose.
_EXPECTED = (ValueError, OSError, ImportError, GymnasiumError, EpisodeError, WorkerError)


def suggest(word: str, known: Iterable[str]) -> str:
    """Return the end of an error message about a word that may be misspelt."""
    close = difflib.get_close_matches(word, list(known), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""


def explain(error: ValidationError, known: Iterable[str] = (), prefix: str = "") -> str:
    """Return a validation error's most telling fault."""
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    key = prefix + ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        return f"unknown setting {key}{suggest(str(fault['loc'][-1]), known)}"
    if fault["type"] == "missing":
        return f"the setting {key} is missing"
    reason = fault["msg"].removeprefix("Value error, ")
    return f"{key} = {fault['input']!r:.60}: {reason[0].lower()}{reason[1:]}"


def located(error: BaseException) -> str:
    """Return an exception's type and message, and the line that raised it."""
    frames = traceback.extract_tb(error.__traceback__)
    where = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{where}"


def one_line(error: Exception) -> str:
    """Return what the user should read about any exception."""
    if isinstance(error, ValidationError):
        text = explain(error)
    else:
        text = str(error) if isinstance(error, _EXPECTED) else located(error)
    return " ".join(text.split())
