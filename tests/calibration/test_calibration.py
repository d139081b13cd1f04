"""Calibration on small games whose truth is known, and on a few real ones."""

import json
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env, data_equivalence

import toys  # noqa: F401
from courts import BALL, PADDLE, WALL, Court
from gym_protoobjects import (
    EgocentricObservation,
    ObjectForm,
    ObjectVelocityObservation,
    ProtoObjectObservation,
    VectorProtoObjectObservation,
)
from protoobject_policies import Agent, AttentionPolicy

DX, DY, PLAYER, SCENERY = range(-4, 0)


def calibrated(name="Court-v0", **options):
    return ProtoObjectObservation.calibrated(gym.make(name, **options))


def play(env, steps=150, seed=77):
    env.reset(seed=seed)
    env.action_space.seed(seed)
    for _ in range(steps):
        observation, _, terminated, truncated, _ = env.step(env.action_space.sample())
        yield observation
        if terminated or truncated:
            env.reset()


def has_box(env, box, slack=0):
    return (abs(env.get_wrapper_attr("stages")().boxes - box).max(axis=1) <= slack).any()


def test_a_ball_stays_a_ball_at_a_wall_of_its_colour():
    env, touches = calibrated(), 0
    for _ in play(env):
        assert has_box(env, (*env.unwrapped.ball, BALL, BALL))
        touches += env.unwrapped.ball[1] == WALL
    assert touches > 2


def test_a_sprite_of_two_colours_is_one_object_and_markings_are_none():
    env = calibrated()
    for objects in play(env):
        assert has_box(env, (env.unwrapped.paddle, Court.PADDLE_TOP, PADDLE, 4))
        assert len(objects) < 10


def test_a_thing_in_every_other_frame_is_always_seen():
    env = calibrated(blinking=True)
    assert env.options["flicker"] == 1
    assert calibrated().options["flicker"] == 0
    assert all(has_box(env, Court.GHOST) for _ in play(env))


@pytest.mark.parametrize("spoil", ["jpeg", "noise", "smooth"])
def test_frames_that_are_not_flat(spoil):
    env = calibrated(spoil=spoil)
    scale = 3 if spoil == "jpeg" else 1
    found = [
        has_box(
            env, scale * np.array([env.unwrapped.paddle, Court.PADDLE_TOP, PADDLE, 4]), 2 * scale
        )
        and len(objects) < 60
        for objects in play(env)
    ]
    assert env.options["palette"] and np.mean(found) > 0.8
    before = env.stages().objects
    env.set_params(np.random.default_rng(0).normal(0, 0.3, env.num_params))
    assert not np.array_equal(env.stages().objects, before)


def test_the_result_is_ordinary_options(tmp_path):
    env = EgocentricObservation.calibrated(calibrated(blinking=True))
    again = EgocentricObservation.calibrated(calibrated(blinking=True))
    assert json.loads(env.spec.to_json()) == json.loads(again.spec.to_json())
    Agent(env, AttentionPolicy(env.observation_space, env.action_space)).save(tmp_path / "a.npz")
    for twin in (
        gym.make(EnvSpec.from_json(env.spec.to_json())),
        Agent.load(tmp_path / "a.npz").make_env(),
    ):
        assert data_equivalence(tuple(play(twin, 20)), tuple(play(env, 20)), exact=True)
    with warnings.catch_warnings(action="ignore"):
        check_env(env, skip_render_check=True)


def test_given_options_are_kept():
    env = ProtoObjectObservation.calibrated(gym.make("Court-v0"), crop=(8, 60, 0, 64), min_side=3)
    assert (env.options["crop"], env.options["min_side"]) == ((8, 60, 0, 64), 3)
    env.reset(seed=0)
    assert env.stages().frame.shape == (52, 64, 3)


@pytest.mark.parametrize("max_objects", [None, 16])
def test_the_player_and_not_its_spare_lives(max_objects):
    objects = ProtoObjectObservation.calibrated(gym.make("Court-v0"), max_objects=max_objects)
    env = EgocentricObservation.calibrated(ObjectVelocityObservation(objects))
    form = ObjectForm.of(env.observation_space)
    assert form.columns[-6:] == ("vx", "vy", "dx", "dy", "player", "scenery")
    for rows in map(form.rows, play(env)):
        (player,) = rows[rows[:, PLAYER] == 1]
        assert player[3] == pytest.approx((env.unwrapped.paddle + PADDLE / 2) / 32 - 1, abs=1e-5)
        np.testing.assert_allclose(rows[:, [DX, DY]], (rows[:, 3:5] - player[3:5]) / 2, atol=1e-6)
        assert (rows[:, SCENERY] == 0).sum() == 2  # It and the ball.


@pytest.mark.parametrize(
    ("name", "options"),
    [("CarRacing-v0", {}), ("DoomTakeCover-v0", {"resolution": "160x120", "action_repeat": 4})],
)
def test_with_no_player_in_view_it_says_so(name, options):
    with pytest.warns(UserWarning, match="nothing in view answers the actions"):
        env = EgocentricObservation.calibrated(calibrated(name, **options))
    with env:
        (objects,) = play(env, 1)
    assert env.player is None and not objects[:, PLAYER].any()
    np.testing.assert_array_equal(objects[:, [DX, DY]], objects[:, 3:5] / 2)


@pytest.mark.parametrize(
    ("name", "colour"),
    [("CartPole-v1", (-1, -1, -1)), ("minigrid:MiniGrid-DoorKey-6x6-v0", (1, -1, -1))],
)
def test_what_only_draws_gets_its_pixels(name, colour):
    env = EgocentricObservation.calibrated(calibrated(name))
    for objects in play(env, 8):
        np.testing.assert_allclose(objects[objects[:, PLAYER] == 1, :3], [colour], atol=0.1)
        assert len(objects) < 20


def test_what_neither_shows_nor_draws_a_picture_is_refused():
    env = gym.make("Wage-v0")
    env = gym.wrappers.TransformObservation(env, lambda _: 0, gym.spaces.Discrete(2))
    with pytest.raises(ValueError, match="no render_mode called rgb_array"):
        ProtoObjectObservation.calibrated(env)


def test_rocks_that_only_skipped_frames_show_and_the_games_timing():
    env, bare = calibrated("ale_py:ALE/Asteroids-v5"), gym.make("ALE/Asteroids-v5")
    counts = []
    for objects, _ in zip(play(env, 60), play(bare, 60), strict=True):
        assert np.array_equal(env.unwrapped.ale.getRAM(), bare.unwrapped.ale.getRAM())
        counts.append((objects[:, 7] > -0.85).sum() - 1)  # Taller than the ship, less the ground.
    assert np.median(counts) >= 3


@pytest.mark.parametrize("max_objects", [None, 16])
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_vector_environments_are_as_a_wrapper_on_each(max_objects, mode):
    single = ProtoObjectObservation.calibrated(gym.make("Court-v0"), max_objects=max_objects)
    ego = EgocentricObservation.calibrated(single)

    def objects(env):
        return ProtoObjectObservation(env, **single.options)

    def columns(env):
        return EgocentricObservation(ObjectVelocityObservation(env), ego.player, ego.scenery)

    def vector(*wrappers):
        options = {"vector_kwargs": {"autoreset_mode": mode}, "max_episode_steps": 7}
        return gym.make_vec("Court-v0", 2, "sync", wrappers=wrappers, **options)

    each, whole = vector(objects, columns), columns(vector(objects))
    assert whole.observation_space == each.observation_space
    assert data_equivalence(whole.reset(seed=1)[0], each.reset(seed=1)[0], exact=True)
    for step in range(20):
        ours, theirs = (env.step(np.array([step % 3, 1])) for env in (whole, each))
        assert data_equivalence(ours[0], theirs[0], exact=True)
        finals = (tuple(x[4].get("final_obs", ())) for x in (ours, theirs))
        assert data_equivalence(*finals, exact=True)


def test_a_vector_environment_calibrates():
    envs = VectorProtoObjectObservation.calibrated(gym.make_vec("Court-v0", 2), max_objects=16)
    batch, _ = EgocentricObservation.calibrated(envs).reset(seed=0)
    assert batch["objects"][..., PLAYER].sum(axis=1).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"player": ["red", 0, 0, 1, 1, 0, 0]}, "#rrggbb"),
        ({"player": ["#ff0000", 0, 0]}, "colour, x, y"),
        ({"scenery": [["#ff0000", 0, 0, 0, 1, 0, 0]]}, "colour, x, y"),
        ({"origin": (3, 0)}, "from -1 to 1"),
    ],
)
def test_bad_looks_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        EgocentricObservation(ProtoObjectObservation(gym.make("Court-v0")), **options)
