"""Matplotlib figures, made without pyplot, whose state is the user's."""

import os
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure


def grid(rows: int, columns: int, width: float, height: float) -> tuple[Figure, np.ndarray]:
    """Return a figure and its [row, column] of axes, each this many inches."""
    figure = Figure(figsize=(columns * width, rows * height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def save(figure: Figure, out: str | os.PathLike[str], dpi: int = 80) -> None:
    """Write the figure, in the format that the file's name ends in."""
    Path(out).parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(out, dpi=dpi)
