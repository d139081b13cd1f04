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


def cluster_of_one(folder):
    """With no nanny, and so no way to restart its worker."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": folder}
    quiet = {"worker_dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    threads = {"processes": False, "protocol": "tcp", "threads_per_worker": 2}
    return LocalCluster(n_workers=1, **threads, **options, **quiet)


def test_a_hang_on_a_shared_cluster_spares_another_job(unbroken, tmp_path):
    agent = toys.agent(fault="hang", every=1, marker=str(tmp_path / "struck"))
    with cluster_of_one(tmp_path) as cluster, cluster.get_client() as other:
        job = other.submit(_wait_for_file, tmp_path / "release")
        best = evolve(agent, scheduler=cluster.scheduler_address, timeout=3, **SETTINGS)
        (tmp_path / "release").touch()
        assert job.result() == 1
    assert np.array_equal(best.get_params(), unbroken)


def _wait_for_file(path):
    with path.with_name("starts").open("a") as starts:
        starts.write("x")
    toys.wait_for(path.exists)
    return len(path.with_name("starts").read_text())


def test_a_lost_scheduler_is_named(tmp_path):
    with cluster_of_one(tmp_path) as cluster:
        address = cluster.scheduler_address

        def stop():
            toys.wait_for((tmp_path / "run" / "log.csv").exists)
            cluster.sync(cluster.scheduler.close)

        stopper = threading.Thread(target=stop)
        stopper.start()
        with pytest.raises(WorkerError, match=f"scheduler at {address} was lost"):
            evolve(toys.agent(), tmp_path / "run", scheduler=address, subspace=False)
        stopper.join()
    assert (tmp_path / "run" / "agent.npz").exists()
