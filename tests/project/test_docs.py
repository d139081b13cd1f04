"""The manual's Python and the docstrings' examples run, its configs load, and its links hold."""

import doctest
import importlib
import re
import sys
import types
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import gym_protoobjects
import protoobject_policies
from protoobject_policies import load_experiment

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCES = sorted([*ROOT.glob("gym_protoobjects/**/*.py"), *ROOT.glob("policies/**/*.py")])
pytestmark = pytest.mark.usefixtures("no_processes")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_with("python")
def test_snippets(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = types.ModuleType("__main__")
    script.__spec__ = None
    monkeypatch.setitem(sys.modules, "__main__", script)
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), vars(script))


@pages_with("toml")
def test_configs(page, tmp_path):
    for block in blocks(page, "toml"):
        (tmp_path / "config.toml").write_text(block)
        agent, settings = load_experiment(tmp_path / "config.toml")
        with settings.learner(agent) as learner:
            assert learner.params().size == agent.num_params


def has_examples(path):
    return ">>>" in path.read_text()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("path", [*filter(has_examples, SOURCES)], ids=lambda path: path.name)
def test_docstrings(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("policies.")
    packages = (gym_protoobjects, protoobject_policies)
    names = {name: getattr(package, name) for package in packages for name in package.__all__}
    result = doctest.testmod(
        importlib.import_module(name), extraglobs=names | {"gym": gym, "np": np}
    )
    assert result.attempted and not result.failed


def test_links():
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {link}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in slugs, f"{page.name}: {link}"
