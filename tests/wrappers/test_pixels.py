import ale_py
import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import AddRenderObservation, FrameStackObservation, GrayscaleObservation
from minigrid.wrappers import RGBImgObsWrapper

import vision_reference as reference
from gym_protoobjects import ProtoObjectObservation
from vision_envs import RGB_SPACE, make, transformed

gym.register_envs(ale_py)


def read_only(frame):
    return np.frombuffer(frame.tobytes(), np.uint8).reshape(frame.shape)


def grey(frame):
    return frame[..., 1]


COLOUR_FORMS = {
    "rgba": (lambda f: np.dstack([f, 255 - f[..., 0]]), 255),
    "channel-first": (lambda f: f.transpose(2, 0, 1), 255),
    "channel-first float": (lambda f: f.transpose(2, 0, 1).astype(np.float32) / 255, 1),
    "float32 to 1": (lambda f: f.astype(np.float32) / 255, 1),
    "float16 to 1": (lambda f: (f / 255).astype(np.float16), 1),
    "float64 to 255": (lambda f: f.astype(np.float64), 255),
    "int64": (lambda f: f.astype(np.int64), 255),
    "read-only": (read_only, 255),
    "strided": (lambda f: np.repeat(f, 2, axis=1)[:, ::2], 255),
    "reversed": (lambda f: f[::-1, :, ::-1].copy()[::-1, :, ::-1], 255),
    "column-major": (np.asfortranarray, 255),
}
GREY_FORMS = {
    "no axis": (grey, 255),
    "last axis": (lambda f: grey(f)[..., None], 255),
    "first axis": (lambda f: grey(f)[None], 255),
    "float": (lambda f: grey(f) / 255, 1),
}


def first_objects(env, **options):
    return ProtoObjectObservation(env, bits=8, min_side=1, **options).reset(seed=3)[0]


def in_form(function, white):
    sample = function(RGB_SPACE.low)
    return transformed(function, spaces.Box(0, white, sample.shape, sample.dtype))


@pytest.mark.parametrize("size", [None, (17, 19)])
@pytest.mark.parametrize("form", COLOUR_FORMS)
def test_colour_forms_give_the_same_objects(form, size):
    found = first_objects(in_form(*COLOUR_FORMS[form]), size=size)
    assert len(found)
    np.testing.assert_array_equal(found, first_objects(make(), size=size))


@pytest.mark.parametrize("form", GREY_FORMS)
def test_grey_forms_give_the_same_objects(form):
    clean = in_form(lambda f: np.dstack([grey(f)] * 3), 255)
    np.testing.assert_array_equal(first_objects(in_form(*GREY_FORMS[form])), first_objects(clean))


def test_the_space_and_not_the_frame_sets_the_scale():
    def ones(white):
        return first_objects(in_form(lambda f: np.ones(f.shape, np.float32), white))[0, 0]

    assert ones(1) == 1
    assert ones(255) == pytest.approx(2 / 255 - 1)


@pytest.mark.parametrize("value", [200, -1, np.nan])
def test_pixels_outside_the_declared_range_are_refused(value):
    with pytest.raises(ValueError, match=r"must lie in \[0, 1\]"):
        first_objects(in_form(lambda f: np.full(f.shape, value, np.float32), 1))


def as_dict(*image_keys):
    space = spaces.Dict({"health": spaces.Discrete(9)} | dict.fromkeys(image_keys, RGB_SPACE))
    return transformed(lambda f: {"health": 7, "left": f, "right": 255 - f}, space)


def test_a_dict_with_one_image_needs_no_key():
    np.testing.assert_array_equal(first_objects(as_dict("left")), first_objects(make()))


def test_a_dict_with_several_images_asks_for_one():
    with pytest.raises(ValueError, match=r"\['left', 'right'\].*pixels_key"):
        first_objects(as_dict("left", "right"))
    left, right = (first_objects(as_dict("left", "right"), pixels_key=k) for k in ("left", "right"))
    np.testing.assert_allclose(left[:, :3], -right[:, :3], atol=1e-6)


@pytest.mark.parametrize("max_objects", [None, 500])
def test_other_entries_can_be_kept(max_objects):
    env = ProtoObjectObservation(as_dict("left"), keep_others=True, max_objects=max_objects)
    observation, _ = env.reset(seed=0)
    assert observation["health"] == 7
    assert "left" not in observation
    assert observation in env.observation_space


@pytest.mark.parametrize(
    ("build", "options", "advice"),
    [
        (lambda: FrameStackObservation(make(), 4), {}, "stack the padded form"),
        (lambda: FrameStackObservation(GrayscaleObservation(make()), 4), {}, "stack the padded"),
        (lambda: FrameStackObservation(GrayscaleObservation(make()), 3), {}, "stack the padded"),
        (lambda: FrameStackObservation(as_dict("left"), 2), {}, "stack the padded form"),
        (lambda: gym.make("CartPole-v1"), {}, "AddRenderObservation"),
        (lambda: gym.make("FrozenLake-v1"), {}, "AddRenderObservation"),
        (as_dict, {}, "AddRenderObservation"),
        (lambda: ProtoObjectObservation(make(), max_objects=5), {}, "no image"),
        (lambda: gym.wrappers.NormalizeObservation(make()), {}, "before any wrapper that normal"),
        (lambda: as_dict("left"), {"pixels_key": "lfet"}, "must be one of"),
        (lambda: as_dict("left"), {"pixels_key": "health"}, "not an image"),
        (make, {"pixels_key": "left"}, "needs a Dict"),
        (lambda: gym.make("MiniGrid-Empty-5x5-v0"), {}, "RGBImgObsWrapper"),
        (lambda: gym.make_vec("CartPole-v1"), {}, "VectorProtoObjectObservation"),
    ],
)
def test_what_is_no_single_image_gets_advice(build, options, advice):
    with pytest.raises(ValueError, match=advice):
        ProtoObjectObservation(build(), **options)


@pytest.mark.parametrize("bits", [1, 4])
@pytest.mark.parametrize(
    "build",
    [
        lambda: gym.make("ALE/MsPacman-v5"),
        lambda: gym.make("CarRacing-v3"),
        lambda: RGBImgObsWrapper(gym.make("MiniGrid-DoorKey-6x6-v0")),
        lambda: AddRenderObservation(gym.make("MountainCar-v0", render_mode="rgb_array"), False),
    ],
)
def test_real_frames_match_scikit_image(build, bits):
    with ProtoObjectObservation(build(), bits=bits) as env:
        objects, _ = env.reset(seed=0)
        expected, _ = reference.describe(reference.quantise(env.stages().frame / 255, bits), bits)
    assert len(objects) > 1
    np.testing.assert_allclose(objects, expected, atol=1e-6)


@pytest.mark.parametrize("frames", [3, 4])
def test_a_stack_with_its_frames_last_is_refused(frames):
    space = spaces.Box(0, 255, (24, 40, frames), np.uint8)
    stack = gym.wrappers.FrameStackObservation(gym.wrappers.GrayscaleObservation(make()), frames)
    with pytest.raises(ValueError, match="stack of"):
        ProtoObjectObservation(gym.wrappers.TransformObservation(stack, np.dstack, space))


def test_four_grey_frames_are_known_by_their_content():
    space = spaces.Box(0, 255, (24, 40, 4), np.uint8)
    env = ProtoObjectObservation(transformed(lambda frame: frame[..., [0] * 4], space))
    with pytest.raises(ValueError, match="stack of four"):
        env.reset(seed=0)
