"""A small game with all that calibration must cope with."""

import cv2
import gymnasium as gym
import numpy as np

SIDE, WALL, BALL, PADDLE = 64, 4, 2, 10
WHITE, RED, YELLOW = (240, 240, 240), (220, 40, 40), (230, 220, 30)


class Court(gym.Env):
    """Catch a white ball, which bounces off a white wall, with a paddle of two colours.

    The court has dotted lines, and a spare paddle lies at the bottom. Each catch pays 1.
    """

    PADDLE_TOP, GHOST = 50, (57, 57, 4, 5)

    def __init__(self, blinking=False, spoil=None):
        self.blinking, self.spoil = blinking, spoil
        side = 3 * SIDE if spoil == "jpeg" else SIDE
        self.observation_space = gym.spaces.Box(0, 255, (side, side, 3), np.uint8)
        self.action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.paddle, self.steps = 26, 0
        self.ball = np.array(
            [self.np_random.integers(2, 60), WALL + 4 * self.np_random.integers(8)]
        )
        self.speed = np.array([self.np_random.choice([-2, -1, 1, 2]), 4])
        return self._frame(), {}

    def step(self, action):
        self.steps += 1
        self.paddle = int(np.clip(self.paddle + 3 * (action - 1), 0, SIDE - PADDLE))
        self.ball = np.clip(self.ball + self.speed, (0, WALL), (SIDE - BALL, 44))
        self.speed *= np.where((self.ball == (0, WALL)) | (self.ball == (SIDE - BALL, 44)), -1, 1)
        caught = self.ball[1] == 44 and -BALL < self.ball[0] - self.paddle < PADDLE
        return self._frame(), float(caught), False, False, {}

    def _frame(self):
        frame = np.full((SIDE, SIDE, 3), (20, 30, 90), np.uint8)
        frame[:WALL] = WHITE
        frame[[15, 27, 39], ::4] = (90, 110, 160)
        for left, top in ((self.paddle, self.PADDLE_TOP), (4, 59)):
            frame[top : top + 2, left : left + PADDLE] = RED
            frame[top + 2 : top + 4, left : left + PADDLE] = YELLOW
        frame[self.ball[1] :, self.ball[0] :][:BALL, :BALL] = WHITE
        if self.blinking and self.steps % 2:
            left, top, width, height = self.GHOST
            frame[top : top + height, left : left + width] = (0, 255, 0)
        if self.spoil == "jpeg":
            frame = cv2.imdecode(cv2.imencode(".jpg", frame.repeat(3, 0).repeat(3, 1))[1], 1)
        elif self.spoil == "noise":
            frame = (frame + self.np_random.normal(0, 4, frame.shape)).clip(0, 255).astype(np.uint8)
        elif self.spoil == "smooth":
            shift = np.float32([[1, 0, 0.8 * self.np_random.random()], [0, 1, 0.3]])
            frame = cv2.warpAffine(frame, shift, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)
        return frame


gym.register("Court-v0", "courts:Court", max_episode_steps=120)
