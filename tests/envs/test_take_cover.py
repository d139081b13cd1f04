"""The rules of DoomTakeCover-v0."""

import itertools

import gymnasium as gym
import numpy as np
import pygame
import pytest

import gym_protoobjects  # noqa: F401

STAND, LEFT, RIGHT = range(3)


def make(**options):
    return gym.make("DoomTakeCover-v0", **{"resolution": "160x120", **options})


@pytest.fixture(scope="module")
def env():
    with make() as env:
        yield env


def play(env, seed, actions):
    """The frames, the rewards, and the last step's (terminated, truncated)."""
    frames, rewards, ends = [env.reset(seed=seed)[0]], [], (False, False)
    for action in actions:
        frame, reward, *ends, _ = env.step(action)
        frames.append(frame)
        rewards.append(reward)
        if any(ends):
            break
    return np.array(frames), rewards, tuple(ends)


def random_actions(seed):
    return np.random.default_rng(seed).integers(3, size=2100)


def test_defaults_are_the_published_settings():
    with gym.make("DoomTakeCover-v0") as env:
        frame, _ = env.reset(seed=0)
        game = env.unwrapped._engine._game
        assert frame.shape == (480, 640, 3)
        assert (game.get_doom_skill(), game.get_episode_time()) == (4, 14)
        assert env.step(STAND)[1] == 1
    red, green, _ = frame[420:460, 100:210].transpose(2, 0, 1)
    assert np.mean((red > 120) & (green < 30)) > 0.1, "the status bar shows health in red digits"


def test_random_play_scores_what_was_published():
    # Published: 210, SD 108. The next skill level up gives about 50.
    with make(action_repeat=2) as env:
        scores = [sum(play(env, seed, random_actions(seed))[1]) for seed in range(30)]
    assert 160 < np.mean(scores) < 300


def test_a_hit_flashes_the_screen(env):
    episodes = (play(env, seed, itertools.repeat(STAND))[0] for seed in range(6))
    floors = np.concatenate([frames[:, 90].mean(axis=1) for frames in episodes])
    assert np.mean(floors[:, 0] > floors[:, 1] + 30) > 0.03


@pytest.mark.parametrize(("action", "near", "far"), [(LEFT, 0, -1), (RIGHT, -1, 0)])
def test_actions_lead_to_the_wall_on_their_side(env, action, near, far):
    frame = play(env, 0, [action] * 60)[0][-1]
    is_brick = frame[10, :, 0] > frame[10, :, 2]  # The ceiling is grey.
    assert is_brick[near] and not is_brick[far]


@pytest.mark.parametrize("steps_before", [0, 1, 2100])
def test_an_episode_depends_on_its_seed_alone(env, steps_before):
    with make() as fresh:
        expected = play(fresh, 3, random_actions(3))[0]
    play(env, 4, random_actions(4)[:steps_before])
    np.testing.assert_array_equal(play(env, 3, random_actions(3))[0], expected)
    assert not np.array_equal(play(env, 5, random_actions(3))[0], expected)


def test_death_terminates_with_the_frame_before(env):
    frames, rewards, ends = play(env, 0, itertools.repeat(STAND))
    assert ends == (True, False)
    assert set(rewards) == {1}
    np.testing.assert_array_equal(frames[-1], frames[-2])


@pytest.mark.parametrize("seed", range(3))
def test_repeat_and_resolution_change_neither_game_nor_score(env, seed):
    actions = random_actions(seed)
    frames, rewards, _ = play(env, seed, actions.repeat(7))
    with make(action_repeat=7) as repeating, make(action_repeat=7, resolution="320X240") as large:
        repeated_frames, repeated_rewards, _ = play(repeating, seed, actions)
        assert sum(rewards) == sum(repeated_rewards) == sum(play(large, seed, actions)[1])
    # Above the status bar only: its face moves as frames are drawn, not as tics pass.
    np.testing.assert_array_equal(repeated_frames[:-1, :100], frames[:-1:7, :100])


def test_truncation_falls_on_tic_2100_whatever_the_repeat():
    with make(action_repeat=64) as env:
        env.reset(seed=0)
        env.unwrapped._engine._game.send_game_command("god")
        steps = [env.step(LEFT + index % 2) for index in range(33)]
    assert [step[1:4] for step in steps] == [(64, False, False)] * 32 + [(52, False, True)]
    assert not np.array_equal(steps[-1][0], steps[-2][0])


def test_both_render_modes_show_the_observation(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with make(render_mode="rgb_array") as env:
        frame = play(env, 0, [LEFT] * 3)[0][-1]
        np.testing.assert_array_equal(env.render(), frame)
    with make(render_mode="human") as env:
        play(env, 0, [LEFT] * 3)
        shown = pygame.surfarray.array3d(pygame.display.get_surface())
    np.testing.assert_array_equal(shown.swapaxes(0, 1), frame)
    assert pygame.display.get_surface() is None


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("resolution", "96x96"),
        ("resolution", (120, 160)),
        ("action_repeat", 0),
        ("action_repeat", 2.5),
    ],
)
def test_a_bad_option_is_named(option, value):
    with pytest.raises(ValueError, match=f"{option} must be .* got"):
        make(**{option: value})


@pytest.mark.parametrize("action", [-1, 3, 0.5, None, [1, 0], np.array([1, 0])])
def test_a_bad_action_is_refused(env, action):
    env.reset(seed=0)
    with pytest.raises(ValueError, match="action must be"):
        env.unwrapped.step(action)


def test_a_stray_vizdoom_config_cannot_change_the_task(tmp_path, monkeypatch):
    (tmp_path / "_vizdoom.cfg").write_text("doom_skill = 1\n")
    monkeypatch.chdir(tmp_path)
    with make() as env, pytest.raises(FileExistsError, match=r"_vizdoom\.cfg"):
        env.reset()
