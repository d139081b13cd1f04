"""Games that stay open in workers, and are played a fixed stretch at a time."""

import math
import pickle
import tempfile
import time
from collections.abc import Mapping
from concurrent import futures
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import cloudpickle
import numpy as np
from numpy.typing import ArrayLike, NDArray

from protoobject_policies.agent import Agent
from protoobject_policies.errors import EpisodeError, WorkerError, located
from protoobject_policies.policies.trainable import Stretch, TrainablePolicy
from protoobject_policies.ppo.exploration import Recorder
from protoobject_policies.rollouts import seeds
from protoobject_policies.rollouts.budget import Budget, OutOfBudget
from protoobject_policies.rollouts.player import MAX_REPLAYS, TICK_SECONDS
from protoobject_policies.rollouts.pools import START_SECONDS, PinnedPool, Pool
from protoobject_policies.tasks.open_game import OpenGame
from protoobject_policies.tasks.scoreboard import Scoreboard


class Place(NamedTuple):
    """How far a stream has come: enough to bring another copy of the game to the same point.

    Attributes:
        episode: How many episodes it has finished.
        drawn: The outputs behind each action of the present one.
        memory: The policy's.
    """

    episode: int
    drawn: NDArray
    memory: NDArray


class Order(NamedTuple):
    """What to play in one round.

    Attributes:
        number: Of the round, which fixes the draws.
        steps: For each stream.
        spread: Of the draws.
        patience: Steps without a positive reward, after which an episode is given up.
        max_steps: Steps after which it is ended anyway.
        deadline: The `time.time()` at which to stop.
    """

    number: int
    steps: int
    spread: NDArray | float
    patience: float
    max_steps: float
    deadline: float


class Harvest(NamedTuple):
    """What one stream did in a round.

    Attributes:
        stretches: Its steps.
        scores: The game's own return, for each episode that ended.
        cut_short: How many of those a cut-off ended.
        gaps: The steps from each positive reward back to the one before.
        place: Where it now is; `drawn` has only this round's actions.
        cpu_seconds: What it cost.
    """

    stretches: list[Stretch]
    scores: list[float]
    cut_short: int
    gaps: list[int]
    place: Place
    cpu_seconds: float


class Cast(NamedTuple):
    """All that a worker needs to open streams."""

    agent: Agent
    teacher: Agent | None
    lives: bool
    seed: int


class _Stream:
    def __init__(self, setup: Cast, number: int, place: Place) -> None:
        self._setup, self._number = setup, number
        self._policy = cast(TrainablePolicy, setup.agent.policy)
        self._game = OpenGame(setup.agent.recipe, one_load=True)
        self._episode, self._memory = place.episode, place.memory
        self.seed = 0
        self._gaps: list[int] = []
        self._begin()
        for drawn in place.drawn:
            if self._step(self._policy.actions(drawn)):  # The game does not repeat itself.
                self._begin()
                break
        self._policy.memory[...] = place.memory

    def _begin(self) -> None:
        setup = self._setup
        self.seed = seeds.stream_seed(setup.seed, self._number, self._episode)
        env = setup.agent.fit(self._game.fresh())
        self._env = Recorder(env, setup.agent, setup.teacher, setup.lives)
        self._board = cast(Scoreboard, Scoreboard.under(env))
        self._observation = self._env.reset(seed=self.seed)[0]
        self._steps = self._last_gain = 0

    def _step(self, action: Any) -> bool:
        self._observation, reward, terminated, truncated, _ = self._env.step(action)
        self._steps += 1
        if not math.isfinite(reward):
            raise ValueError(f"the reward at step {self._steps} is {reward}")
        if float(reward) > 0:
            self._gaps.append(self._steps - self._last_gain)
            self._last_gain = self._steps
        if terminated and not truncated and (resumed := self._board.goes_on(self._env)):
            self._observation, terminated = resumed[0], False
        return terminated or truncated

    def play(self, order: Order) -> Harvest:
        started, policy = time.thread_time(), self._policy
        policy.seed(seeds.stream_seed(self._setup.seed, -1 - self._number, order.number))
        policy.temperature, policy.spread, policy.memory[...] = 1.0, order.spread, self._memory
        self._env.skip()
        self._gaps, scores, drawn = [], [], []
        stretches: list[Stretch] = []
        cut_short = 0
        for _ in range(order.steps):
            is_over = self._step(policy.act(self._observation))
            drawn.append(policy.drawn)
            idle = self._steps - self._last_gain
            if is_over or idle >= order.patience or self._steps >= order.max_steps:
                self._env.cut(following=self._observation)
                stretches += self._env.stretches
                scores.append(self._board.score)
                cut_short += not is_over
                self._episode, drawn = self._episode + 1, []
                self._begin()
            if time.time() > order.deadline:
                raise OutOfBudget
        self._env.cut(following=self._observation)
        self._memory = policy.memory.copy()
        place = Place(self._episode, np.reshape(drawn, (-1, policy.outputs.size)), self._memory)
        stretches += self._env.stretches
        seconds = time.thread_time() - started
        return Harvest(stretches, scores, cut_short, self._gaps, place, seconds)


# In a worker, by the run's file of parameters and the worker's share of the streams.
_open: dict[tuple[Path, range], tuple[Cast, NDArray, dict[int, _Stream]]] = {}


def _play(params: Path, order: Order, numbers: range, opening: bytes | None) -> list[Harvest]:
    """Play a worker's streams. The first time, `opening` holds the `Cast` and their places."""
    places = {}
    if opening:
        setup, places = pickle.loads(opening)  # From the trainer; never from a file.
        # Mapped as the trainer's is, since Windows keeps only mappings in step with each other.
        _open[params, numbers] = setup, np.memmap(params, np.float32, "r"), {}
    setup, shared, streams = _open[params, numbers]
    setup.agent.policy.params[:] = shared
    harvests = []
    for number in numbers:
        try:
            if opening:
                streams[number] = _Stream(setup, number, places[number])
            harvests.append(streams[number].play(order))
        except OutOfBudget:
            raise
        except Exception as error:
            seed = f"seed {streams[number].seed}" if number in streams else "a stream's first seed"
            raise EpisodeError(f"the episode with {seed} raised {located(error)}") from error
    return harvests


class Streams:
    """Several copies of a game, shared among a pool's processes. As a context, it closes the pool.

    What they play does not depend on the number of processes. One that is lost is replaced, and
    its games are brought back by replaying their present episodes.
    """

    def __init__(
        self, setup: Cast, count: int, pool: PinnedPool, timeout: float, budget: Budget
    ) -> None:
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._setup, self._file = setup, Path(self._folder.name, "params")
        self._pool, self._timeout, self._budget = pool, timeout, budget
        policy = cast(TrainablePolicy, setup.agent.policy)
        self._shared = np.memmap(self._file, np.float32, "w+", shape=policy.params.shape)
        empty = Place(0, np.zeros((0, policy.outputs.size)), np.zeros_like(policy.memory))
        self._places = [empty] * count
        workers = pool.workers()
        self._shares = [range(first, count, workers) for first in range(min(workers, count))]
        self._opened_on: list[Pool] | None = None
        self._is_busy = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._pool.close(at_once=error is not None or self._is_busy)
        for share in self._shares:  # A worker may have been a thread of this process.
            _open.pop((self._file, share), None)
        del self._shared
        self._folder.cleanup()

    def play(self, params: NDArray, order: Order) -> list[Harvest]:
        """Play one round with the policy's parameters, and return each stream's harvest."""
        self._shared[:] = params
        for attempt in range(MAX_REPLAYS + 1):
            try:
                harvests = self._round(order)
                break
            except self._pool.faults as fault:
                if attempt == MAX_REPLAYS:
                    what = "hung" if type(fault) is TimeoutError else "crashed"
                    raise WorkerError(f"a worker {what}, {attempt + 1} times in a row") from fault
                self._pool.restart()
        for number, (before, harvest) in enumerate(zip(self._places, harvests, strict=True)):
            place = harvest.place
            if place.episode == before.episode:
                place = place._replace(drawn=np.concatenate([before.drawn, place.drawn]))
            self._places[number] = place
        return harvests

    def _round(self, order: Order) -> list[Harvest]:
        running, self._is_busy, members = [], True, self._pool.members
        is_open = self._opened_on is members
        for member, share in zip(members, self._shares, strict=False):
            places = {i: self._places[i] for i in share}
            opening = None if is_open else cloudpickle.dumps((self._setup, places))
            running.append(member.executor.submit(_play, self._file, order, share, opening))
        limit = time.monotonic() + self._timeout + START_SECONDS * (not is_open)
        while futures.wait(running, TICK_SECONDS).not_done:
            self._budget.spend(0)
            if time.monotonic() > limit:
                raise TimeoutError
        self._opened_on, self._is_busy = members, False
        harvests = {
            i: x
            for share, f in zip(self._shares, running, strict=True)
            for i, x in zip(share, f.result(), strict=True)
        }
        return [harvests[number] for number in sorted(harvests)]

    def state(self) -> Mapping[str, ArrayLike]:
        """Return each stream's place."""
        episodes, drawn, memories = zip(*self._places, strict=True)
        lengths = [*map(len, drawn)]
        return {
            "episodes": episodes,
            "lengths": lengths,
            "drawn": np.concatenate(drawn),
            "memories": np.array(memories),
        }

    def restore(self, state: Mapping[str, NDArray]) -> None:
        """Carry on from `state()`."""
        drawn = np.split(state["drawn"], state["lengths"].cumsum()[:-1])
        self._places = [
            *map(Place, state["episodes"].tolist(), drawn, state["memories"], strict=True)
        ]
        self._opened_on = None
