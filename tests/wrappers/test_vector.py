from functools import partial

import ale_py
import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from gymnasium.wrappers import FrameStackObservation, GrayscaleObservation, RecordEpisodeStatistics

from gym_protoobjects import ObjectVelocityObservation, ProtoObjectExtractor, ProtoObjectObservation
from gym_protoobjects.wrappers import VectorProtoObjectObservation
from vision_envs import RGB_SPACE, make, transformed

pytestmark = pytest.mark.filterwarnings("ignore:.*max_objects is")
ACTIONS = np.zeros(3, int)


def play(envs):
    """Past the end of an episode, and so through an automatic reset."""
    results = [envs.reset(seed=5), *(envs.step(ACTIONS) for _ in range(8))]
    assert all(result[0] in envs.observation_space for result in results)
    envs.close()
    return tuple(results)


def in_a_dict():
    space = spaces.Dict(health=spaces.Discrete(9), screen=spaces.Box(0, 1, RGB_SPACE.shape))
    return transformed(lambda f: {"health": 7, "screen": f.astype(np.float32) / 255}, space)


@pytest.mark.parametrize("max_objects", [None, 6])
@pytest.mark.parametrize(
    ("build", "options"),
    [
        (make, {"bits": 2, "connectivity": 4, "min_side": 1}),
        (make, {"kernel_size": 3, "size": (20, 20)}),
        (lambda: GrayscaleObservation(make()), {}),
        (in_a_dict, {"keep_others": True}),
    ],
)
def test_the_twin_equals_a_vector_of_wrappers(build, options, max_objects):
    options = {**options, "max_objects": max_objects}
    twin = VectorProtoObjectObservation(SyncVectorEnv([build] * 3), **options)
    params = np.random.default_rng(0).normal(0, 0.2, (3, twin.num_params))
    twin.set_params(params)
    each = SyncVectorEnv(
        [lambda p=p: ProtoObjectObservation(build(), params=p, **options) for p in params]
    )
    assert twin.observation_space == each.observation_space
    assert data_equivalence(play(twin), play(each), exact=True)
    np.testing.assert_array_equal(twin.stages(2).labels, each.envs[2].stages().labels)


def test_parameters_are_set_for_all_or_one_or_not_at_all():
    envs = VectorProtoObjectObservation(SyncVectorEnv([make] * 3), params=np.full(12, -1))
    envs.set_params(np.ones(12), index=1)
    for bad in (np.zeros((2, 12)), [[0] * 12, [0] * 12, [np.nan] * 12]):
        with pytest.raises(ValueError, match="params must"):
            envs.set_params(bad)
    assert envs.get_params()[:, 0].tolist() == [-1, 1, -1]
    assert [objects[0, 0] for objects in envs.reset(seed=0)[0]] == [-1, 1, -1]


def test_stacked_grey_frames_are_refused():
    envs = SyncVectorEnv([lambda: FrameStackObservation(GrayscaleObservation(make()), 3)])
    with pytest.raises(ValueError, match="stack of frames"):
        VectorProtoObjectObservation(envs)


@pytest.mark.parametrize("settings", [{}, {"stack_num": 1, "grayscale": False}])
def test_the_twin_fits_ales_own_vector_environment(settings):
    gym.register_envs(ale_py)
    raw, inner = (gym.make_vec("ALE/Breakout-v5", 3, num_threads=1, **settings) for _ in range(2))
    envs = VectorProtoObjectObservation(inner, bits=3)
    for (stacks, *_), (sets, *_) in zip(play(raw), play(envs), strict=True):
        for stack, objects in zip(stacks, sets, strict=True):
            np.testing.assert_array_equal(objects, ProtoObjectExtractor(bits=3)(stack[-1]))


@pytest.mark.parametrize("max_objects", [None, 6])
def test_gymnasiums_vector_environments_agree(max_objects):
    wrapper = partial(ProtoObjectObservation, max_objects=max_objects)
    builders = [lambda: wrapper(make())] * 3
    expected = play(SyncVectorEnv(builders))
    for envs in (
        AsyncVectorEnv(builders, shared_memory=max_objects is not None),
        gym.make_vec(make().spec, 3, "sync", wrappers=[wrapper]),
        gym.make_vec(wrapper(make()).spec, 3, "sync"),
    ):
        assert data_equivalence(play(envs), expected, exact=True)


def test_the_padded_form_stacks_and_is_recorded():
    plain = ProtoObjectObservation(make(), max_objects=6)
    expected = [plain.reset(seed=0)[0], *(plain.step(0)[0] for _ in range(5))]
    env = RecordEpisodeStatistics(
        FrameStackObservation(ProtoObjectObservation(make(), max_objects=6), 3)
    )
    env.reset(seed=0)
    *_, (stack, *_, info) = (env.step(0) for _ in range(5))
    np.testing.assert_array_equal(stack["objects"], [seen["objects"] for seen in expected[-3:]])
    assert info["episode"]["r"] == 5


def three_greys():
    return FrameStackObservation(GrayscaleObservation(make()), 3)


@pytest.mark.parametrize("vector", [SyncVectorEnv, AsyncVectorEnv])
def test_three_grey_frames_are_not_taken_for_colours(vector):
    envs = vector([three_greys] * 2)
    with pytest.raises(ValueError, match="stack of frames"):
        VectorProtoObjectObservation(envs)
    envs.close()


@pytest.mark.parametrize("max_objects", [None, 4])
def test_same_step_autoreset_gives_the_last_objects_too(max_objects):
    def wrap(env):
        return ObjectVelocityObservation(ProtoObjectObservation(env, max_objects=max_objects))

    mode = {"autoreset_mode": gym.vector.AutoresetMode.SAME_STEP}
    each = gym.make_vec("toys:Sides-v0", 3, "sync", mode, [wrap])
    whole = gym.make_vec("toys:Sides-v0", 3, "sync", mode)
    whole = ObjectVelocityObservation(VectorProtoObjectObservation(whole, max_objects=max_objects))
    np.testing.assert_equal(whole.reset(seed=0)[0], each.reset(seed=0)[0])
    for step in range(1, 22):
        (ours, *_, info), (theirs, *_, other) = (x.step(np.zeros(3, int)) for x in (whole, each))
        np.testing.assert_equal(ours, theirs)
        assert ("final_obs" in info) == (step % 10 == 0)
        np.testing.assert_equal([*info.get("final_obs", ())], [*other.get("final_obs", ())])


def test_the_wrapped_environment_still_gives_copies_to_its_other_users():
    inner = SyncVectorEnv([make] * 3)
    envs = VectorProtoObjectObservation(inner)
    envs.reset(seed=0)
    envs.step(ACTIONS)
    assert not np.shares_memory(inner.step(ACTIONS)[0], inner.step(ACTIONS)[0])
