"""The training examples at a tiny budget. The others run beside the parts that they show."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from protoobject_policies import Agent

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, folder, *flags):
    command = [sys.executable, EXAMPLES / name, "--out", "out", "--episodes", "2", *flags]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert [path.name for path in folder.iterdir()] == ["out"]
    with Image.open(folder / "out" / "agent.gif") as gif:
        assert gif.n_frames > 10
    return float(re.findall(r"mean (\S+) ", result.stdout)[-1])


@pytest.mark.parametrize(("name", "size"), [("car_racing.py", 1406), ("take_cover.py", 4098)])
def test_training(name, size, tmp_path):
    run(name, tmp_path, "--generations", "1")
    assert Agent.load(tmp_path / "out").num_params == size


@pytest.mark.parametrize(
    ("name", "agent", "floor"),
    [("car_racing.py", "car-racing", 850), ("take_cover.py", "take-cover-best", 900)],
)
def test_playing_the_shipped_agent(name, agent, floor, tmp_path):
    assert run(name, tmp_path, "--agent", agent) > floor
    assert not (tmp_path / "out" / "agent.npz").exists()


def test_any_game(tmp_path):
    run("any_game.py", tmp_path, "courts:Court-v0", "--minutes", "0.05")
    assert type(Agent.load(tmp_path / "out").policy).__name__ == "TablePolicy"
