"""One episode: the plain Gymnasium loop."""

import math
import time
from itertools import count
from typing import Any, NamedTuple

import gymnasium as gym

from gym_protoobjects import ObjectForm
from gym_protoobjects.wrappers.pixels import wrapper_chain
from protoobject_policies.agent import Agent
from protoobject_policies.rollouts.cutoffs import PLAIN, Cutoff, Ending
from protoobject_policies.tasks.proof import digest
from protoobject_policies.tasks.scoreboard import Scoreboard


class Outcome(NamedTuple):
    """What one episode came to.

    Attributes:
        score: The game's own return.
        steps: The agent's.
        tokens: The objects that it saw, in all.
        cpu_seconds: Of the thread that played it.
        fitness: The return as the wrappers shape it, with any charge for giving up.
        costs: The part of that which is negative.
        ending: An `Ending`.
    """

    score: float
    steps: int
    tokens: int
    cpu_seconds: float
    fitness: float = 0.0
    costs: float = 0.0
    ending: int = Ending.GAME


def play(agent: Agent, env: gym.Env, seed: int, cutoff: Cutoff = PLAIN) -> Outcome:
    """Play one game. The score is that of the `Scoreboard` in `env`, or else the plain return."""
    started, clock = time.thread_time(), time.time
    board, form = Scoreboard.under(env), ObjectForm.find(env.observation_space)
    timers = [layer for layer in wrapper_chain(env) if isinstance(layer, gym.wrappers.TimeLimit)]
    max_steps = cutoff.max_steps or (math.inf if timers else cutoff.endless)
    last_step = min(max_steps, cutoff.steps_left + 1)
    patience, deadline = cutoff.patience or math.inf, min(cutoff.deadline, clock() + cutoff.seconds)
    size = _nothing if form is None or form.frames else form.count
    act, step = agent.policy.act, env.step
    fitness = costs = earlier_costs = 0.0
    tokens = last_gain = last_news = 0
    seen: set[int] = set()

    observation: Any = env.reset(seed=seed)[0]
    agent.reset(seed)
    for steps in count(1):
        tokens += size(observation)
        observation, reward, terminated, truncated, _ = step(act(observation))
        reward = float(reward)
        if not math.isfinite(reward):
            raise ValueError(f"the reward at step {steps} is {reward}")
        fitness += reward
        if reward < 0:
            costs += reward
        if terminated or truncated:
            if truncated or not board or not (resumed := board.goes_on(env)):
                ending = Ending.GAME
                break
            observation = resumed[0]
            agent.reset()
        if steps >= last_step or clock() >= deadline:
            ending = Ending.STEP_LIMIT if steps >= last_step else Ending.TIMEOUT
            break
        if reward > 0:
            last_gain, earlier_costs = steps, costs
        elif steps - last_gain >= patience:
            left = _steps_left(timers, steps, cutoff.max_steps)
            steady = reward < 0 and math.isclose(costs - earlier_costs, reward * patience)
            ending = Ending.CHARGED if steady and math.isfinite(left) else Ending.GAVE_UP
            if ending == Ending.CHARGED:
                fitness, costs = fitness + reward * left, costs + reward * left
            break
        if reward:
            last_news = steps
        elif steps - last_news > cutoff.idle / 2:  # Until then it costs nothing to look.
            if (sight := digest(observation)) not in seen:
                seen.add(sight)
                last_news = steps - math.ceil(cutoff.idle / 2)
            elif steps - last_news >= cutoff.idle:
                ending = Ending.IDLE
                break
    score = board.score if board else fitness
    if not math.isfinite(score):
        raise ValueError(f"the game's own return is {score}")
    return Outcome(score, steps, tokens, time.thread_time() - started, fitness, costs, ending)


def _nothing(observation: Any) -> int:
    return 0


def _steps_left(timers: list[Any], steps: int, max_steps: int | None) -> float:
    """The agent's steps up to the first limit. A timer may count several for each of them."""
    limits = [timer._max_episode_steps * steps / max(timer._elapsed_steps, 1) for timer in timers]
    return min([*limits, max_steps or math.inf]) - steps
