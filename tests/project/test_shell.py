"""The manual's commands run, on a toy game and the smallest budgets."""

import re
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import typer.main

import toys
from protoobject_policies import evolve
from protoobject_policies.cli import app
from protoobject_policies.config import read_config
from protoobject_policies.pictures.media import write_video
from protoobject_policies.tasks.recipe import Recipe

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SMALL = {
    "train": ["--steps", "300", "--workers", "2", "--set", "validation_episodes=1"],
    "evaluate": ["--episodes", "1", "--workers", "1"],
    "compare": ["--episodes", "1", "--workers", "1"],
    "watch": ["--steps", "2"],
}
pytestmark = pytest.mark.usefixtures("no_processes")


def commands(page):
    text = page.read_text().replace("\\\n", "")
    return [
        shlex.split(x, comments=True) for x in re.findall(r"^    protoobjects (.*)", text, re.M)
    ]


def shrunk(words):
    """Two toys stand for the Atari games, and a suite keeps one seed and two variants."""
    toy = iter(["toys:Sides-v0", "toys:Wage-v0"])
    for word in words:
        if word.startswith("ALE/"):
            Recipe(read_config(word, {}).design.env).registration()
    words = [next(toy) if word.startswith("ALE/") else word for word in words]
    for place in [i + 1 for i, word in enumerate(words) if word == "--vary"][1:]:
        words[place] = words[place].partition(",")[0]
    return words + ["--seeds", "0"] * ("--seeds" in words) + SMALL.get(words[0], [])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda x: x.name)
def test_commands(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for name, code in re.findall(r"```python\n# (\w+\.py)\n(.*?)```", page.read_text(), re.S):
        Path(name).write_text(code)
    Path("my_module.py").touch()
    Path("my.toml").write_text('env = "toys:Sides-v0"')
    write_video("game.mp4", np.zeros((3, 16, 16, 3), np.uint8), 10)
    evolve(
        toys.agent(), "example", generations=1, starts=1, validation_episodes=1, **toys.in_thread()
    )
    for words in commands(page):
        typer.main.get_command(app).commands[words[0]].make_context(words[0], words[1:])
        if "--scheduler" in words or words[1].startswith("benchmarks/"):
            continue  # It needs a cluster or a clone, so that only its flags are checked.
        for before, word in pairwise(words):
            if word.startswith("runs/") and before != "--out" and not Path(word).exists():
                shutil.copytree("example", word)
        assert toys.call(*shrunk(words)), words
        if "--out" in words:
            assert Path(words[words.index("--out") + 1]).exists(), words
