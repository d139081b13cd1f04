"""The Gymnasium environments over the compiled simulator."""

import math
import operator
from typing import Any, ClassVar, Literal, get_args

import gymnasium as gym
import numpy as np
from gymnasium.error import InvalidAction, ResetNeeded
from gymnasium.utils import EzPickle

from gym_protoobjects.envs.car_racing import physics
from gym_protoobjects.envs.car_racing.drawing import Painter, Palette, compiled_for
from gym_protoobjects.envs.car_racing.track import TILE, random_track
from gym_protoobjects.envs.window import Window, check_render_mode

Variation = Literal["colours", "bars", "blob"]

SIZES = {"human": (800, 1000), "rgb_array": (400, 600), "state_pixels": (96, 96)}  # height, width
DISCRETE_CONTROLS = {  # steer, gas, brake
    0: (0.0, 0.0, 0.0),
    1: (0.6, 0.0, 0.0),
    2: (-0.6, 0.0, 0.0),
    3: (0.0, 0.2, 0.0),
    4: (0.0, 0.0, 0.8),
}
USUAL_PALETTE = Palette(*np.array([[102, 102, 102], [102, 204, 102], [102, 230, 102]]))
COLOUR_SHIFT = 0.2 * 255  # the most that the "colours" variation adds or takes away


class FastCarRacing(gym.Env[np.ndarray, Any], EzPickle):
    """`FastCarRacing-v3`: our compiled stand-in for Gymnasium's `CarRacing-v3`.

    It has the same options, spaces, tracks for each seed, rewards and end rules, and nearly the
    same motion and pixels.

    Args:
        render_mode: "human", "rgb_array" or "state_pixels".
        verbose: Print each new track's length.
        lap_complete_percent: A first visit to the first tile, with more than this share of the
            tiles visited, ends the lap. The car starts on that tile, so only tiny values matter.
        domain_randomize: Draw new road and grass colours on each reset, unless it is given
            `options={"randomize": False}`.
        continuous: Actions are (steer, gas, brake). If false, they are 0 to 4: nothing, right,
            left, gas, brake.
        variation: A change of look from Tang et al. (2020): "colours" shifts the brightness of
            road and grass in each episode, "bars" blacks out both sides, and "blob" adds a red
            square that travels with the car. The track for a seed stays the same.

    Example:
        >>> env = gym.make("gym_protoobjects:FastCarRacing-v3")
        >>> frame, info = env.reset(seed=0)
        >>> frame.shape
        (96, 96, 3)
    """

    metadata = {"render_modes": list(SIZES), "render_fps": physics.FPS}  # noqa: RUF012
    _smooth: ClassVar[bool] = True

    def __init__(
        self,
        render_mode: str | None = None,
        verbose: bool = False,
        lap_complete_percent: float = 0.95,
        domain_randomize: bool = False,
        continuous: bool = True,
        variation: Variation | None = None,
    ) -> None:
        EzPickle.__init__(
            self,
            render_mode,
            verbose,
            lap_complete_percent,
            domain_randomize,
            continuous,
            variation,
        )
        if variation not in (None, *get_args(Variation)):
            raise ValueError(f"variation must be one of {get_args(Variation)}, got {variation!r}")
        self.render_mode = check_render_mode(render_mode, self.metadata)
        self.verbose = verbose
        self.lap_complete_percent = float(lap_complete_percent)
        self.domain_randomize = domain_randomize
        self.continuous = continuous
        self.variation = variation
        self.observation_space = gym.spaces.Box(0, 255, (*SIZES["state_pixels"], 3), np.uint8)
        self.action_space = (
            gym.spaces.Box(np.array([-1, 0, 0], np.float32), np.ones(3, np.float32))
            if continuous
            else gym.spaces.Discrete(len(DISCRETE_CONTROLS))
        )

        self._state = physics.new_state()
        self._tiles = np.zeros(0, TILE)
        self._has_reset = False
        self._advance = compiled_for(physics.advance, self._state, self._tiles, 0.0, 0.0, 0.0)
        self._palette = self._random_palette() if domain_randomize else USUAL_PALETTE
        self._observer = self._renderer = self._painter("state_pixels")
        if render_mode not in (None, "state_pixels"):
            self._renderer = self._painter(render_mode)
        self._window = Window("Car racing", physics.FPS) if render_mode == "human" else None

    @property
    def car(self) -> np.void:
        """A copy of the car's state, with the fields of `physics.CAR`."""
        return self._state.copy()[0]

    @property
    def tiles(self) -> np.ndarray:
        """A copy of the track, with the fields of `track.TILE`."""
        return self._tiles.copy()

    @property
    def tile_visited_count(self) -> int:
        """Tiles that a wheel has reached in this episode."""
        return int(self._state["tiles_visited"][0])

    @property
    def track(self) -> list[tuple[float, float, float, float]]:
        """Each tile's bearing from the origin, heading, x and y, as Gymnasium lists them."""
        places = self._tiles["position"]
        bearings = np.angle(np.roll(places, 1)) % math.tau
        return [*zip(bearings, self._tiles["angle"], places.real, places.imag, strict=True)]

    road_color = property(lambda self: self._palette.road.copy(), doc="Red, green and blue.")
    bg_color = property(lambda self: self._palette.field.copy(), doc="Red, green and blue.")
    grass_color = property(lambda self: self._palette.grass.copy(), doc="Red, green and blue.")
    reward = property(lambda self: self._state["score"].item(), doc="The score so far.")
    prev_reward = property(lambda self: self._state["score_paid"].item(), doc="What is paid of it.")
    t = property(lambda self: self._state["time"].item(), doc="Seconds since the reset.")
    new_lap = property(lambda self: self._state["lap_finished"].item(), doc="Whether it ended one.")

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start on a new track."""
        super().reset(seed=seed)
        if self.domain_randomize and (options or {}).get("randomize", True):
            self._palette = self._random_palette()
        self._tiles = random_track(self.np_random)
        if self.verbose:
            print(f"Track generation: {len(self._tiles)}-tiles track")
        physics.restart(self._state, self._tiles, self.lap_complete_percent)
        self._has_reset = True

        palette = self._shifted_palette() if self.variation == "colours" else self._palette
        for painter in {self._observer, self._renderer}:
            painter.show(self._tiles, palette)
        if self._window:
            self.render()
        return self._observer.draw(self._state["score"].item()), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Drive for 1/50 s. When the episode ends, `info["lap_finished"]` says how."""
        if not self._has_reset:
            raise ResetNeeded("Call reset() before step()")
        try:
            if not self.continuous:
                steer, gas, brake = DISCRETE_CONTROLS[operator.index(action)]
            else:
                steer, gas, brake = action.tolist() if type(action) is np.ndarray else action
            is_valid = math.isfinite(steer + gas + brake)
        except TypeError, ValueError, KeyError, OverflowError:
            is_valid = False
        if not is_valid:
            expected = (
                "three finite numbers (steer, gas, brake)"
                if self.continuous
                else "an integer, 0 to 4"
            )
            raise InvalidAction(f"An action is {expected}, got {action!r}")

        score, reward, status = self._advance(self._state, self._tiles, steer, gas, brake)
        frame = self._observer.draw(score)
        if self._window:
            self.render()
        if status == physics.RUNNING:
            return frame, reward, False, False, {}
        return frame, reward, True, False, {"lap_finished": status == physics.LAP_FINISHED}

    def render(self) -> Any:
        """The current frame, or None in "human" mode, where it goes to a window."""
        if self.render_mode is None:
            gym.logger.warn('Nothing to render: pass render_mode="rgb_array" or "human" to make()')
            return None
        if not self._has_reset:
            raise ResetNeeded("Call reset() before render()")
        frame = self._renderer.draw(self._state["score"].item())
        if self._window:
            self._window.show(frame)
            return None
        return frame

    def close(self) -> None:
        """Close the window, if there is one."""
        if self._window:
            self._window.close()

    def _painter(self, mode: str) -> Painter:
        skid_marks = mode != "state_pixels"
        return Painter(self._state, SIZES[mode], self._smooth, self.variation, skid_marks)

    def _random_palette(self) -> Palette:
        road, field = self.np_random.uniform(0, 210, (2, 3))
        return Palette(road, field, grass=field + 20 * np.eye(3)[self.np_random.integers(3)])

    def _shifted_palette(self) -> Palette:
        # A child generator leaves the parent's draws, and so every later track, as they were.
        road_shift, grass_shift = self.np_random.spawn(1)[0].uniform(-COLOUR_SHIFT, COLOUR_SHIFT, 2)
        road, field, grass = self._palette
        return Palette(road + road_shift, field + grass_shift, grass + grass_shift)


class CarRacing(FastCarRacing):
    """`CarRacing-v0`: our implementation of the version that Gymnasium no longer has.

    It differs from `FastCarRacing`, whose options it takes, only in its look: the camera turns
    with the car's velocity, and frames are drawn straight at their size with no smoothing.
    """

    _smooth = False
