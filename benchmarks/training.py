"""The runner: a whole training step, scaling, the serial cost of a generation, and memory."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import psutil
from distributed import LocalCluster

from car_racing import record_drive, step_timer
from harness import FEW_TURNS, Row, fastest, timer
from protoobject_policies import Agent, Evolution
from protoobject_policies.evolution.optimizers import OPTIMIZERS
from protoobject_policies.rollouts import seeds
from protoobject_policies.rollouts.cluster import DaskPool
from protoobject_policies.rollouts.cutoffs import Cutoff
from protoobject_policies.rollouts.episodes import Outcome
from protoobject_policies.rollouts.player import Player
from protoobject_policies.rollouts.pools import DEFAULT_TIMEOUT, LocalPool, Pool
from protoobject_policies.rollouts.worker import Episode
from runs import seconds_per_run_step

POPULATION, EPISODES, CORES = 128, 8, 128  # The paper's protocol, and the cluster to keep busy.
NODES = 4
OPTIMIZER_GENERATIONS = 31  # Long enough to include one eigendecomposition.


def seconds_per_training_step(agent: Agent, workers: int) -> float:
    search = {"population": 64, "episodes": 2, "sigma": 0.002, "screen": 0, "subspace": None}
    return seconds_per_run_step(agent, Evolution(generations=4, workers=workers, **search))


def optimizer_seconds(name: str, size: int) -> float:
    rng = np.random.default_rng(0)
    optimizer = OPTIMIZERS[name](size, POPULATION, 0.1, rng)
    started = time.perf_counter()
    for _ in range(OPTIMIZER_GENERATIONS):
        optimizer.ask()
        optimizer.tell(rng.random(POPULATION))
    return (time.perf_counter() - started) / OPTIMIZER_GENERATIONS


def dispatch_seconds(agent: Agent, pool: Pool, workers: int, episode_seconds: float) -> float:
    """This process's CPU time for one generation's tasks, batched as for so many workers."""

    def nothing(*_: Any) -> Outcome:
        return Outcome(0, 0, 0, 0)

    candidates = np.tile(agent.get_params(), (POPULATION, 1))
    episodes = [Episode(params, seed) for params in candidates for seed in range(EPISODES)]
    pool.workers = lambda: workers
    with Player(agent, pool, DEFAULT_TIMEOUT) as player:
        player.episode_seconds = episode_seconds
        player.run(nothing, episodes)
        started = time.process_time()
        for _ in range(5):
            player.run(nothing, episodes)
        return (time.process_time() - started) / 5


def rows() -> Iterator[Row]:
    agent = Agent.load("car-racing")
    gymnasium = step_timer(gym.make("CarRacing-v3"), record_drive()[:200])
    ours = (partial(seconds_per_training_step, agent, workers) for workers in (1, 2))
    gymnasium_step, one, two = fastest(gymnasium, *ours, turns=FEW_TURNS)
    yield Row("Training step on CarRacing-v0", one, "Gymnasium's bare step", gymnasium_step, 400)
    yield Row("Training step, two workers", two, "One worker", one, 1.8)

    params = agent.get_params()[None]
    with Player(agent, LocalPool(1), DEFAULT_TIMEOUT) as player:
        episodes = timer(lambda: player.play(params, seeds.TEST[:30]), 30)
        (episode,) = fastest(episodes, turns=FEW_TURNS)
        yield Row("Evaluating an episode", episode)
        (worker,) = (p for p in psutil.Process().children() if "LokyProcess" in str(p.cmdline()))
        sizes, started = [], time.perf_counter()
        for batch in np.split(np.array(seeds.TRAINING[:10_000]), 10):
            player.play(params, batch.tolist(), Cutoff(max_steps=30))
            sizes.append(worker.memory_info().rss / 2**20)
        memory = f"worker holds {sizes[0]:.0f} MB after 1,000 and {sizes[-1]:.0f} MB after 10,000"
        yield Row(f"A 30-step episode; the {memory}", (time.perf_counter() - started) / 10_000)

    optimizers = {name: optimizer_seconds(name, agent.num_params) for name in OPTIMIZERS}
    for name, seconds in optimizers.items():
        yield Row(f"Optimiser {name}, population {POPULATION}, a generation", seconds)

    processes = dispatch_seconds(agent, LocalPool(1), CORES, episode)
    # The scheduler runs in this process, so its time counts too.
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **local) as cluster:
        pool = DaskPool(cluster.scheduler_address)
        nodes = dispatch_seconds(agent, pool, NODES, episode * NODES / CORES)
    for where, dispatch in [
        (f"{CORES} local processes", processes),
        (f"{NODES} Dask workers of {CORES // NODES} cores", nodes + processes / NODES),
    ]:
        serial, work = optimizers["cma"] + dispatch, POPULATION * EPISODES * episode
        yield Row(f"Paper's generation, serial part, {where}", serial, "Its episodes", work, CORES)
