"""Folders of runs: training, grouping, statistics and tables, through the commands."""

import csv
import io
import json
import shutil
import signal
import subprocess
import warnings

import numpy as np
import pytest
from scipy import stats
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

import toys
from protoobject_policies import Agent, evaluate, evaluate_suite, learn, train_suite
from protoobject_policies.suites.plan import plan
from protoobject_policies.suites.running import SuiteError
from protoobject_policies.suites.runs import find_runs, group_runs
from protoobject_policies.training.directory import read_log
from toys import call

CONFIG = """env = "toys:Sides-v0"
[policy]
hidden = 2
[evolution]
generations = 4
population = 8
validate_every = 2
validation_episodes = 3
"""
FEW = ["--episodes", 4, "--workers", 1]
pytestmark = pytest.mark.usefixtures("no_processes")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("suites")
    (home / "sides.toml").write_text(CONFIG)
    flags = ["--seeds", "0-1", "--vary", "policy.k=1,2", "--set", "sigma=0.2", "--tensorboard"]
    (home / "printed").write_text(call("train", home / "sides.toml", "--out", home / "a", *flags))
    return home


def test_a_suites_run_is_the_run_that_would_be_trained_alone(home, tmp_path):
    places = [run.relative_to(home / "a").as_posix() for run in find_runs(home / "a")]
    assert places == [f"policy.k={k}/seed-{seed}" for k in (1, 2) for seed in (0, 1)]
    changes = {"policy.k": 2, "evolution.sigma": 0.2}
    alone = learn(home / "sides.toml", tmp_path, changes=changes, seed=1, **toys.in_thread())
    assert alone.policy.options["k"] == 2
    files = (run / "agent.npz" for run in (tmp_path, home / "a" / places[3]))
    assert len({file.read_bytes() for file in files}) == 1


def test_training_ends_with_the_score_beside_the_floor(home):
    *_, first, _, _, _ = (home / "printed").read_text().splitlines()
    method, task, seeds, score, floor = first.split()
    best = [np.nanmax(read_log(x)["validation_mean"]) for x in find_runs(home / "a" / method)]
    assert (task, seeds, float(score)) == ("Sides-v0", "2", pytest.approx(np.mean(best), abs=0.01))
    assert 2 < float(floor) < 8  # A coin gets 5 of 10.


def test_tensorboard_has_the_log(home):
    run = find_runs(home / "a")[0]
    events = EventAccumulator(str(run)).Reload().Tensors("train_mean")
    written = [(event.step, float(make_ndarray(event.tensor_proto))) for event in events]
    np.testing.assert_allclose(written, read_log(run)[["steps", "train_mean"]].tolist(), atol=1e-3)


def test_a_folder_resumes_as_one_and_takes_a_new_limit(home, tmp_path):
    folder = shutil.copytree(home / "a", tmp_path / "moved")
    first, *_, last = find_runs(folder)
    whole, stamp = (last / "agent.npz").read_bytes(), (first / "settings.json").stat().st_mtime_ns
    shutil.rmtree(last)
    call("train", folder)
    assert (last / "agent.npz").read_bytes() == whole
    assert (first / "settings.json").stat().st_mtime_ns == stamp
    shutil.rmtree(folder / "policy.k=1")
    plan = json.loads((folder / "suite.json").read_text())
    (folder / "suite.json").write_text(json.dumps(plan | {"runs": plan["runs"][-1:]}))
    call("train", folder, "--generations", 6)
    assert len(read_log(last)) == 6


def test_the_same_command_starts_nothing_but_a_changed_config_is_refused(home, tmp_path):
    folder = shutil.copytree(home / "a", tmp_path / "a")
    stamp = (find_runs(folder)[0] / "settings.json").stat().st_mtime_ns
    options = {"vary": {"policy.k": [1]}, "seeds": [0], "progress": False}
    (run,) = train_suite([home / "sides.toml"], folder, sigma=0.2, **options)
    assert (run / "settings.json").stat().st_mtime_ns == stamp
    for _ in range(2):
        with pytest.raises(SuiteError, match=r"sigma is 0\.2 there and 0\.3 here"):
            train_suite([home / "sides.toml"], folder, sigma=0.3, **options)
    with pytest.raises(ValueError, match="use a new directory"):
        train_suite([home / "sides.toml"], folder, seeds=[0])
    with pytest.raises(ValueError, match="is a run of"):
        train_suite(["car-racing"], folder, vary={"policy.k": [1]}, seeds=[0])


def test_one_failed_run_does_not_stop_the_others(home, tmp_path):
    vary = {"env_options": [{"fault": "raise", "every": 1}, 3, {}]}
    with pytest.raises(SuiteError, match=r"2 of 3 runs failed.*lost the dice") as caught:
        train_suite([home / "sides.toml"], tmp_path, vary=vary, workers=1, progress=False)
    (run,) = find_runs(tmp_path)
    assert len(read_log(run)) == 4 and run not in caught.value.failures
    notes = evaluate_suite(tmp_path, episodes=1, **toys.in_thread()).notes
    assert notes[-1].startswith("Left out, with no agent yet")


def test_a_mistake_in_every_run_writes_nothing(home, tmp_path):
    with pytest.raises(ValueError, match="did you mean 'sigma'"):
        call(
            "train",
            home / "sides.toml",
            "--out",
            tmp_path / "a",
            "--seeds",
            "0,1",
            "--set",
            "sigam=1",
        )
    assert not (tmp_path / "a").exists()


def test_a_list_of_runs_imports_nothing_and_stays_in_its_folder(tmp_path):
    def resume(**run):
        content = {"format_version": 2, "runs": [{"changes": {}, **run}]}
        (tmp_path / "suite.json").write_text(json.dumps(content))
        call("train", tmp_path)

    with pytest.raises(ValueError, match="--import this"):
        resume(place="a", source="this:Game-v0")
    with pytest.raises(ValueError, match="outside"):
        resume(place="../a", source="CartPole-v1")


def test_a_signal_saves_the_runs_and_ends_them(home, tmp_path):
    flags = ["--seeds", "0-2", "--generations", "99999", "--workers", "1", "--out", tmp_path]
    with subprocess.Popen([*toys.COMMAND, "train", home / "sides.toml", *flags]) as process:
        toys.wait_for((tmp_path / "seed-0" / "log.csv").exists)
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 128 + signal.SIGTERM
    assert find_runs(tmp_path) == [tmp_path / "seed-0"]
    generations = len(read_log(tmp_path / "seed-0")) + 1
    learn(tmp_path / "seed-0", tmp_path / "seed-0", generations=generations, progress=False)


def test_a_cluster_gives_the_same_runs(home, tmp_path):
    from distributed import LocalCluster

    options = {"vary": {"policy.k": [2]}, "seeds": [0, 1], "sigma": 0.2, "progress": False}
    with LocalCluster(1, 2, host="127.0.0.1", dashboard_address=None) as cluster:
        runs = train_suite(
            [home / "sides.toml"], tmp_path, scheduler=cluster.scheduler_address, **options
        )
    for run in runs:
        local = home / "a" / run.relative_to(tmp_path)
        assert (run / "agent.npz").read_bytes() == (local / "agent.npz").read_bytes()


def test_evaluate_and_compare_by_method(home):
    result = json.loads(call("compare", home / "a", "random", *FEW, "--format", "json"))
    means = [
        [evaluate(Agent.load(run), 4, **toys.in_thread()).mean for run in find_runs(folder)]
        for folder in sorted((home / "a").glob("policy*"))
    ]
    one, two, floor, pair, *_ = result["statistics"]
    assert (one["method"], two["method"], floor["method"]) == ("policy.k=1", "policy.k=2", "random")
    assert [one["value"], one["low"], one["high"]] == pytest.approx(
        [np.mean(means[0]), *sorted(means[0])]
    )
    assert pair["value"] == pytest.approx(stats.mannwhitneyu(*means).statistic / 4)
    alone = json.loads(call("evaluate", "random", "--env", "toys:Sides-v0", *FEW, "--json"))
    assert (floor["value"], floor["low"]) == (alone["mean"], None)
    assert any("Too few seeds" in note for note in result["notes"])


def test_tasks_are_joined_on_a_stated_scale(home, tmp_path):
    shutil.copytree(home / "a" / "policy.k=1", tmp_path / "runs" / "sides")
    changes = {"env": "toys:Wage-v0", "sigma": 0.2, "generations": 4}
    learn(home / "sides.toml", tmp_path / "runs" / "wage", changes=changes, **toys.in_thread())
    (tmp_path / "scale.csv").write_text(
        "Task;Low;High\r\nSides-v0;0;10\r\nWage-v0; 20;220\r\n\r\n", "utf-8-sig"
    )
    results = evaluate_suite(
        tmp_path / "runs", episodes=2, scale=tmp_path / "scale.csv", **toys.in_thread()
    )
    sides, wage, both = results.lines
    assert (wage.value, both.task, both.seeds) == (120, "all", 1)
    assert both.value == pytest.approx((sides.value / 10 + 0.5) / 2)
    assert "1 for the best run" in str(
        evaluate_suite(tmp_path / "runs", episodes=2, **toys.in_thread())
    )
    call("plot", tmp_path / "runs", "--out", tmp_path / "a.svg")
    assert all(x in (tmp_path / "a.svg").read_text() for x in ("Sides-v0", "Wage-v0", "all tasks"))


def test_plot_labels_by_what_differs_and_counts_the_seeds(home, tmp_path):
    call("plot", home / "a", "--out", tmp_path / "a.svg")
    picture = (tmp_path / "a.svg").read_text()
    assert all(x in picture for x in ("policy.k=1, 2 seeds", "policy.k=2, 2 seeds", "training"))


def test_a_copy_of_a_run_counts_once(home, tmp_path):
    for name in "ab":
        shutil.copytree(find_runs(home / "a")[0], tmp_path / name)
    with pytest.warns(UserWarning, match="counts once"):
        assert group_runs([tmp_path]) == {str(tmp_path): {"Sides-v0": [tmp_path / "a"]}}


def test_runs_that_differ_in_their_starting_values_are_not_pooled(home, tmp_path):
    for seed, bias in enumerate([[0, 0], [0, 1]]):
        changes = {"blocks.output_bias": bias, "seed": seed}
        learn(home / "sides.toml", tmp_path / str(seed), changes=changes, **toys.in_thread())
    assert [label[:6] for label in group_runs([tmp_path])] == ["start="] * 2


def test_users_text_stays_text(home, tmp_path, monkeypatch):
    name = "=1+1|*a*<b>\n\x1b[1m"
    shutil.copytree(home / "a" / "policy.k=1", tmp_path / name)
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings(action="error", category=UserWarning):
        results = evaluate_suite(name, episodes=1, **toys.in_thread())
    assert json.loads(results.table("json"))["statistics"][0]["method"] == name
    (row,) = csv.DictReader(io.StringIO(results.table("csv")))
    assert (
        row["method"] == r"'=1+1|*a*<b>\n\x1b[1m" and float(row["value"]) == results.lines[0].value
    )
    assert r"| =1+1\|\*a\*\<b\>\\n\\x1b\[1m |" in results.table("markdown")
    assert r"=1+1|*a*<b>\n\x1b[1m" in str(results)


@pytest.mark.parametrize("form", ["markdown", "csv"])
def test_two_agents_keep_the_u_test_in_any_table(home, form):
    runs = find_runs(home / "a")[:2]
    p = json.loads(call("compare", *runs, *FEW, "--json"))["p"]
    assert (f"p = {p:.3g}" if form == "markdown" else str(p)) in call(
        "compare", *runs, *FEW, "--format", form
    )


def test_two_agents_may_be_from_other_ids_or_random(home):
    run = find_runs(home / "a")[0]
    assert json.loads(call("compare", run, run, *FEW, "--json"))["p"] == 1
    assert json.loads(call("compare", "random", run, *FEW, "--json"))["a"]["env"] == "toys:Sides-v0"
    drivers = ["car-racing", "car-racing-v3", "--env", "CarRacing-v0", "--episodes", 1]
    assert call("compare", *drivers, "--workers", 1).count("on CarRacing-v0") == 2


def test_places_are_safe_and_distinct():
    vary = {"env_options.x": ["../a", "../A", "b/c"]}
    places = [job.place for job in plan(["ALE/Pong-v5", "x:Pong-v5"], None, {}, vary, None)]
    assert len({place.lower() for place in places}) == 6
    assert all(place.count("/") == 1 and not place.startswith(".") for place in places)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--seeds", "0,0"], "0 twice"),
        (["--seeds", "3-1"], "as 0,1,2"),
        (["--seeds", "0-99999999999"], "up to"),
        (["--seeds", "0,1", "--seed", "3"], "one way"),
        (["--vary", "sigma="], "one or more"),
        (["--vary", "sigma=1,2", "--set", "sigma=3"], "both"),
        (["--set", "policy.hidden.x=3"], "no table"),
        (["--set", "wrappers.1.bits=3"], "has 0 ProtoObjectObservation"),
        (["--set", "ppo.clip=1"], "not both"),
    ],
)
def test_mistakes_are_named(home, tmp_path, flags, message):
    with pytest.raises(ValueError, match=message):
        call("train", home / "sides.toml", "--out", tmp_path, *flags)
