import re

import numpy as np
import pytest

import toys
from protoobject_policies import Agent, load_experiment
from protoobject_policies.agent import shipped_agents
from protoobject_policies.config import presets
from protoobject_policies.errors import one_line
from protoobject_policies.files import to_json

ENV = 'env = "toys:Sides-v0"\n'


def load(tmp_path, text, encoding="utf-8", **overrides):
    (tmp_path / "config.toml").write_bytes(text.encode(encoding))
    agent, settings = load_experiment(tmp_path / "config.toml", **overrides)
    with settings.learner(agent):
        return agent, settings


@pytest.mark.parametrize("name", presets())
def test_each_preset_starts(name):
    agent, settings = load_experiment(name)
    with settings.learner(agent) as learner:
        assert learner.params().shape == (agent.num_params,)


@pytest.mark.parametrize("name", shipped_agents())
def test_each_shipped_agent_has_the_preset_that_made_it(name):
    assert to_json(Agent.load(name).describe()) == to_json(load_experiment(name)[0].describe())


@pytest.mark.parametrize("env_id", ["toys:Sides-v0", "ALE/Pong-v5", "FastCarRacing-v3"])
def test_an_id_alone_gets_the_papers_agent(env_id):
    agent, _ = load_experiment(env_id)
    with agent.make_env() as env:
        assert env.action_space.contains(agent.act(env.reset(seed=0)[0]))
    assert agent.recipe.id == env_id


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_as_editors_save_them(tmp_path, encoding, newline):
    text = f"# Größe\n{ENV}[evolution]\npopulation = 6".replace("\n", newline)
    assert load(tmp_path, text, encoding)[1].population == 6


def test_a_flag_overrides_every_stage(tmp_path):
    text = ENV + "[[evolution.stages]]\nafter = 5\npopulation = 50\nsigma = 0.5"
    schedule = load(tmp_path, text, population=6)[1].schedule()
    assert (schedule[0].population, schedule[5].population, schedule[5].sigma) == (6, 6, 0.5)


def test_blocks_give_starting_values(tmp_path):
    agent, _ = load(tmp_path, ENV + "[blocks]\noutput_bias = [0.5, -2]")
    assert agent.policy.block("output_bias").tolist() == [0.5, -2]


def test_a_warm_start_is_found_beside_the_config_and_gives_the_design(tmp_path):
    source = toys.randomised(toys.agent(hidden=5))
    source.save(tmp_path / "old.npz")
    agent, _ = load(tmp_path, ENV + 'start = "old.npz"')
    assert np.array_equal(agent.get_params(), source.get_params())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "env is missing"),
        ("env = ", "not valid TOML"),
        ('env = "CarRasing-v0"', "CarRacing"),
        ('env = "CartPole-v1"', "not an image"),
        (ENV + "[evolutoin]", "did you mean 'evolution'"),
        (ENV + "population = 8", r"population belongs under \[evolution\]"),
        (ENV + "[evolution]\npopulaton = 8", "evolution.populaton; did you mean 'population'"),
        (ENV + "[evolution]\npopulation = 1", "population = 1: .* greater than or equal to 4"),
        (ENV + "[evolution]\nepisodes = true", "episodes = True"),
        (ENV + "[evolution]\nsigma = nan", "sigma = nan"),
        (ENV + '[evolution]\noptimizer = "cmaes"', "did you mean 'cma'"),
        (ENV + "[evolution]\noptimizer_options = { lr = 1 }", "no option 'lr'"),
        (ENV + "[evolution]\nstep_sizes = { outptu = 1 }", "'outptu'"),
        (ENV + "[[evolution.stages]]\nafter = 3\nsigam = 1", "did you mean 'sigma'"),
        (ENV + "[[evolution.stages]]\nafter = 3\n[[evolution.stages]]\nafter = 2", "in order"),
        (ENV + "[blocks]\nslope = [1]", "'slope', but the blocks are"),
        (ENV + "[blocks]\nslopes = [1]", r"shape \(15,\)"),
        (ENV + "[blocks]\noutput_bias = [0, nan]", "not a finite"),
        (ENV + "[evolution]\n[reinforce]", "not both"),
        (ENV + '[policy]\nname = "AttentionPolicy"\nhiden = 3', "did you mean 'hidden'"),
        (ENV + '[policy]\nname = "AttentionPolicy"\nk = 0', "k = 0"),
        (ENV + '[[wrappers]]\nname = "ProtoObjectObservations"', "did you mean"),
        (ENV + '[[wrappers]]\nname = "ProtoObjectObservation"\nbits = 9', "bits"),
        (ENV + "[env_options]\ndeley = 1", "deley"),
        (ENV + 'start = "car-racing"\n[policy]\nname = "AttentionPolicy"', "mirror is"),
    ],
)
def test_each_mistake_gets_one_clear_line(tmp_path, text, message):
    with pytest.raises(Exception) as caught:
        load(tmp_path, text)
    assert re.search(message, one_line(caught.value))
    assert ".py, line" not in one_line(caught.value)


def test_utf16_is_named(tmp_path):
    with pytest.raises(ValueError, match="UTF-8"):
        load(tmp_path, ENV, "utf-16")
