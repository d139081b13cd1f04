"""DoomTakeCover-v0 leaves nothing behind, and outlasts its engine."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest

from gym_protoobjects.envs.take_cover import engine

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /dev/shm")

PATIENCE_SECONDS = 60
PRELUDE = """
import multiprocessing, os, signal, subprocess, sys, threading, time
import gymnasium as gym, numpy as np, psutil

def make():
    env = gym.make("gym_protoobjects:DoomTakeCover-v0", resolution="160x120", action_repeat=4)
    env.reset(seed=0)
    return env

def ready():
    print(os.getpid(), flush=True)

def play_for_ever(env=None):
    env = env or make()
    ready()
    while True:
        if env.step(0)[2]:
            env.reset()

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
"""


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def engines_under(process):
    found = []
    for child in process.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            if child.name() == "vizdoom" and child.cmdline():
                found.append(child)
    return found


class Script:
    """A user's program, with an empty working directory and temporary directory of its own."""

    def __init__(self, folder, body):
        self.folders = work, temporary = folder / "work dir", folder / "temp dir"
        for empty in self.folders:
            empty.mkdir()
        path = folder / "script.py"
        path.write_text(PRELUDE + "".join(f"    {line}\n" for line in body.splitlines()))
        self.process = psutil.Popen(
            [sys.executable, path],
            cwd=work,
            env={**os.environ, "TMPDIR": str(temporary)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.watched = []

    def wait_until_ready(self):
        """Return the process that owns the environment."""
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        self.watch_engine()
        return psutil.Process(int(line))

    def watch_engine(self):
        (self.engine,) = wait_for(lambda: engines_under(self.process))
        self.keeper = self.engine.parent()
        self.watched = self.process.children(recursive=True)
        command = self.engine.cmdline()
        self.instance = command[command.index("+viz_instance_id") + 1]

    def finish(self):
        """Return what it wrote to stderr."""
        return self.process.communicate(timeout=PATIENCE_SECONDS)[1]

    def assert_nothing_is_left(self):
        wait_for(lambda: not is_alive(self.engine) and not is_alive(self.keeper))
        assert not list(Path("/dev/shm").glob(f"*{self.instance}"))
        assert not [path for folder in self.folders for path in folder.iterdir()]


@pytest.fixture
def run(tmp_path):
    with contextlib.ExitStack() as stack:

        def stop(script):
            for process in filter(is_alive, [script.process, *script.watched]):
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()

        def start(body):
            script = Script(tmp_path, body)
            stack.enter_context(script.process)
            stack.callback(stop, script)
            return script

        yield start


@pytest.mark.parametrize("release", ["env.close()", "del env"])
def test_nothing_is_left_once_released(run, release):
    script = run(f"env = make(); ready(); input(); {release}; input()")
    script.wait_until_ready()
    print(file=script.process.stdin, flush=True)
    script.assert_nothing_is_left()
    assert is_alive(script.process)


@pytest.mark.parametrize(("ending", "last_lines"), [("pass", []), ("{}[0]", ["KeyError: 0"])])
def test_nothing_is_left_without_close(run, ending, last_lines):
    script = run(f"env = make(); ready(); sys.stdin.read(); {ending}")
    script.wait_until_ready()
    assert script.finish().splitlines()[-1:] == last_lines
    script.assert_nothing_is_left()


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_is_left_after_a_signal(run, send, number):
    script = run("play_for_ever()")
    send(script.wait_until_ready().pid, number)
    assert script.process.wait(PATIENCE_SECONDS) == -number
    script.assert_nothing_is_left()


def test_nothing_is_left_after_a_kill_while_the_engine_starts(run):
    script = run("play_for_ever()")
    script.watch_engine()
    script.process.kill()
    script.assert_nothing_is_left()


def test_nothing_is_left_when_owner_and_keeper_are_killed_together(run):
    script = run("env = make(); ready(); input()")
    owner = script.wait_until_ready()
    script.keeper.kill()
    owner.kill()
    script.assert_nothing_is_left()


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_nothing_is_left_of_a_killed_worker(run, method):
    script = run(
        f"multiprocessing.get_context({method!r}).Process(target=play_for_ever).start(); input()"
    )
    script.wait_until_ready().kill()  # Its parent does not reap it, so its pid stays taken.
    script.assert_nothing_is_left()


def test_a_forked_child_does_not_keep_a_killed_owners_engine(run):
    script = run("env = make()\nif os.fork(): ready()\ntime.sleep(600)")
    script.wait_until_ready().kill()
    script.assert_nothing_is_left()


def test_the_engine_outlives_the_thread_that_made_it_and_not_the_process(run):
    script = run(
        "envs = []\n"
        "thread = threading.Thread(target=lambda: envs.append(make()))\n"
        "thread.start(); thread.join(); time.sleep(0.3); envs[0].step(0)\n"
        "assert envs[0].unwrapped._engine._restarts == 0\n"
        "play_for_ever(envs[0])"
    )
    script.wait_until_ready().kill()
    script.assert_nothing_is_left()


def test_an_owner_that_handles_signals_keeps_its_handlers_and_its_engine(run):
    script = run(
        "caught = []\n"
        "for number in (2, 15): signal.signal(number, lambda number, _: caught.append(number))\n"
        "env = make()\n"
        "for number in (2, 15): os.killpg(0, number)\n"
        "time.sleep(0.3); env.step(0)\n"
        "assert sorted(caught) == [2, 15] and env.unwrapped._engine._restarts == 0"
    )
    assert (script.finish(), script.process.returncode) == ("", 0)


def test_a_forked_child_plays_on_without_disturbing_its_parent(run):
    script = run(
        "import warnings; warnings.filterwarnings('ignore', '.*multi-threaded')\n"
        "env, alone = make(), make()\n"
        "expected = [alone.step(1)[0] for _ in range(9)]\n"
        "if child := os.fork(): assert os.waitpid(child, 0)[1] == 0\n"
        "assert np.array_equal([env.step(1)[0] for _ in range(9)], expected)\n"
        "assert env.unwrapped._engine._restarts == 0"
    )
    assert (script.finish(), script.process.returncode) == ("", 0)


def test_kills_at_random_moments_change_no_episode(run):
    # About one in six finds the engine holding a lock that the owner needs.
    script = run(
        "def episode():\n"
        "    return [env.reset(seed=0)[0]] + [env.step(1)[0] for _ in range(12)]\n"
        "env = make(); expected = episode()\n"
        "for delay in np.linspace(0.001, 0.01, 20):\n"
        "    _, engine = psutil.Process().children(recursive=True)\n"
        "    killer = subprocess.Popen(f'sleep {delay}; kill -9 {engine.pid}', shell=True)\n"
        "    while killer.poll() is None: assert np.array_equal(episode(), expected)\n"
        "    assert np.array_equal(episode(), expected)"
    )
    assert (script.finish(), script.process.returncode) == ("", 0)


@pytest.fixture
def env(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with gym.make("DoomTakeCover-v0", resolution="160x120", action_repeat=3) as env:
        yield env
    assert not list(tmp_path.iterdir())


def crash(env, number=signal.SIGKILL):
    instance = env.unwrapped._engine._game.get_instance_id()
    (process,) = [found for found in engines_under(psutil.Process()) if instance in found.cmdline()]
    process.send_signal(number)
    wait_for(lambda: not is_alive(process))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV])
def test_a_crashed_episode_is_replayed_exactly(env, number):
    def episode(crashes):
        env.reset(seed=1)
        steps = []
        for index, action in enumerate(np.random.default_rng(1).integers(3, size=700)):
            if index in crashes:
                crash(env, number)
            steps.append(env.step(action))
            if steps[-1][2]:
                return steps

    expected = episode(crashes=())
    crash(env, number)  # between episodes
    np.testing.assert_equal(episode(crashes=(0, len(expected) - 5)), expected)


def test_restarts_are_bounded_for_each_episode(env):
    env.reset(seed=0)
    for _ in range(engine.MAX_RESTARTS):
        crash(env)
        env.step(0)
    crash(env)
    with pytest.raises(RuntimeError, match="crashed 4 times in one episode"):
        env.step(0)
    env.reset(seed=0)
    crash(env)
    assert env.step(0)[1] == 3
