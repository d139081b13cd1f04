"""The compiled simulator against Gymnasium's CarRacing-v3, on Box2D and pygame."""

import numpy as np
import pygame
import pytest
from gymnasium.envs.box2d.car_racing import CarRacing as Reference

from gym_protoobjects.envs.car_racing import CarRacing, FastCarRacing, lettering

TWISTED_SEAM_SEEDS = (1114, 1854)  # The corners of the tile that closes the loop cross over.


class BlindReference(Reference):
    """Drawing takes nearly all of Gymnasium's time."""

    def _render(self, mode):
        return None


def follow_road(env, rng, speed):
    """A noisy driver, who reads the simulator's state."""
    car, centre_line = env.car, env.tiles["position"]
    nearest = np.abs(centre_line - car["position"]).argmin()
    ahead = (centre_line[(nearest + 3) % len(centre_line)] - car["position"]) / car["right"]
    steer = np.clip(np.arctan2(ahead.real, ahead.imag) + rng.normal(0, 0.2), -1, 1)
    brake = rng.random() if rng.random() < 0.03 else 0
    return np.array([steer, 0.4 * (abs(car["velocity"]) < speed), brake], np.float32)


def as_complex(points):
    return np.asarray(points) @ [1, 1j]


def assert_same_track(ours, theirs):
    tiles = ours.tiles
    _, angles, x, y = np.transpose(theirs.track)
    np.testing.assert_allclose(tiles["position"], x + 1j * y, atol=1e-8)
    np.testing.assert_allclose(tiles["angle"], angles, atol=1e-8)
    np.testing.assert_allclose(
        np.exp(1j * np.array(ours.track)[1:]), np.exp(1j * np.array(theirs.track)[1:]), atol=1e-7
    )
    shapes = np.stack([tiles["corners"], tiles["kerb"]], axis=1)
    drawn = np.stack([np.ones(len(tiles), bool), tiles["has_kerb"]], axis=1)
    expected = as_complex([corners for corners, _ in theirs.road_poly])
    np.testing.assert_allclose(
        np.sort(shapes[drawn].round(5)), np.sort(expected.round(5)), atol=1e-4
    )


def distance(ours, theirs):
    return abs(ours.car["position"] - complex(*theirs.car.hull.position))


@pytest.mark.parametrize("random_colours", [False, True])
def test_the_plain_attributes_are_the_same(random_colours):
    pair = [kind(domain_randomize=random_colours) for kind in (FastCarRacing, BlindReference)]
    for env in pair:
        env.reset(seed=3)
        for _ in range(5):
            env.step(np.float32([0, 1, 0]))
    for name in ("road_color", "bg_color", "grass_color", "reward", "prev_reward", "t", "new_lap"):
        np.testing.assert_allclose(*(getattr(env, name) for env in pair), err_msg=name)


def test_each_seed_gives_the_same_track_and_start():
    ours, theirs = CarRacing(), BlindReference()
    for seed in (*range(60), *TWISTED_SEAM_SEEDS):
        ours.reset(seed=seed)
        theirs.reset(seed=seed)
        assert_same_track(ours, theirs)
        assert distance(ours, theirs) < 1e-3
        assert ours.tile_visited_count == theirs.tile_visited_count


@pytest.mark.parametrize("domain_randomize", [False, True])
def test_later_resets_give_the_same_tracks_and_colours(domain_randomize):
    ours = FastCarRacing(domain_randomize=domain_randomize)
    theirs = Reference(domain_randomize=domain_randomize)
    for arguments in ({"seed": 7}, {}, {"options": {"randomize": False}}, {}):
        difference = ours.reset(**arguments)[0].astype(int) - theirs.reset(**arguments)[0]
        assert np.abs(difference).mean() < 0.5
        assert_same_track(ours, theirs)


@pytest.mark.parametrize(("seed", "speed"), [(0, 40), (1, 60), (2, 80), (3, 100)])
def test_same_actions_give_the_same_motion_and_rewards(seed, speed):
    ours, theirs, rng = CarRacing(), BlindReference(), np.random.default_rng(seed)
    ours.reset(seed=seed)
    theirs.reset(seed=seed)
    differences = []
    for step in range(200):
        action = follow_road(ours, rng, speed)
        differences.append(ours.step(action)[1] - theirs.step(action)[1])
        assert distance(ours, theirs) < (0.01 if step < 100 else 0.1)
    # A wheel that only just reaches a tile may do so a step earlier or later.
    steps_apart = np.abs(np.cumsum(differences)) > 1e-6
    assert steps_apart.sum() <= 2


def test_steering_leaves_its_limit_as_late_as_in_box2d():
    ours, theirs = CarRacing(), BlindReference()
    ours.reset(seed=0)
    theirs.reset(seed=0)
    for steer in np.repeat([1, 0.41, 0.21, -1, -0.425, -1, -0.39], 12):
        for env in (ours, theirs):
            env.step(np.array([steer, 0.1, 0]))
        angle = ours.car["wheels"]["steering"][0]
        assert angle == pytest.approx(theirs.car.wheels[0].joint.angle, abs=1e-3)


def test_a_finished_lap_scores_1000_less_a_tenth_a_step():
    env, rng = CarRacing(), np.random.default_rng(0)
    env.reset(seed=1)
    rewards = []
    for _ in range(3000):
        _, reward, ended, _, info = env.step(follow_road(env, rng, 30))
        rewards.append(reward)
        if ended:
            break
    assert info == {"lap_finished": True}
    assert env.tiles["visited"].all()
    assert sum(rewards) == pytest.approx(1000 - 0.1 * len(rewards))


def test_leaving_the_field_at_top_speed_ends_alike():
    ours, theirs = CarRacing(), BlindReference()
    ours.reset(seed=0)
    theirs.reset(seed=0)
    action = np.array([0, 0.5, 0])
    for _ in range(400):
        outcome = ours.step(action)[1:]
        reward, *rest = theirs.step(action)[1:]
        assert outcome == (pytest.approx(reward), *rest)
        if outcome[1]:
            break
    assert outcome == (-100, True, False, {"lap_finished": False})
    assert abs(ours.car["velocity"]) == pytest.approx(100)


@pytest.mark.parametrize(("share", "ends"), [(0.0, True), (0.5, False)])
def test_lap_complete_percent(share, ends):
    for make in (FastCarRacing, BlindReference):
        env = make(lap_complete_percent=share)
        env.reset(seed=0)
        assert env.step(np.zeros(3))[2] is ends


def test_discrete_actions():
    ours, theirs = FastCarRacing(continuous=False), BlindReference(continuous=False)
    assert ours.action_space == theirs.action_space
    ours.reset(seed=0)
    theirs.reset(seed=0)
    for action in np.repeat([3, 3, 3, 1, 0, 3, 2, 2, 4], 10):
        assert ours.step(action)[1] == pytest.approx(theirs.step(action)[1])
        assert distance(ours, theirs) < 0.01


@pytest.mark.parametrize("domain_randomize", [False, True])
def test_v3_frames(domain_randomize):
    ours = FastCarRacing("rgb_array", domain_randomize=domain_randomize)
    theirs = Reference("rgb_array", domain_randomize=domain_randomize)
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    rng = np.random.default_rng(0)
    pairs = [(ours.reset(seed=4)[0], theirs.reset(seed=4)[0])]
    for _ in range(100):
        action = follow_road(ours, rng, 60)
        pairs.append((ours.step(action)[0], theirs.step(action)[0]))
    frames, expected = np.array(pairs, int).swapaxes(0, 1)
    assert np.abs(frames - expected).mean() < 0.15
    # One bit a channel is what the extractor keeps by default.
    assert ((frames >= 128) != (expected >= 128)).any(axis=3).mean() < 0.002
    assert np.abs(ours.render().astype(int) - theirs.render()).mean() < 1.5


def test_v3_digits_are_pygames():
    pygame.font.init()
    font = pygame.font.Font(pygame.font.get_default_font(), 42)
    for score in (*range(-100, 1001, 7), 1000):
        text = f"{score:04d}"
        expected = pygame.surfarray.array3d(font.render(text, True, "white", "black"))[..., 0].T
        np.testing.assert_allclose(lettering.typeset(text, "v3"), expected, atol=30)
