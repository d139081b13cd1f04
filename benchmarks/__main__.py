"""Print the speed of every interface beside its peer: `python benchmarks [TOPIC]...`."""

import importlib
import os
import resource
import subprocess
import sys
from typing import Annotated

import typer

from harness import Row

TOPICS = ("extraction", "wrappers", "car_racing", "take_cover", "saccades", "policy", "training")
TOPICS += ("calibration", "general", "stable_baselines", "startup")
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def line(row: Row) -> str:
    ratio = target = ""
    if row.peer_seconds is not None:
        speed_up = row.peer_seconds / row.seconds
        ratio = f"{speed_up:.0f}x" if speed_up >= 100 else f"{speed_up:.3g}x"
        if row.target is not None:
            target = f"{row.target:.3g}x" + ("" if speed_up >= row.target else ", missed")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts in KiB.
    cells = [row.name, duration(row.seconds), row.peer, duration(row.peer_seconds), ratio, target]
    return f"| {' | '.join(cells)} | {peak:.0f} MB |"


def main(
    topics: Annotated[list[str] | None, typer.Argument(help=", ".join(TOPICS))] = None,
    here: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    """Time each topic in a process of its own, whose peak memory so far ends each row."""
    if unknown := set(topics or ()) - set(TOPICS):
        raise typer.BadParameter(f"{', '.join(unknown)}; choose from {', '.join(TOPICS)}")
    if here and topics:
        for row in importlib.import_module(topics[0]).rows():
            print(line(row), flush=True)
        return
    print("| What | Ours | Peer | Peer's time | Ratio | Target | Peak memory |")
    print("|---" * 7 + "|", flush=True)
    for topic in topics or TOPICS:
        command = [sys.executable, __file__, "--here", topic]
        subprocess.run(command, env=os.environ | ONE_THREAD, check=True)


if __name__ == "__main__":
    typer.run(main)
