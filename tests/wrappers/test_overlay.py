import gymnasium as gym
import imageio.v3 as iio
import numpy as np
import pytest

from gym_protoobjects import ObjectVelocityObservation, ProtoObjectObservation
from gym_protoobjects.vision.drawing import ATTENTION
from gym_protoobjects.wrappers import ProtoObjectOverlay
from vision_envs import HEIGHT, WIDTH, Crossing, make


@pytest.mark.parametrize("max_objects", [None, 5])
def test_the_highlight_stays_on_the_object_when_rows_swap(max_objects):
    def red_row():
        objects = observation["objects"] if max_objects else observation
        return np.flatnonzero(objects[:, 0] == 1)

    env = ProtoObjectObservation(make(Crossing, render_mode="rgb_array"), max_objects=max_objects)
    env = ProtoObjectOverlay(ObjectVelocityObservation(env), red_row, zoom=10)
    for _ in range(2):
        observation, _ = env.reset()
        assert not (env.render() == ATTENTION).all(axis=2).any()
        for step in range(1, 6):
            observation = env.step(0)[0]
            highlight = np.argwhere((env.render() == ATTENTION).all(axis=2))
            assert highlight.min(axis=0).tolist() == [140 - 20 * step, 200]
            assert highlight.max(axis=0).tolist() == [170 - 20 * step, 230]


def test_it_is_recorded(tmp_path):
    env = ProtoObjectObservation(make(Crossing, render_mode="rgb_array"))
    with gym.wrappers.RecordVideo(ProtoObjectOverlay(env, lambda: [1]), tmp_path / "videos") as env:
        env.reset()
        for _ in range(5):
            env.step(0)
    (video,) = (tmp_path / "videos").glob("*.mp4")
    assert iio.imread(video).shape == (6, 16 * HEIGHT, 16 * WIDTH, 3)


def test_what_is_missing_is_named():
    with pytest.raises(ValueError, match="rgb_array"):
        ProtoObjectOverlay(ProtoObjectObservation(make()))
    with pytest.raises(ValueError, match="ProtoObjectObservation"):
        ProtoObjectOverlay(make(render_mode="rgb_array"))
