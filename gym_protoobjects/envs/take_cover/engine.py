"""ViZDoom's engine, set up for Take Cover and made to survive its own crashes."""

import ctypes
import os
import sys
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gym_protoobjects.envs.take_cover import keeper
from gym_protoobjects.extras import require

vizdoom = require("vizdoom", "doom")

RESOLUTIONS = {
    name.removeprefix("RES_").lower(): resolution
    for name, resolution in vizdoom.ScreenResolution.__members__.items()
}
BUTTONS = ([0.0, 0.0], [1.0, 0.0], [0.0, 1.0])  # (left, right) for each action
SKILL = 4
FIRST_TIC = 14
MAX_RESTARTS = 3  # in one episode
CRASHES = (
    vizdoom.ViZDoomUnexpectedExitException,
    vizdoom.ViZDoomErrorException,
    vizdoom.ViZDoomIsNotRunningException,
    vizdoom.MessageQueueException,
    vizdoom.SharedMemoryException,
)

Frame = NDArray[np.uint8]


def configure_game(resolution: str) -> Any:
    """A `vizdoom.DoomGame`, not yet started, with the settings of the published scores.

    It has no time limit, because ViZDoom withholds the last frame of an episode that it ends.
    """
    game = vizdoom.DoomGame()
    game.set_doom_game_path(str(Path(vizdoom.root_path, "freedoom2.wad")))
    game.set_doom_scenario_path(str(Path(vizdoom.scenarios_path, "take_cover.wad")))
    game.set_doom_config_path(os.devnull)
    game.set_doom_skill(SKILL)
    game.set_episode_start_time(FIRST_TIC)
    game.set_living_reward(1)
    game.set_available_buttons([vizdoom.Button.MOVE_LEFT, vizdoom.Button.MOVE_RIGHT])
    game.set_screen_resolution(RESOLUTIONS[resolution])
    game.set_screen_format(vizdoom.ScreenFormat.RGB24)
    game.set_window_visible(False)
    game.set_render_hud(True)
    game.set_render_screen_flashes(True)
    game.set_render_weapon(False)
    game.set_render_crosshair(False)
    game.set_render_decals(False)
    game.set_render_particles(False)
    return game


def start_game(resolution: str) -> Any:
    """A running `vizdoom.DoomGame` that leaves nothing behind, however this process ends."""
    if os.name != "posix":
        raise OSError("DoomTakeCover-v0 needs a POSIX system; on Windows, use WSL")
    if (override := Path("_vizdoom.cfg")).exists():
        raise FileExistsError(
            f"ViZDoom would let {override.resolve()} override the task's settings; "
            "move that file or run from another directory"
        )
    game = configure_game(resolution)
    # ViZDoom splits game arguments at spaces, so paths travel in the environment.
    os.environ.update(TAKE_COVER_PYTHON=sys.executable, TAKE_COVER_ENGINE=vizdoom.exe_path)
    game.set_vizdoom_path(str(Path(__file__).with_name("launch.sh")))
    game.add_game_args(f"{keeper.OWNER_OPTION} {os.getpid()}")
    game.init()
    keeper.remove_files(game.get_instance_id())
    return game


class Engine:
    """Plays episodes on an engine process, which starts on first use.

    A seed and the moves since fix the game's state exactly. So when the process is lost, a new
    one replays them and the caller sees no difference.
    """

    def __init__(self, resolution: str) -> None:
        self._resolution = resolution
        self._game: Any = None
        self._seed = 0
        self._moves: list[tuple[int, int]] = []
        self._restarts = 0
        _engines.add(self)

    def begin(self, seed: int) -> Frame:
        """Start an episode and return its first frame."""
        self._seed, self._moves, self._restarts = seed, [], 0
        return self._despite_crashes(self._first_frame)

    def advance(self, action: int, tics: int) -> tuple[float, Frame | None]:
        """Hold an action. Returns the tics played, and the frame or None if the player died."""
        outcome = self._despite_crashes(self._move, action, tics)
        self._moves.append((action, tics))
        return outcome

    def close(self) -> None:
        """End the engine process."""
        game, self._game = self._game, None
        if game is not None:
            game.close()

    def _first_frame(self) -> Frame:
        self._replay()
        return self._game.get_state().screen_buffer

    def _move(self, action: int, tics: int) -> tuple[float, Frame | None]:
        played = self._game.make_action(BUTTONS[action], tics)
        state = self._game.get_state()
        return played, None if state is None else state.screen_buffer

    def _replay(self) -> None:
        self._game.set_seed(self._seed)
        self._game.new_episode()
        for action, tics in self._moves:
            self._game.make_action(BUTTONS[action], tics)

    def _despite_crashes[Result](self, call: Callable[..., Result], *args: int) -> Result:
        while True:
            try:
                if self._game is None:
                    self._game = start_game(self._resolution)
                    self._replay()
                return call(*args)
            except CRASHES as crash:
                self.close()
                self._restarts += 1
                if self._restarts > MAX_RESTARTS:
                    raise RuntimeError(
                        f"the Doom engine crashed {self._restarts} times in one episode "
                        f"(engine seed {self._seed}, {len(self._moves)} steps in): {crash}"
                    ) from crash
            except BaseException:
                # Cut short, by Ctrl-C say, the game may be ahead of the moves or behind them.
                self.close()
                raise

    def _disown(self) -> None:
        # The game's destructor would close the parent's engine, so it must never run here.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._game))
        self._game = None


_engines: weakref.WeakSet[Engine] = weakref.WeakSet()


def _disown_engines() -> None:
    """Make a forked child start engines of its own, and leave its parent's alone."""
    for engine in _engines:
        engine._disown()


if os.name == "posix":
    os.register_at_fork(after_in_child=_disown_engines)
