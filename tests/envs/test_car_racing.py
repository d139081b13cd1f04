"""The car racing environments as a user meets them: options, errors, rendering and endings."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import InvalidAction, ResetNeeded

from gym_protoobjects.envs.car_racing import CarRacing, FastCarRacing

both = pytest.mark.parametrize("make", [CarRacing, FastCarRacing])
GAS = np.array([0, 1, 0], np.float32)


def frame_after(env, steps, action=GAS, seed=0):
    frame, _ = env.reset(seed=seed)
    for _ in range(steps):
        frame = env.step(action)[0]
    return frame


@both
def test_an_episode_owes_nothing_to_those_before(make):
    used, rng = make(), np.random.default_rng(0)
    for seed in (5, 0):
        used.reset(seed=seed)
        for action in rng.uniform([-1, 0, 0], [1, 1, 0.2], (300, 3)):
            used.step(action)
    fresh = make()
    np.testing.assert_array_equal(used.reset(seed=0)[0], fresh.reset(seed=0)[0])
    for action in rng.uniform([-1, 0, 0], [1, 1, 0.2], (150, 3)):
        np.testing.assert_equal(used.step(action), fresh.step(action))


def test_environments_on_one_track_do_not_share_it():
    first, second = CarRacing(), CarRacing()
    second.reset(seed=0)
    before = second.tiles["visited"]
    frame_after(first, 60)
    assert first.tile_visited_count > before.sum()
    np.testing.assert_array_equal(second.tiles["visited"], before)


@pytest.mark.parametrize(
    "action",
    [
        [0, 1, 0],
        (0.0, np.float32(1), False),
        np.array([0, 1, 0]),
        np.array([0, 7, -3], np.float16),
        np.array([0.0, 9, 1, 9, 0])[::2],
    ],
    ids=repr,
)
def test_any_three_numbers_are_an_action(action):
    env = CarRacing()
    np.testing.assert_array_equal(frame_after(env, 30, action), frame_after(env, 30))


@pytest.mark.parametrize(
    ("continuous", "action"),
    [(True, bad) for bad in (None, 1, "abc", [0, 1], np.zeros(4), np.zeros((1, 3)), [1j, 0, 0])]
    + [(True, bad) for bad in (np.zeros((3, 2)), [np.nan, 0, 0], [0, np.inf, 0], [10**400, 0, 0])]
    + [(False, bad) for bad in (None, -1, 5, 1.0, np.zeros(3))],
)
def test_a_bad_action_is_refused_and_changes_nothing(continuous, action):
    env = CarRacing(continuous=continuous)
    env.reset(seed=0)
    before = env.car
    with pytest.raises(InvalidAction, match="An action is"):
        env.step(action)
    assert env.car == before


@pytest.mark.parametrize("option", ["render_mode", "variation"])
def test_an_unknown_choice_is_named(option):
    with pytest.raises(ValueError, match=f"{option} must be one of .* got 'wrong'"):
        CarRacing(**{option: "wrong"})


def test_reset_comes_first():
    env = CarRacing(render_mode="rgb_array")
    with pytest.raises(ResetNeeded):
        env.step(GAS)
    with pytest.raises(ResetNeeded):
        env.render()


@both
def test_driving_on_far_past_the_field_shows_black(make):
    env = make()
    frame = frame_after(env, 2500, np.array([0, 0.1, 0]))
    assert abs(env.car["position"]) > 1000
    assert not frame[:60].any()


def test_v0_camera_turns_with_the_velocity():
    def rear_of_the_car(env):
        """The mean column of the hull's lower half, in the middle of a left-hand slide."""
        frame_after(env, 60)
        for _ in range(14):
            env.step([-1, 1, 0])
        hull = (np.abs(env.render()[305:325].astype(int) - (204, 0, 0)) < 3).all(axis=2)
        car = env.car
        return hull.nonzero()[1].mean() + 0.5, np.angle(1j * car["right"] / car["velocity"])

    column, slip = rear_of_the_car(CarRacing("rgb_array"))
    assert slip > 0.2
    assert column > 303
    assert rear_of_the_car(FastCarRacing("rgb_array"))[0] == pytest.approx(300, abs=0.5)


def test_v0_has_only_the_originals_flat_colours():
    colours = np.unique(frame_after(CarRacing(), 55)[:60].reshape(-1, 3), axis=0).tolist()
    road, grass = [[grey] * 3 for grey in (102, 105, 107)], [[102, 204, 102], [102, 230, 102]]
    kerbs = [[255, 0, 0], [255, 255, 255]]
    assert [colour for colour in colours if colour not in kerbs] == sorted(road + grass)


@both
@pytest.mark.parametrize("variation", ["colours", "bars", "blob"])
def test_variations_change_the_look_alone(make, variation):
    plain, varied = make(), make(variation=variation)
    for seed in (3, None, None):
        assert (frame_after(plain, 55, seed=seed) != frame_after(varied, 55, seed=seed)).any()
        assert (plain.tiles == varied.tiles).all()
        assert plain.car == varied.car


def test_bars_cover_both_sides_above_the_indicators():
    expected = frame_after(CarRacing(), 55)
    expected[:84, :7] = expected[:84, -7:] = 0
    np.testing.assert_array_equal(frame_after(CarRacing(variation="bars"), 55), expected)


def test_blob_is_a_red_square_ahead_and_to_the_right():
    frame = frame_after(CarRacing(variation="blob"), 55)
    rows, columns = (frame != frame_after(CarRacing(), 55)).any(axis=2).nonzero()
    assert (frame[rows, columns] == (255, 0, 0)).all()
    assert len(rows) == pytest.approx((8 * 16.2) ** 2 * 0.096 * 0.12, rel=0.1)
    assert rows.max() < 66 and columns.min() > 52


def test_colours_shift_road_and_grass_separately_in_each_episode():
    plain, varied = CarRacing(), CarRacing(variation="colours")
    shifts = []
    for seed in range(40):
        shift = frame_after(varied, 50, seed=seed).astype(int) - frame_after(plain, 50, seed=seed)
        road, grass = shift[72, 42], shift[72, 10]
        assert np.ptp(road) == 0 and grass[0] == grass[2]
        shifts.append((road[0], grass[0]))
    assert 40 < np.abs(shifts).max() <= 51
    assert abs(np.corrcoef(np.transpose(shifts))[0, 1]) < 0.5


@both
def test_state_pixels_is_the_observation(make):
    env = make("state_pixels")
    np.testing.assert_array_equal(env.reset(seed=0)[0], env.render())


@both
def test_human_mode_shows_each_frame_in_a_window(make, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    pygame = pytest.importorskip("pygame")
    env = make("human")
    shown = []
    for steps in (0, 2):
        frame = frame_after(env, steps)
        window = pygame.display.get_surface()
        assert window.get_size() == (1000, 800)
        shown.append(pygame.surfarray.array3d(window))
        np.testing.assert_allclose(shown[-1].mean(axis=(0, 1)), frame.mean(axis=(0, 1)), atol=3)
    assert env.render() is None
    env.close()
    assert pygame.display.get_surface() is None


def test_verbose_reports_the_track(capsys):
    env = gym.make("FastCarRacing-v3", verbose=True)
    env.reset(seed=0)
    assert f"{len(env.unwrapped.tiles)}-tiles track" in capsys.readouterr().out


def test_neither_pygame_nor_box2d_is_needed():
    program = """
import sys
sys.modules["pygame"] = sys.modules["Box2D"] = None
import gymnasium as gym
for name in "CarRacing-v0", "FastCarRacing-v3":
    env = gym.make("gym_protoobjects:" + name, render_mode="rgb_array")
    env.reset()
    print(env.render().shape)
gym.make("CarRacing-v0", render_mode="human")
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout == "(400, 600, 3)\n" * 2
    assert 'pip install "gym-protoobjects[human]"' in result.stderr
