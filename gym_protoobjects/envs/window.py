"""Render modes, and the window that "human" opens."""

from typing import Any

import numpy as np

from gym_protoobjects import extras


def check_render_mode(mode: str | None, metadata: dict[str, Any]) -> str | None:
    """Return `mode`, if it is None or one that an environment with this metadata has."""
    if mode not in (None, *metadata["render_modes"]):
        raise ValueError(f"render_mode must be one of {metadata['render_modes']}, got {mode!r}")
    return mode


class Window:
    """Shows RGB frames at a steady rate. It opens on the first one."""

    def __init__(self, title: str, fps: float) -> None:
        self._pygame = extras.require("pygame", "human")
        self._title, self._fps = title, fps
        self._clock = self._pygame.time.Clock()
        self._is_open = False

    def show(self, frame: np.ndarray) -> None:
        """Wait for the frame's turn, then show it."""
        pygame = self._pygame
        picture = pygame.surfarray.make_surface(frame.swapaxes(0, 1))
        # pygame has one window a process, which another environment may have closed or resized.
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != picture.get_size():
            pygame.display.init()
            screen = pygame.display.set_mode(picture.get_size())
            pygame.display.set_caption(self._title)
        self._is_open = True
        screen.blit(picture, (0, 0))
        pygame.event.pump()
        self._clock.tick(self._fps)
        pygame.display.flip()

    def close(self) -> None:
        """Close the window, if it is open."""
        if self._is_open:
            self._pygame.display.quit()
            self._is_open = False
