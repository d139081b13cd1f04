"""Steps and resets of the car racing environments, beside Gymnasium's and EnvPool's."""

import itertools
from collections.abc import Callable, Iterator

import envpool
import gymnasium as gym
import numpy as np

from gym_protoobjects import ProtoObjectObservation
from harness import FEW_TURNS, Row, Timer, fastest, race, timer, timer_over

SEED = 0
STEPS = 800  # about a lap
SPEED = 40  # world units/s
TRACKS = 20  # in a turn, since some take several tries to lay out


def record_drive() -> list[np.ndarray]:
    """Actions that keep to the road, since a car lost in the grass is cheaper to draw."""
    env = gym.make("CarRacing-v0").unwrapped
    env.reset(seed=SEED)
    centre_line, actions = env.tiles["position"], []
    for _ in range(STEPS):
        car = env.car
        nearest = np.abs(centre_line - car["position"]).argmin()
        ahead = (centre_line[(nearest + 3) % len(centre_line)] - car["position"]) / car["right"]
        steer = np.clip(np.arctan2(ahead.real, ahead.imag), -1, 1)
        actions.append(np.array([steer, 0.3 * (abs(car["velocity"]) < SPEED), 0], np.float32))
        env.step(actions[-1])
    return actions


def drive_timer(reset: Callable, step: Callable, actions: list[np.ndarray]) -> Timer:
    """The mean over whole drives, with each one's reset and opening zoom."""

    def drive() -> None:
        reset()
        for action in actions:
            step(action)

    return timer(drive, len(actions))


def step_timer(env: gym.Env, actions: list[np.ndarray]) -> Timer:
    return drive_timer(lambda: env.reset(seed=SEED), env.step, actions)


def reset_timer(env: gym.Env) -> Timer:
    seeds = itertools.count()
    return timer_over(lambda _: env.reset(seed=next(seeds)), range(TRACKS))


def rows() -> Iterator[Row]:
    actions = record_drive()
    original = gym.make("CarRacing-v3")
    gymnasium_step = step_timer(original, actions[:200])  # A whole drive would take seconds.
    # EnvPool draws its own tracks, so these actions do not keep its car on the road.
    pool = envpool.make_gymnasium("CarRacing-v3", num_envs=1, num_threads=1, seed=SEED)
    envpool_step = drive_timer(pool.reset, pool.step, [a[None] for a in actions[:200]])

    wrapped = ProtoObjectObservation(gym.make("CarRacing-v0"))
    wrapped.set_params(np.random.default_rng(SEED).normal(0, 0.05, wrapped.num_params))
    for name, env, gymnasium_target, envpool_target in [
        ("CarRacing-v0 step", gym.make("CarRacing-v0"), None, None),
        ("CarRacing-v0 step with proto-objects", wrapped, 150, 20),
        ("FastCarRacing-v3 step", gym.make("FastCarRacing-v3"), 80, 10),
    ]:
        timers = step_timer(env, actions), gymnasium_step, envpool_step
        ours, gymnasium, pooled = fastest(*timers, turns=FEW_TURNS)
        yield Row(name, ours, "Gymnasium", gymnasium, gymnasium_target)
        yield Row(name, ours, "EnvPool", pooled, envpool_target)

    env, envpool_reset = gym.make("CarRacing-v0"), timer(pool.reset)
    ours, gymnasium, pooled = fastest(reset_timer(env), reset_timer(original), envpool_reset)
    yield Row("CarRacing-v0 reset, new track", ours, "Gymnasium", gymnasium)
    yield Row("CarRacing-v0 reset, new track", ours, "EnvPool", pooled)
    same_track = timer(lambda: env.reset(seed=SEED))
    yield race("CarRacing-v0 reset, recent track", same_track, "EnvPool", envpool_reset)
