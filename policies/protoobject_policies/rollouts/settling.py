"""Making sure that an episode gains nothing by being given up."""

import math
from collections.abc import Callable
from dataclasses import replace

from protoobject_policies.rollouts.cutoffs import TRAINING_STEPS, Cutoff, Ending
from protoobject_policies.rollouts.episodes import Outcome

# Plays the episodes with these indices again, under other limits.
Replay = Callable[[list[int], Cutoff], list[Outcome]]


def settle(outcomes: list[Outcome], cutoff: Cutoff, replay: Replay) -> list[Outcome]:
    """Return the outcomes, with those that were given up put right.

    A game may hold a penalty back until its end. So the best of them is played out, which shows
    what the rest costs.
    """
    outcomes = list(outcomes)
    whole = replace(cutoff, patience=None, idle=math.inf)
    brief = replace(whole, endless=min(whole.endless, TRAINING_STEPS))

    def play_out(indices: list[int], limits: Cutoff) -> None:
        for index, again in zip(indices, replay(indices, limits), strict=True):
            first = outcomes[index]
            outcomes[index] = again._replace(
                steps=first.steps + again.steps, cpu_seconds=first.cpu_seconds + again.cpu_seconds
            )

    unknown = [i for i, x in enumerate(outcomes) if x.ending in (Ending.IDLE, Ending.GAVE_UP)]
    if unknown:
        best = max(unknown, key=lambda index: outcomes[index].fitness)
        before = outcomes[best]
        play_out([best], brief)
        after = outcomes[best]
        unknown.remove(best)
        if before.ending == Ending.GAVE_UP:
            for index in unknown:
                outcomes[index] = _charged(outcomes[index], after.costs - before.costs)
        elif (after.score, after.fitness) != (before.score, before.fitness):
            play_out(unknown, whole)  # In this game, waiting is not idle.

    # None costs less than the dearest that was played out.
    dearest = min((x.costs for x in outcomes if x.ending < Ending.IDLE), default=0.0)
    for index, each in enumerate(outcomes):
        spared = dearest < each.costs and not math.isclose(dearest, each.costs)
        if each.ending >= Ending.GAVE_UP and spared:
            outcomes[index] = _charged(each, dearest - each.costs)
    return outcomes


def _charged(outcome: Outcome, cost: float) -> Outcome:
    cost = min(cost, 0.0)
    return outcome._replace(fitness=outcome.fitness + cost, costs=outcome.costs + cost)
