"""An open game on which each episode starts afresh, whatever was played before."""

import weakref
from functools import cache, lru_cache
from typing import Any

import gymnasium as gym

from gym_protoobjects.wrappers.pixels import descends_from
from protoobject_policies.tasks.reading import layers_of
from protoobject_policies.tasks.recipe import Recipe
from protoobject_policies.tasks.scoreboard import Scoreboard

# Places to start in the random stream. With only a few, a policy learns which actions will stick.
_OFFSETS, _STRIDE = 256, 16
_LOADED_SEEDS = 1024  # Each takes about 8 kB.


class OpenGame:
    """Keeps a recipe's game open, since making one can take a second.

    A wrapper may remember earlier episodes, as one with running statistics does. So those that are
    not known to forget are built anew for each episode.

    Args:
        recipe: The task.
        one_load: Spares an Atari game its loading. The seed then chooses where to start in one
            random stream, and the episode is not the one that `reset` would give for that seed.
    """

    def __init__(self, recipe: Recipe, one_load: bool = False) -> None:
        self._recipe, self._one_load = recipe, one_load
        self._env: gym.Env | None = None
        self._open()

    def _open(self) -> None:
        self._game = game = self._recipe.make_game()
        self.close = weakref.finalize(self, game.close)
        if descends_from(game.unwrapped, "AtariEnv"):
            _remember_loads(game.unwrapped, self._one_load)

    def fresh(self) -> gym.Env:
        """Return the wrapped environment, with a `Scoreboard` around the game."""
        if self._env is not None and _forgets(self._env):
            return self._env
        if self._env is not None and not _forgets(self._game):
            self.close()
            self._open()
        self._env = self._recipe.wrap(Scoreboard(self._game))
        return self._env


def _forgets(env: gym.Env) -> bool:
    return all(
        kind in (Scoreboard, gym.wrappers.TimeLimit, gym.wrappers.RepeatAction)
        or kind.__module__.startswith("gym_protoobjects.")
        for kind in map(type, layers_of(env))
    )


def _remember_loads(atari: Any, once: bool) -> None:
    """A seeded reset loads the ROM again, which costs 250 steps. Do that once, or once a seed."""
    ale, load = atari.ale, atari.load_game

    @lru_cache(maxsize=_LOADED_SEEDS)
    def loaded(seed: int) -> Any:
        ale.setInt("random_seed", seed)
        load()
        return ale.cloneState(include_rng=True)

    def skip_draws(state: Any, frames: int) -> None:
        ale.restoreState(state)
        start = ale.cloneState(include_rng=False)
        for _ in range(frames):
            ale.act(0)
        ale.restoreState(start)

    @cache
    def after_strides(count: int) -> Any:
        if not count:
            return loaded(0)
        skip_draws(after_strides(count - 1), _STRIDE)
        return ale.cloneState(include_rng=True)

    def load_game() -> None:
        seed = ale.getInt("random_seed")
        if once:
            strides, frames = divmod(seed % _OFFSETS, _STRIDE)
            skip_draws(after_strides(strides), frames)
        else:
            ale.restoreState(loaded(seed))

    atari.load_game = load_game
