"""Registers this package's environment ids. Each one's module loads when it is first made."""

import warnings

import gymnasium as gym

gym.register(
    "CarRacing-v0",
    f"{__name__}.car_racing:CarRacing",
    max_episode_steps=1000,
    reward_threshold=900,
)
gym.register(
    "FastCarRacing-v3",
    f"{__name__}.car_racing:FastCarRacing",
    max_episode_steps=1000,
    reward_threshold=900,
)
gym.register("DoomTakeCover-v0", f"{__name__}.take_cover:TakeCover", reward_threshold=750)
gym.register(
    "SaccadeMNIST-v0",
    f"{__name__}.saccades:SaccadeClassification",
    kwargs={"split": "train"},
    vector_entry_point=f"{__name__}.saccades:SaccadeClassificationVector",
)

# Gymnasium takes any id with a higher-numbered namesake for a stale one.
warnings.filterwarnings("ignore", ".*The environment CarRacing-v0 is out of date")
