import gymnasium as gym
import numpy as np
import pytest

import toys
from protoobject_policies import Agent, Evolution, evolve, learn, load_experiment
from protoobject_policies.training.checkpoint import Checkpoint


def starts(agent, **settings):
    schedule = Evolution(**settings).beginning(agent).schedule()
    return {generation: search.starts for generation, search in schedule.items()}


def test_an_agent_from_zero_is_raced_down_to_the_plain_search():
    car = toys.agent_on(gym.make("CarRacing-v0"))
    assert starts(car) == {0: 1, 5: 24, 30: 8, 50: 3, 70: 1}
    assert starts(toys.agent()) == {0: 24, 30: 8, 50: 3, 70: 1}

    asked = Evolution(patience=7, max_steps=400)
    schedule = asked.beginning(car).schedule()
    assert schedule[70] == asked.schedule()[0]
    assert [(x.patience, x.max_steps) for x in schedule.values()] == [(7, 150)] + [(7, 400)] * 4


@pytest.mark.parametrize("settings", [{"starts": 1}, {"population": 8}, {"stages": []}])
def test_a_search_that_is_set_stays_as_it_is(settings):
    assert starts(toys.agent(), **settings) == {0: 1}


def test_an_agent_that_was_given_anything_is_not_scattered():
    given = [load_experiment(name)[0] for name in ("car-racing-scratch", "car-racing-objects")]
    assert [starts(agent) for agent in [*given, Agent.load("car-racing")]] == [{0: 1}] * 3


@pytest.mark.parametrize(("first", "episodes"), [({}, 24 * 32), ({"starts": 1}, 32 * 2)])
def test_the_same_call_resumes_a_race_or_an_earlier_single_search(tmp_path, first, episodes):
    small = {"max_steps": 2, "validate_every": 1, "validation_episodes": 1, **toys.in_thread()}
    evolve(toys.agent(), tmp_path, generations=1, **first, **small)
    evolve(toys.agent(), tmp_path, generations=2, **small)
    learn(tmp_path, tmp_path, generations=3, **toys.in_thread())
    played = [row.episodes for row in Checkpoint.read(tmp_path).log]
    np.testing.assert_array_equal(np.diff(played), [episodes] * 2)
