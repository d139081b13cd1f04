import csv
import json
from pathlib import Path

import numpy as np
import pytest

import toys
from protoobject_policies import Agent, evolve
from protoobject_policies.errors import EpisodeError
from protoobject_policies.evolution.race import Race
from protoobject_policies.rollouts import seeds
from protoobject_policies.rollouts.episodes import play
from protoobject_policies.training.checkpoint import Checkpoint
from protoobject_policies.training.learner import Report


def run(out, agent=None, **settings):
    settings = {
        "generations": 7,
        "population": 8,
        "validate_every": 2,
        "subspace": False,
        **settings,
    }
    return evolve(agent or toys.agent(), out, validation_episodes=6, **settings, **toys.in_thread())


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.glob("[!.]*")}


def test_what_a_run_leaves(tmp_path):
    run(tmp_path)
    assert set(contents(tmp_path)) == {"settings.json", "log.csv", "checkpoint.npz", "agent.npz"}
    settings = json.loads((tmp_path / "settings.json").read_text())
    assert settings["training"]["population"] == 8
    assert settings["versions"]["numpy"] == np.__version__
    rows = list(csv.DictReader((tmp_path / "log.csv").read_text().splitlines()))
    scores = {row["generation"]: float(row["validation_mean"] or "nan") for row in rows}
    assert [g for g, score in scores.items() if not np.isnan(score)] == ["2", "4", "6", "7"]
    agent = Agent.load(tmp_path)
    replayed = np.mean([play(agent, agent.make_env(), s).score for s in seeds.VALIDATION[:6]])
    assert replayed == pytest.approx(np.nanmax(list(scores.values())), abs=1e-3)


@pytest.mark.parametrize(
    ("limit", "generations"), [({"steps": 1}, 1), ({"minutes": 1e-9}, 1), ({"target": 0}, 2)]
)
def test_other_limits(tmp_path, limit, generations):
    for _ in range(2):
        run(tmp_path, **limit)
        assert len(Checkpoint.read(tmp_path).log) == generations
    assert not np.isnan(Checkpoint.read(tmp_path).last.validation_mean)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed is 0 there and 1 here"),
        ({"step_sizes": {"output": 2}}, "step_sizes"),
        ({"agent": toys.agent(hidden=4)}, "policy"),
        ({"agent": toys.agent(delay=0.001)}, "env_options"),
        ({"agent": toys.randomised(toys.agent())}, "starting_params"),
    ],
)
def test_other_settings_are_refused(tmp_path, change, message):
    run(tmp_path, generations=1)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=message):
        run(tmp_path, **change)
    assert contents(tmp_path) == before


def test_a_setting_that_was_taken_away_is_refused_too(tmp_path):
    run(tmp_path, generations=1, step_sizes={"output": 2})
    with pytest.raises(ValueError, match="step_sizes"):
        run(tmp_path)


@pytest.mark.parametrize("name", ["agent.npz", "log.csv", "settings.json"])
def test_someone_elses_files_are_not_overwritten(tmp_path, name):
    (tmp_path / name).write_text("precious")
    with pytest.raises(ValueError, match=name):
        run(tmp_path)
    assert contents(tmp_path) == {name: b"precious"}


@pytest.mark.parametrize("damage", ["truncate", "delete"])
def test_a_lost_checkpoint_does_not_cost_the_agent(tmp_path, damage):
    run(tmp_path)
    checkpoint = tmp_path / "checkpoint.npz"
    checkpoint.write_bytes(checkpoint.read_bytes()[:500])
    if damage == "delete":
        checkpoint.unlink()
    before = contents(tmp_path)
    with pytest.raises((ValueError, FileNotFoundError), match=r"checkpoint\.npz"):
        run(tmp_path, generations=1)
    assert contents(tmp_path) == before


def test_a_run_that_never_began_leaves_the_directory_free(tmp_path):
    with pytest.raises(EpisodeError):
        run(tmp_path, toys.agent(fault="raise", every=1))
    assert not contents(tmp_path)


def refusing(monkeypatch, name, times):
    """As Windows does while another program has the file open."""
    refusals, replace = iter(range(times)), Path.replace

    def refuse(self, target):
        if target.name == name and next(refusals, None) is not None:
            raise PermissionError(13, "Access is denied", str(self))
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", refuse)
    monkeypatch.setattr("protoobject_policies.files._PAUSES", (0, 0))


def test_a_file_that_is_read_for_a_moment_is_still_replaced(tmp_path, monkeypatch):
    run(tmp_path / "calm")
    refusing(monkeypatch, "agent.npz", 2)
    run(tmp_path / "read")
    assert contents(tmp_path / "read")["agent.npz"] == contents(tmp_path / "calm")["agent.npz"]


def test_a_log_that_is_held_open_stops_no_run_and_is_written_on_resuming(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="log.csv is in use"):
        refusing(patch, "log.csv", 1000)
        run(tmp_path)
    assert Checkpoint.read(tmp_path).last.generation == 7
    run(tmp_path)
    assert len((tmp_path / "log.csv").read_text().splitlines()) == 1 + 7


def test_the_agent_is_the_one_that_validated_best_and_not_the_latest(tmp_path, monkeypatch):
    scores, seen = iter([3.0, 9.0, 5.0, 4.0]), []

    def validate(self):
        seen.append(self.params())
        return Report(np.full(2, next(scores)), 2, 2)

    monkeypatch.setattr(Race, "validate", validate)
    returned = run(tmp_path)
    assert not np.allclose(seen[1], seen[-1])
    for agent in (returned, Agent.load(tmp_path)):
        assert np.allclose(agent.get_params(), seen[1])
