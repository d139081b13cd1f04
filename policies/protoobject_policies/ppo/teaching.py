"""A second agent that watches an episode through its own wrappers, and says what it would do."""

from typing import Any, SupportsFloat

import gymnasium as gym

from protoobject_policies.agent import Agent


class _Echo(gym.Wrapper):
    """Repeats what the real environment said, so that a teacher's wrappers cannot move it."""

    latest: Any

    def reset(self, **_: Any) -> Any:
        return self.latest

    def step(self, action: Any) -> Any:
        return self.latest


class Taught(gym.Wrapper):
    """A bare environment, unchanged, with a teacher looking on.

    Attributes:
        advice: The teacher's action for the latest observation.
    """

    def __init__(self, env: gym.Env, teacher: Agent) -> None:
        super().__init__(env)
        self._teacher, self._echo = teacher, _Echo(env)
        self._view = teacher.tune(teacher.recipe.wrap(self._echo))
        self.advice: Any = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._echo.latest = self.env.reset(seed=seed, options=options)
        self._teacher.reset(seed)
        self.advice = self._teacher.act(self._view.reset(seed=seed)[0])
        return self._echo.latest

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        self._echo.latest = self.env.step(action)
        self.advice = self._teacher.act(self._view.step(action)[0])
        return self._echo.latest
