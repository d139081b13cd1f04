"""The game's own account of an episode, beneath whatever wrappers make of it."""

from typing import Any, Self, SupportsFloat

import gymnasium as gym

from gym_protoobjects.wrappers.pixels import wrapper_chain


class Scoreboard(gym.Wrapper):
    """Goes directly around the game, and adds up what that pays.

    Attributes:
        score: The return since the game began.
        over: Whether the game itself has ended.
    """

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.score = 0.0
        self.over = self._resuming = False
        self._latest: tuple[Any, dict[str, Any]] = (None, {})
        self._lives = 0

    @classmethod
    def under(cls, env: gym.Env) -> Self | None:
        """Return the scoreboard among the wrappers of `env`, if there is one."""
        return next((layer for layer in wrapper_chain(env) if isinstance(layer, cls)), None)

    def goes_on(self, env: gym.Env) -> tuple[Any, dict[str, Any]] | None:
        """Reset `env` but not the game, if a wrapper has ended the episode for a lost life."""
        if self.over or self._latest[1].get("lives", 0) >= self._lives:
            return None
        self._resuming = True
        try:
            return env.reset()
        finally:
            self._resuming = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if not self._resuming:
            self._latest = self.env.reset(seed=seed, options=options)
            self.score, self.over = 0.0, False
        self._resuming, self._lives = False, self._latest[1].get("lives", 0)
        return self._latest

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        result = observation, reward, terminated, truncated, info = self.env.step(action)
        self.score += float(reward)
        self.over, self._latest = terminated or truncated, (observation, info)
        return result
