"""Matplotlib figures, made without pyplot, whose state is the user's."""

import numpy as np
from matplotlib.figure import Figure

from protoobject_policies.files import AnyPath, output_path, replacing


def grid(rows: int, columns: int, width: float, height: float) -> tuple[Figure, np.ndarray]:
    """Return a figure and its [row, column] of axes, each this many inches."""
    figure = Figure(figsize=(columns * width, rows * height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def save(figure: Figure, out: AnyPath, dpi: int = 80) -> None:
    """Write the figure, in the format that the file's name ends in."""
    suffixes = (f".{kind}" for kind in figure.canvas.get_supported_filetypes())
    with replacing(output_path(out, *suffixes)) as draft:
        figure.savefig(draft, dpi=dpi)
