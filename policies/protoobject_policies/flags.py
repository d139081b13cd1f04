"""The flags that several commands share, and how their text is read."""

import ast
import datetime
import json
import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from protoobject_policies.suites.tables import Form

AGENT_HELP = "A shipped agent's name, an .npz, or a run's directory."
_MAX_SEEDS = 10_000
AgentName = Annotated[str, Argument(help=AGENT_HELP)]
Env = Annotated[str | None, Option(metavar="ID", help="Play this environment instead.")]
EnvOptions = Annotated[
    list[str] | None,
    Option("--env-option", metavar="KEY=VALUE", help="An option for the environment; repeatable."),
]
Episodes = Annotated[int, Option(help="How many test seeds.")]
Imports = Annotated[
    list[str] | None,
    Option("--import", metavar="MODULE", help="Import your own environment or policy first."),
]
Format = Annotated[Form, Option("--format", help="JSON has every episode's score.")]
Json = Annotated[bool, Option("--json", help="Short for --format json.")]
Scale = Annotated[
    Path | None,
    Option(metavar="FILE.csv", help="Each task's scores of 0 and 1, in columns task, low, high."),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Play on this Dask scheduler's workers.")
]
Source = Annotated[
    str, Argument(help="An image, a video, a folder of frames, an id, a config, a run or an agent.")
]
Plain = Annotated[bool, Option("--plain", help="Use the paper's defaults, and do not calibrate.")]
Crop = Annotated[
    tuple[int, int, int, int] | None, Option(metavar="TOP BOTTOM LEFT RIGHT", help="Crop first.")
]
Size = Annotated[tuple[int, int] | None, Option(metavar="HEIGHT WIDTH", help="Then resize.")]
Bits = Annotated[int | None, Option(help="Bits a channel, 1 to 8.")]
MinSide = Annotated[int | None, Option(help="Drop thinner regions.")]
Eyes = Annotated[str | None, Option(help="See as this agent's wrapper does.")]
PlaySeed = Annotated[int, Option(min=0, help="For an environment and its actions.")]
Workers = Annotated[int | None, Option(help="Processes; by default, one for each core.")]


def value_of(text: str) -> Any:
    """A number, truth value, list or tuple as JSON or Python writes it, or else the text."""
    words = {"true": True, "false": False, "none": None, "null": None}
    if text.lower() in words:
        return words[text.lower()]
    for parse in (json.loads, ast.literal_eval, lambda x: tomllib.loads(f"x = {x}")["x"]):
        with suppress(ValueError, SyntaxError, TypeError):
            value = parse(text)
            return text if isinstance(value, datetime.date | datetime.time) else value
    return text


def values_in(text: str) -> list[Any]:
    """Values between commas, other than those within brackets or quotes."""
    pieces, depth = [""], 0
    for token in re.findall(r"\"[^\"]*\"|'[^']*'|.", text):
        depth += (token in "([{") - (token in ")]}")
        pieces += [""] if token == "," and not depth else [pieces.pop() + token]
    return [value_of(piece.strip()) for piece in pieces if piece.strip()]


def seeds_in(text: str) -> list[int]:
    """Seeds and ranges of them, between commas."""
    spans = [re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", x) for x in re.findall(r"[^,\s]+", text)]
    ranges = [range(int(x[1]), int(x[2] or x[1]) + 1) if x else range(0) for x in spans]
    if not (ranges and all(ranges)) or sum(map(len, ranges)) > _MAX_SEEDS:
        raise ValueError(f"--seeds takes up to {_MAX_SEEDS:,} seeds, as 0,1,2 or 0-9; got {text!r}")
    return [seed for each in ranges for seed in each]


def options_in(pairs: list[str] | None, parse: Callable[[str], Any] = value_of) -> dict[str, Any]:
    """The values of KEY=VALUE pairs, by key."""
    options: dict[str, Any] = {}
    for pair in pairs or []:
        key, equals, text = pair.partition("=")
        if not equals:
            raise ValueError(f"an option is written KEY=VALUE, got {pair!r}")
        if key.strip() in options and parse is values_in:
            raise ValueError(f"{key} is varied twice; list its values once, with commas")
        options[key.strip()] = parse(text.strip())
    return options


def given(**flags: Any) -> dict[str, Any]:
    """Those of the flags that were given."""
    return {name: value for name, value in flags.items() if value is not None}
