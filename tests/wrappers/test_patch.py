import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from skimage.util import view_as_windows

from gym_protoobjects import PatchObservation
from vision_envs import HEIGHT, WIDTH, make


@pytest.mark.parametrize(("side", "stride"), [(7, 4), (1, 1), (4, 5), (HEIGHT, 3)])
def test_tokens_are_the_frames_windows(side, stride):
    env = PatchObservation(make(), (HEIGHT, WIDTH), side, stride)
    tokens, _ = env.reset(seed=0)
    windows = view_as_windows(env.unwrapped.frame / 255, (side, side, 3), (stride, stride, 1))
    np.testing.assert_allclose(tokens, windows.reshape(-1, 3 * side**2), rtol=1e-7)


def test_defaults_are_the_published_ones():
    env = PatchObservation(make())
    assert env.reset(seed=0)[0].shape == (529, 147)
    assert env.centres[[0, 1, 23, -1]].tolist() == [[3, 3], [3, 7], [7, 3], [91, 91]]


@pytest.mark.filterwarnings("ignore:.*unwrapped version")
def test_passes_the_checker_after_a_trip_through_json():
    env = gym.make(EnvSpec.from_json(PatchObservation(make(), (20, 30), 5, 5).spec.to_json()))
    assert env.observation_space.shape == (24, 75)
    check_env(env, skip_render_check=True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"patch_size": 97}, "patch_size"),
        ({"stride": 0}, "stride"),
        ({"size": None}, "size"),
        ({"size": (4000, 4000), "patch_size": 100, "stride": 1}, "raise stride"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        PatchObservation(make(), **options)
