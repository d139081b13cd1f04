import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence

from gym_protoobjects import ProtoObjectExtractor, ProtoObjectObservation
from vision_envs import make

PARAMS = np.random.default_rng(0).normal(0, 0.2, 84)
pytestmark = pytest.mark.filterwarnings("ignore:.*(unwrapped version|max_objects is)")


@pytest.mark.parametrize("max_objects", [None, 8])
def test_passes_the_checker(max_objects):
    check_env(ProtoObjectObservation(make(), max_objects=max_objects), skip_render_check=True)


def test_observes_what_the_extractor_finds_in_fresh_arrays():
    options = {"size": (20, 30), "bits": 2, "kernel_size": 3, "connectivity": 4, "min_side": 1}
    env = ProtoObjectObservation(make(), params=PARAMS, **options)
    extractor = ProtoObjectExtractor(params=PARAMS, **options)
    first, _ = env.reset(seed=0)
    expected = extractor(env.unwrapped.frame)
    second = env.step(0)[0]
    np.testing.assert_array_equal(first, expected)
    np.testing.assert_array_equal(second, extractor(env.unwrapped.frame))
    np.testing.assert_array_equal(second, env.stages().objects)
    assert second.dtype == np.float32 and second.flags.carray


def test_no_objects_is_a_valid_observation():
    env = ProtoObjectObservation(make(), min_side=100)
    objects, _ = env.reset(seed=0)
    assert objects.shape == (0, 11)
    assert objects in env.observation_space


def test_stages_need_a_frame():
    with pytest.raises(ResetNeeded):
        ProtoObjectObservation(make()).stages()


@pytest.mark.parametrize("max_objects", [1, 3, 10, 40, 2000])
def test_padding_keeps_the_largest_in_order(max_objects):
    env = ProtoObjectObservation(make(), min_side=1, max_objects=max_objects)
    for seed in range(20):
        observation, info = env.reset(seed=seed)
        objects = env.stages().objects
        kept = objects[np.sort(np.argsort(-objects[:, 5], kind="stable")[:max_objects])]
        np.testing.assert_array_equal(observation["objects"][: len(kept)], kept)
        assert not observation["objects"][len(kept) :].any()
        np.testing.assert_array_equal(observation["mask"], np.arange(max_objects) < len(kept))
        assert info["objects_dropped"] == len(objects) - len(kept)


def test_overflow_warns_once():
    env = ProtoObjectObservation(make(), min_side=1, max_objects=1)
    with pytest.warns(UserWarning, match="max_objects is 1") as caught:
        env.reset(seed=0)
        dropped = [env.step(0)[-1]["objects_dropped"] for _ in range(4)]
    assert np.count_nonzero(dropped) > 1
    assert len(caught) == 1


@pytest.mark.parametrize(
    "clone",
    [
        lambda env: gym.make(EnvSpec.from_json(env.spec.to_json())),
        lambda env: gym.make(env.spec),
        lambda env: pickle.loads(pickle.dumps(env)),
        copy.deepcopy,
    ],
)
def test_copies_have_the_evolved_parameters(clone):
    inner = ProtoObjectObservation(
        make(), np.array([20, 30]), np.int64(2), 3, max_objects=np.int32(9)
    )
    env = gym.wrappers.RecordEpisodeStatistics(gym.wrappers.Autoreset(inner))
    assert env.spec  # Each wrapper now keeps a copy.
    env.get_wrapper_attr("set_params")(PARAMS)
    twin = clone(env)
    np.testing.assert_array_equal(twin.get_wrapper_attr("get_params")(), PARAMS)
    assert data_equivalence(twin.reset(seed=1), env.reset(seed=1), exact=True)
    twin.get_wrapper_attr("set_params")(0 * PARAMS)
    assert env.spec.additional_wrappers[0].kwargs["params"] == PARAMS.tolist()
    assert not any(twin.spec.additional_wrappers[0].kwargs["params"])
