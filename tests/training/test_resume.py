"""Whatever interrupts a run, it ends with the same agent as an unbroken one."""

import os
import resource
import signal
import subprocess
import time
import warnings
from dataclasses import replace

import numpy as np
import psutil
import pytest

import toys
from protoobject_policies import Agent, evolve, load_experiment, train
from protoobject_policies.training.checkpoint import Checkpoint

CONFIG = """
env = "toys:Sides-v0"
[policy]
name = "AttentionPolicy"
hidden = 3
[evolution]
population = 8
episodes = 2
screen = 2
subspace = { size = 3, every = 7 }
validate_every = 3
validation_episodes = 4
[[evolution.stages]]
after = 11
optimizer = "cma"
"""


@pytest.fixture
def config(tmp_path):
    (tmp_path / "config.toml").write_text(CONFIG)
    return tmp_path / "config.toml"


def train_here(config, out, generations):
    pool = {key: value for key, value in toys.in_thread().items() if key != "progress"}
    return train(*load_experiment(config, generations=generations, **pool), out, progress=False)


def assert_ends_as_unbroken(config, out):
    generations = len(Checkpoint.read(out).log) + 4
    runs = (out, out.with_name("unbroken"))
    for directory in runs:
        train_here(config, directory, generations)
    first, second = (Checkpoint.read(directory) for directory in runs)
    assert first.params.tobytes() == second.params.tobytes()
    timeless = ([row._replace(seconds=0, cpu_seconds=0) for row in r.log] for r in (first, second))
    np.testing.assert_array_equal(*timeless)
    assert (runs[0] / "agent.npz").read_bytes() == (runs[1] / "agent.npz").read_bytes()


def start(config, out, workers):
    """Start an endless run, and return once it has saved something new."""

    def stamp():
        return checkpoint.exists() and checkpoint.stat().st_mtime_ns

    checkpoint = out / "checkpoint.npz"
    before = stamp()
    flags = ["--out", out, "--generations", "1000000", "--workers", str(workers)]
    process = subprocess.Popen(
        [*toys.COMMAND, "train", config, *flags],
        stderr=subprocess.PIPE,
        start_new_session=True,
        # A shell's background job, as the tests may be, hands down an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    toys.wait_for(lambda: stamp() != before or process.poll() is not None)
    assert process.poll() is None, process.stderr.read()
    return process, psutil.Process(process.pid).children(recursive=True)


def assert_gone(processes):
    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert processes
    toys.wait_for(lambda: all(map(gone, processes)), 20)


def test_random_kills(config, tmp_path):
    rng, out, orphans = np.random.default_rng(0), tmp_path / "run", []
    for kill in range(6):
        process, children = start(config, out, workers=2 if kill % 5 == 0 else 1)
        # The shortest waits land between one file of a save and the next.
        time.sleep(10 ** rng.uniform(-4, -0.3))
        process.kill()
        process.wait()
        process.stderr.close()
        orphans += children
    assert_gone(orphans)
    assert_ends_as_unbroken(config, out)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "sigterm"])
def test_a_signal_saves_and_leaves_no_process(number, config, tmp_path):
    out = tmp_path / "run"
    process, children = start(config, out, workers=2)
    with pytest.raises(ValueError, match="another run is training"):
        train_here(config, out, 5)
    saved = (out / "checkpoint.npz").stat().st_mtime_ns
    # A terminal sends Ctrl-C to the whole group, and a job scheduler may do so with SIGTERM.
    os.killpg(process.pid, number)
    errors = process.communicate(timeout=30)[1].decode()
    assert process.returncode == 128 + number
    assert "Traceback" not in errors
    assert (out / "checkpoint.npz").stat().st_mtime_ns > saved
    assert_gone(children)
    assert_ends_as_unbroken(config, out)


def test_a_full_disk(config, tmp_path):
    out = tmp_path / "run"
    train_here(config, out, 4)
    room = (out / "checkpoint.npz").stat().st_size + 2000

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    result = toys.run("train", config, "--out", out, "--workers", 1, preexec_fn=fill)
    assert result.returncode == 1
    assert "checkpoint.npz" in result.stderr.splitlines()[-1]
    assert not list(out.glob("*.tmp"))
    assert_ends_as_unbroken(config, out)


@pytest.mark.parametrize("optimizer", ["diagonal-cma", "cma", "de"])
def test_a_short_run_can_be_extended(optimizer, config, tmp_path):
    config.write_text(
        CONFIG.replace("population = 8", f'population = 10\noptimizer = "{optimizer}"')
    )
    for generations in (1, 7, 11):
        best = train_here(config, tmp_path / "run", generations)
        assert np.array_equal(Agent.load(tmp_path / "run").get_params(), best.get_params())
    assert_ends_as_unbroken(config, tmp_path / "run")


def test_an_optimiser_that_cannot_retrace_its_steps_keeps_what_was_learned(tmp_path):
    def run(generations):
        evolve(toys.agent(), tmp_path, generations=generations, population=8, **toys.in_thread())
        return Checkpoint.read(tmp_path)

    saved = run(5)
    moved = {**saved.learner, "params": saved.params + 0.5 * (np.arange(saved.params.size) > 11)}
    replace(saved, learner=moved).write(tmp_path)
    with pytest.warns(UserWarning, match="did not retrace"):
        assert np.median(run(6).params - saved.params) == pytest.approx(0.5, abs=0.1)
    with warnings.catch_warnings(action="error", category=UserWarning):
        warnings.filterwarnings("ignore", ".*was extended")
        assert len(run(8).log) == 8
