"""Several searches side by side, of which each new stage keeps the best."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from protoobject_policies.evolution.evolver import Course, Evolver
from protoobject_policies.evolution.search import Search
from protoobject_policies.rollouts import cutoffs, seeds
from protoobject_policies.training.learner import Learner, Report
from protoobject_policies.training.pooled import report, validate

_SCATTER_STREAM = 1


class Race(Learner):
    """Runs an `Evolver` for each start. The agent is that of the start in the best form."""

    def __init__(self, course: Course, validation_episodes: int) -> None:
        self._course, self._validation_episodes = course, validation_episodes
        _, self._player, self._schedule, self._seed = course
        self.budget = self._player.budget
        self._starts, self._leader = [Evolver(course, 0)], 0
        self._starts[0].check()

    def step(self, generation: int) -> Report:
        search = self._schedule.get(generation)
        heats = []
        if search:
            heats = self._keep_best(search, generation)
            self._fill_up(search, generation)
        reports = [start.step(generation) for start in self._starts]
        self._leader = int(np.argmax([start.form() for start in self._starts]))
        spent = [*heats, *reports]
        return Report(
            reports[self._leader].scores,
            sum(each.episodes for each in spent),
            sum(each.steps for each in spent),
            sum(each.worker_seconds for each in spent),
        )

    def _keep_best(self, search: Search, generation: int) -> list[Report]:
        """Before their number changes, rank the starts by how their agents do on the same seeds."""
        if len(self._starts) == 1 or len(self._starts) == search.starts:
            return []
        drawn = [seeds.stream_seed(self._seed, generation, each) for each in range(search.heat)]
        cutoff = cutoffs.for_training(search.max_steps, search.patience)
        agents = np.array([start.params() for start in self._starts])
        played = self._player.play(agents, drawn, cutoff)
        fitness = played.fitness.mean(axis=1)
        order = np.argsort(-fitness, kind="stable")[: search.starts]
        self._starts, self._leader = [self._starts[place] for place in order], 0
        return [report(fitness, [played])]

    def _fill_up(self, search: Search, generation: int) -> None:
        """Add scattered copies of the present starts, each in its turn."""
        parents = len(self._starts)
        for place in range(parents, search.starts):
            parent, number = self._starts[place % parents], 1 + max(x.number for x in self._starts)
            rng = np.random.default_rng([self._seed, generation, number, _SCATTER_STREAM])
            origin = parent.params() + rng.normal(0, parent.by_parameter(search.scatter))
            self._starts.append(Evolver(self._course, number, origin))

    def params(self) -> NDArray:
        return self._starts[self._leader].params()

    def validate(self) -> Report:
        return validate(self._player, self.params(), self._validation_episodes)

    def state(self) -> Mapping[str, ArrayLike]:
        state: dict[str, ArrayLike] = {
            "starts": [start.number for start in self._starts],
            "leader": self._leader,
        }
        for place, start in enumerate(self._starts):
            state |= {_prefix(place) + key: value for key, value in start.state().items()}
        return state

    def restore(self, state: Mapping[str, NDArray]) -> None:
        # The first release had one start, and no list of them.
        self._starts = [Evolver(self._course, int(number)) for number in state.get("starts", [0])]
        self._leader = int(state.get("leader", 0))
        for place, start in enumerate(self._starts):
            start.restore({key: state[_prefix(place) + key] for key in start.state()})


def _prefix(place: int) -> str:
    return f"start{place}." if place else ""
