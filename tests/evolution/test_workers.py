import os
import signal
import threading

import numpy as np
import psutil
import pytest
from distributed import LocalCluster

import toys
from protoobject_policies import evaluate, evolve
from protoobject_policies.errors import EpisodeError, WorkerError
from protoobject_policies.rollouts import player

SETTINGS = {"generations": 3, "population": 8, "episodes": 2, "validation_episodes": 4}
SETTINGS["subspace"] = {"size": 2}


@pytest.fixture(scope="module")
def unbroken():
    return evolve(toys.agent(), **SETTINGS, **toys.in_thread()).get_params()


def workers():
    return [p for p in psutil.Process().children() if "LokyProcess" in " ".join(p.cmdline())]


@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_a_lost_worker_is_replaced_and_its_episode_replayed(fault, unbroken, tmp_path):
    agent = toys.agent(fault=fault, every=1, marker=str(tmp_path / "struck"))
    best = evolve(agent, workers=2, timeout=3, **SETTINGS)
    assert (tmp_path / "struck").exists()
    assert np.array_equal(best.get_params(), unbroken)
    assert not workers()


def test_workers_close_their_environments(tmp_path):
    evaluate(toys.agent(marker=str(tmp_path / "closed")), 2, workers=1)
    assert (tmp_path / "closed").exists()
    assert not workers()


def test_replays_are_bounded_and_name_the_seed(monkeypatch):
    monkeypatch.setattr(player, "MAX_REPLAYS", 1)
    with pytest.raises(WorkerError, match=r"crashed, 2 times, in the episode with seed 0$"):
        evaluate(toys.agent(fault="crash", every=100), 5, workers=1)
    assert not workers()


@pytest.mark.parametrize(
    ("fault", "cause"), [("raise", "KeyError: 'lost the dice'.*toys.py"), ("nan", "step 2 is nan")]
)
def test_a_faulty_environment_stops_the_run_with_its_cause_and_seed(fault, cause):
    with pytest.raises(EpisodeError, match=f"seed 0 .*{cause}"):
        evaluate(toys.agent(fault=fault, every=100), 5, workers=1)
    assert not workers()


@pytest.mark.parametrize("threads", [1, 2])
def test_a_dask_worker_killed_mid_generation(threads, unbroken, tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    quiet = {"worker_dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=2, threads_per_worker=threads, **options, **quiet) as cluster:
        victim, killed = cluster.workers[0], []

        def kill():
            toys.wait_for((tmp_path / "run" / "log.csv").exists)
            toys.wait_for(lambda: cluster.scheduler.workers[victim.worker_address].processing)
            killed.append(victim.pid)
            os.kill(victim.pid, signal.SIGKILL)

        killer = threading.Thread(target=kill)
        killer.start()
        agent, address = toys.agent(delay=0.03), cluster.scheduler_address
        best = evolve(agent, tmp_path / "run", scheduler=address, **SETTINGS)
        killer.join()
    assert killed
    assert np.array_equal(best.get_params(), unbroken)
