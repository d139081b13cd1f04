import gymnasium as gym
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env

from gym_protoobjects import ObjectVelocityObservation, ProtoObjectObservation
from vision_envs import HEIGHT, WIDTH, Crossing, make

RED, GREEN = (1, -1, -1), (-1, 1, -1)


def velocity(observation, colour):
    objects = observation["objects"] if isinstance(observation, dict) else observation
    (row,) = objects[(objects[:, :3] == colour).all(axis=1)]
    return row[11:].tolist()


def moving(max_objects=None, **options):
    env = ProtoObjectObservation(make(Crossing), max_objects=max_objects)
    return ObjectVelocityObservation(env, **options)


@pytest.mark.parametrize("max_objects", [None, 5])
def test_velocities_follow_objects_that_swap_rows(max_objects):
    env = moving(max_objects, full_speed=0.25)
    for _ in range(2):
        assert velocity(env.reset()[0], RED) == [0, 0]
        for _ in range(5):
            observation = env.step(0)[0]
            assert velocity(observation, RED) == pytest.approx([0, -2 / HEIGHT / 0.25], abs=1e-5)
            assert velocity(observation, GREEN) == pytest.approx([1 / WIDTH / 0.25, 0], abs=1e-5)
    if max_objects:
        assert not observation["objects"][3:].any()


def test_fast_objects_are_clipped_and_far_ones_are_new():
    for options, expected in (({"full_speed": 0.01}, -1), ({"max_jump": 0.05}, 0)):
        env = moving(**options)
        env.reset()
        assert velocity(env.step(0)[0], RED) == [0, expected]


@pytest.mark.filterwarnings("ignore:.*unwrapped version")
@pytest.mark.parametrize("max_objects", [None, 5])
def test_passes_the_checker_after_a_trip_through_json(max_objects):
    env = gym.make(EnvSpec.from_json(moving(max_objects).spec.to_json()))
    check_env(env, skip_render_check=True)


def test_bad_arguments_are_named():
    for env in (make(), moving()):
        with pytest.raises(ValueError, match=r"ProtoObjectObservation|vx, vy already"):
            ObjectVelocityObservation(env)
    with pytest.raises(ValueError, match="full_speed"):
        moving(full_speed=0)


def test_a_reset_forgets_the_objects_of_the_episode_before():
    env = moving()
    env.reset()
    env.step(0)  # Near enough to the start that they would be matched.
    assert not env.reset()[0][:, 11:].any()
