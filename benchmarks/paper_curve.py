"""Draw a run of `car-racing-paper` over the paper's curve: `python benchmarks/paper_curve.py`."""

from pathlib import Path

import typer

from protoobject_policies.pictures.curves import draw_curves
from protoobject_policies.pictures.figures import grid, save

# Read off figure 4 of Pinto and Tavares (2025), by generation. The last is their stated result.
PUBLISHED = {100: 755, 200: 860, 400: 890, 600: 900, 1000: 910.4}


def main(run: Path = Path("benchmarks/car-racing-paper"), out: Path = Path("paper.png")) -> None:
    """Save the picture as OUT."""
    figure, panels = grid(1, 1, 7, 4)
    axes = panels.item()
    draw_curves(axes, {"our run": [run]})
    axes.plot(PUBLISHED.keys(), PUBLISHED.values(), "ks--", markersize=4, linewidth=1)
    axes.annotate("Pinto and Tavares", (600, PUBLISHED[600]), (0, 12), textcoords="offset points")
    axes.set(ylim=(700, 930))
    save(figure, out, dpi=110)


if __name__ == "__main__":
    typer.run(main)
