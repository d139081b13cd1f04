"""What counts as 0 and as 1 on each task, so that scores on different tasks can be joined."""

import csv
import math
from collections.abc import Collection
from pathlib import Path

from protoobject_policies.files import AnyPath, user_path

# Atari's random and human scores, as google-deepmind/dqn_zoo lists them.
ATARI = Path(__file__).with_name("atari.csv")
_MAX_BYTES = 2**20
Scale = dict[str, tuple[float, float]]


def read_scale(source: AnyPath) -> Scale:
    """Return each task's two scores, from a CSV file with the columns task, low and high."""
    path = user_path(source)
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError(f"{path} is over {_MAX_BYTES:,} bytes, too large for a scale")
    try:
        lines = [line for line in path.read_text("utf-8-sig").splitlines() if line.strip(" \t,;")]
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text; save it so") from error
    delimiter = max(",;\t", key="".join(lines[:1]).count)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    header, *rows = [[cell.strip() for cell in row] for row in reader] or [[]]
    names = [name.lower() for name in header]
    if any(names.count(name) != 1 for name in ("task", "low", "high")):
        raise ValueError(f"{path} needs the columns task, low and high, once each; it has {header}")
    scale = {}
    for row in rows:
        cells = dict(zip(names, row, strict=False))
        try:
            task, low, high = cells["task"], float(cells["low"]), float(cells["high"])
        except KeyError, ValueError:
            task, low, high = "", math.nan, math.nan
        if any(row[len(names) :]) or not (math.isfinite(high - low) and low < high):
            raise ValueError(f"{path}: {row} is not a task, a number such as 1.5, and a higher one")
        if task in scale:
            raise ValueError(f"{path} has {task} twice")
        scale[task] = low, high
    return scale


def known_scale(tasks: Collection[str], source: AnyPath | None) -> tuple[Scale, str] | None:
    """Return the file's scale and its name; with none, the human one if all tasks have such."""
    scale = read_scale(ATARI if source is None else source)
    if missing := [task for task in tasks if task not in scale]:
        if source is None:
            return None
        raise ValueError(f"{source} has no row for {missing[0]}")
    return scale, "0 for random play and 1 for a person" if source is None else f"as in {source}"
