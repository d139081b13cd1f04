"""The window behind `render_mode="human"`."""

import numpy as np

from gym_protoobjects import extras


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
