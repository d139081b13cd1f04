"""What the ways of learning that play their episodes on workers share."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import ClassVar

from numpy.typing import NDArray
from pydantic import ConfigDict, Field

from protoobject_policies.agent import Agent
from protoobject_policies.rollouts import cutoffs, seeds
from protoobject_policies.rollouts.budget import OutOfBudget
from protoobject_policies.rollouts.episodes import Outcome
from protoobject_policies.rollouts.player import Outcomes, Player
from protoobject_policies.rollouts.pools import DEFAULT_TIMEOUT, MAX_WORKERS, open_pool
from protoobject_policies.rollouts.worker import Episode
from protoobject_policies.training.learner import Report, Settings

_MOST_EPISODES = 200  # up to which a validation is filled


class PooledSettings(Settings):
    """`Settings`, and where the episodes are played.

    Attributes:
        workers: How many processes; by default, one for each core.
        scheduler: The address of a Dask scheduler to play on instead.
        executor: Any `concurrent.futures` executor to play on instead.
        timeout: Seconds without a finished episode after which the workers count as hung.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)
    FREE: ClassVar = Settings.FREE | {"workers", "scheduler", "timeout", "max_steps"}

    workers: int | None = Field(default=None, ge=1, le=MAX_WORKERS)
    scheduler: str | None = None
    executor: Executor | None = Field(default=None, exclude=True)
    timeout: float = Field(default=DEFAULT_TIMEOUT, gt=0, le=10**6)

    def player(self, agent: Agent) -> Player:
        """Return a player of `agent` on these workers."""
        return Player(agent, open_pool(self.workers, self.scheduler, self.executor), self.timeout)


def report(scores: NDArray, spent: Sequence[Outcomes]) -> Report:
    """Return these scores with the cost of all the episodes in `spent`."""
    return Report(
        scores,
        episodes=sum(played.score.size for played in spent),
        steps=sum(int(played.steps.sum()) for played in spent),
        worker_seconds=sum(played.cpu_seconds.sum() for played in spent),
    )


def validate(
    player: Player,
    params: NDArray,
    count: int,
    temperatures: Sequence[float | None] = (None,),
    steps: float = 0,
) -> Report:
    """Play `params` on the first validation seeds, as many as there is time for.

    If `count` of them take fewer than `steps`, further ones make that up. Of several temperatures,
    the report is for the first of those that score best.
    """
    outcomes: list[Outcome] = []

    def play(chosen: range) -> None:
        episodes = [Episode(params, seed, each) for seed in chosen for each in temperatures]
        outcomes.extend(player.play_each(episodes, cutoffs.VALIDATION) if episodes else ())

    try:
        play(seeds.VALIDATION[:count])
        affordable = int(count * steps / sum(outcome.steps for outcome in outcomes))
        play(seeds.VALIDATION[count : min(affordable, _MOST_EPISODES)])
    except OutOfBudget as stop:
        outcomes += stop.finished[: len(stop.finished) // len(temperatures) * len(temperatures)]
        if not outcomes:
            raise
    played = Outcomes.of(outcomes, len(outcomes) // len(temperatures))
    best = int(played.score.mean(axis=0).argmax())
    return report(played.score[:, best], [played])._replace(temperature=temperatures[best])
