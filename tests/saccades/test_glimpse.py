import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from scipy import ndimage

from gym_protoobjects.vision.glimpse import glimpse, glimpse_offsets
from gym_protoobjects.wrappers.foveated import FoveatedObservation
from protoobject_policies import Agent, ReservoirPolicy


def reference(image, gaze, fovea):
    steps = np.arange(fovea) - fovea // 2
    scales = []
    for stride in (1, 2, 4):
        at = np.meshgrid(gaze[1] + stride * steps, gaze[0] + stride * steps, indexing="ij")
        scales.append(ndimage.map_coordinates(image, at, order=0, mode="grid-constant"))
    return np.array(scales) / 255


@pytest.mark.parametrize("fovea", [1, 5, 9])
def test_glimpses_equal_scipys_on_and_off_the_image(fovea):
    rng = np.random.default_rng(fovea)
    images = rng.integers(1, 256, (200, 23, 31, 3), np.uint8)
    gazes = rng.uniform(-20, 50, (200, 2))
    colour = glimpse(images, gazes, fovea)
    for channel in range(3):
        grey = images[..., channel].copy()
        expected = [reference(*pair, fovea) for pair in zip(grey, gazes, strict=True)]
        np.testing.assert_allclose(colour[..., channel], expected, atol=1e-7)
        np.testing.assert_allclose(glimpse(grey, gazes, fovea), expected, atol=1e-7)


def test_offsets_name_the_pixels_that_a_glimpse_reads():
    image = np.random.default_rng(0).integers(256, size=(40, 40), dtype=np.uint8)
    x, y = np.moveaxis(glimpse_offsets(5) + np.array([17, 21]), -1, 0)
    np.testing.assert_allclose(glimpse(image[None], [[17, 21]], 5)[0], image[y, x] / 255)


def test_a_gaze_far_away_sees_black():
    images = np.full((3, 8, 8), 255, np.uint8)
    assert not glimpse(images, [[1e300, 4], [4, -1e19], [np.inf, np.inf]], 5).any()


def test_mismatched_images_and_gazes_are_refused():
    with pytest.raises(ValueError, match=r"\(2, 8, 8\) and \(1, 2\)"):
        glimpse(np.zeros((2, 8, 8), np.uint8), [[0, 0]], 5)


def drive(saccade):
    return {"action": np.array([0, 1, 0], np.float32), "saccade": saccade}


@pytest.mark.parametrize(("confine", "gaze"), [(True, (95, 37.5)), (False, (107.5, 37.5))])
def test_the_wrapper_shows_the_frame_at_the_moved_gaze(confine, gaze):
    bare, env = (
        gym.make("FastCarRacing-v3"),
        FoveatedObservation(gym.make("FastCarRacing-v3"), 9, confine),
    )
    bare.reset(seed=1)
    env.reset(seed=1)
    for _ in range(60):  # The camera starts far out, over a black border.
        bare.step(drive(None)["action"])
        env.step(drive([0, 0]))
    for _ in range(2):
        frame, reward, *_ = bare.step(drive(None)["action"])
        seen, same_reward, *_ = env.step(drive([30, -5]))
    assert tuple(env.gaze) == gaze
    assert reward == same_reward
    assert seen.any()
    np.testing.assert_allclose(seen[..., 1], reference(frame[..., 1], gaze, 9), atol=1e-7)
    env.reset()
    assert tuple(env.gaze) == (47.5, 47.5)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_wrapper_passes_the_checker_and_survives_spec_and_pickle():
    env = FoveatedObservation(gym.make("CarRacing-v0"), np.int64(7))
    check_env(env, skip_render_check=True)
    for twin in (gym.make(EnvSpec.from_json(env.spec.to_json())), pickle.loads(pickle.dumps(env))):
        np.testing.assert_array_equal(twin.reset(seed=3)[0], env.reset(seed=3)[0])


@pytest.mark.parametrize("action", [np.zeros(3), drive([np.nan, 0]), drive([1, 2, 3])])
def test_the_wrapper_refuses_a_bad_action(action):
    env = FoveatedObservation(gym.make("CarRacing-v0"))
    env.reset(seed=0)
    with pytest.raises(ValueError, match="saccade"):
        env.step(action)


def test_a_saved_reservoir_plays_a_foveated_environment(tmp_path):
    env = FoveatedObservation(gym.make("CarRacing-v0"), fovea=5)
    agent = Agent(env, ReservoirPolicy(env.observation_space, env.action_space, neurons=20))
    agent.set_params(np.random.default_rng(0).normal(size=agent.num_params))
    agent.save(tmp_path / "agent.npz")
    loaded = Agent.load(tmp_path / "agent.npz")
    observation, _ = loaded.make_env().reset(seed=0)
    action = loaded.act(observation)
    assert action in env.action_space
    np.testing.assert_equal(action, agent.act(observation))
