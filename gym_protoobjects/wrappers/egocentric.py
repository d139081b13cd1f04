"""The wrapper that measures each object from the player."""

import warnings
from collections.abc import Sequence
from itertools import chain, islice
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs

from gym_protoobjects.calibration.player import Sightings, find_player, find_scenery
from gym_protoobjects.vision import ego
from gym_protoobjects.wrappers.columns import ColumnsWrapper, FirstMember, objects_form
from gym_protoobjects.wrappers.spell import random_play, steps_for


class NoPlayerWarning(UserWarning):
    """Nothing in view answers the actions."""


class EgocentricObservation(ColumnsWrapper, RecordConstructorArgs):
    """Append ``dx`` and ``dy``, each object's offset from the player, then two marks.

    The offsets are shares of the frame. ``player`` and ``scenery`` are 1 or 0. While the player
    is out of sight, offsets are from where it was last. Use `calibrated` to find the options.

    A look is ``[colour, x, y, width, height, across, down]``, in the units of the columns x and y,
    in which the frame spans 2. The last two say how far from (x, y) the player is usually found, or
    a piece of that scenery may lie.

    Args:
        env: A `ProtoObjectObservation` in any form, or a vector environment of such.
        player: The player's look; None if there is none in view.
        scenery: The looks of what never changes.
        origin: With no player, the x and y that offsets are measured from.

    Example:
        >>> env = ProtoObjectObservation.calibrated(gym.make("CartPole-v1"))
        >>> EgocentricObservation.calibrated(env).reset(seed=0)[0].shape[1]
        15
    """

    COLUMNS = ego.EGO_FEATURES

    def __init__(
        self,
        env: gym.Env,
        player: Sequence[Any] | None = None,
        scenery: Sequence[Sequence[Any]] = (),
        origin: Sequence[float] = (0.0, 0.0),
    ) -> None:
        self._player = ego.looks_of("player", [] if player is None else [player])
        self._bounds, self._scenery = ego.index_scenery(ego.looks_of("scenery", scenery))
        self._start = np.array(origin if player is None else player[1:3], np.float32)
        if self._start.shape != (2,) or not (abs(self._start) <= 1).all():
            raise ValueError(f"a place is an x and a y from -1 to 1, got {self._start}")
        self.player = None if player is None else _plain(player)
        self.scenery, self.origin = [*map(_plain, scenery)], [*map(float, origin)]
        RecordConstructorArgs.__init__(
            self, player=self.player, scenery=self.scenery, origin=self.origin
        )
        ColumnsWrapper.__init__(self, env)

    @classmethod
    def calibrated(cls, env: Any, seed: int = 0, **options: Any) -> Self:
        """Return the wrapper with the player and the scenery found in a spell of random play.

        With no player in view it warns, and measures from `origin`.

        Args:
            env: As for the constructor. It is played, and needs a reset.
            seed: Fixes the play, and so the options.
            **options: Are kept as they are given.
        """
        single = FirstMember(env) if isinstance(env, gym.vector.VectorEnv) else env
        form = objects_form(single.observation_space)
        play = random_play(single, seed)
        moments = chain([next(play)], islice(play, steps_for(single) - 1))
        actions, sets = zip(
            *((x.action, form.rows(x.observation).copy()) for x in moments), strict=True
        )
        starts = np.array([action is None for action in actions])
        seen = Sightings.of(sets, starts)
        found: dict[str, Any] = {"scenery": options.get("scenery") or find_scenery(seen)}
        if "player" not in options:
            kinds = _kinds(single.action_space, actions)
            found["player"] = find_player(seen, kinds, starts, found["scenery"])
            if found["player"] is None:
                message = "nothing in view answers the actions, so offsets are from a fixed point"
                warnings.warn(message, NoPlayerWarning, stacklevel=2)
        return cls(env, **found | options)

    def forget(self) -> None:
        """Look for the player in its usual place."""
        self._place = self._start.copy()

    def append(self, objects: np.ndarray) -> np.ndarray:
        """Return the objects with their offsets and marks."""
        return ego.append_ego(objects, self._player, self._bounds, self._scenery, self._place)


def _plain(look: Sequence[Any]) -> list[Any]:
    return [str(look[0]), *map(float, look[1:])]


def _kinds(space: gym.Space, actions: Sequence[Any]) -> np.ndarray:
    """Each action as small whole numbers: a choice itself, and for a real number its third."""
    stand_in = next(action for action in actions if action is not None)
    flat = np.array([spaces.flatten(space, stand_in if x is None else x) for x in actions], float)
    if isinstance(space, spaces.Discrete):
        return flat.argmax(axis=1)[:, None]
    return np.column_stack([np.digitize(x, np.quantile(x, [1 / 3, 2 / 3]), True) for x in flat.T])
