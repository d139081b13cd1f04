"""The training examples at a tiny budget. The others run beside the parts that they show."""

import re
import runpy
import sys
from pathlib import Path

import pytest
from PIL import Image

from protoobject_policies import Agent

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, no_processes):
    def run(name, *flags):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, "--out", "out", "--episodes", "2", *flags])
        with pytest.raises(SystemExit, match=r"^0$"):
            runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        assert [path.name for path in tmp_path.iterdir()] == ["out"]
        with Image.open(tmp_path / "out" / "agent.gif") as gif:
            assert gif.n_frames > 10
        return float(re.findall(r"mean (\S+) ", capsys.readouterr().out)[-1])

    return run


@pytest.mark.parametrize(("name", "size"), [("car_racing.py", 1406), ("take_cover.py", 4098)])
def test_training(name, size, run, tmp_path):
    run(name, "--generations", "1")
    assert Agent.load(tmp_path / "out").num_params == size


def test_playing_the_shipped_agent(run, tmp_path):
    assert run("car_racing.py", "--agent", "car-racing") > 850
    assert not (tmp_path / "out" / "agent.npz").exists()


def test_any_game(run, tmp_path):
    run("any_game.py", "courts:Court-v0", "--minutes", "0.05")
    assert type(Agent.load(tmp_path / "out").policy).__name__ == "TablePolicy"
