import re
from functools import cache

import numpy as np
import pytest

import toys
from protoobject_policies import Agent, load_experiment
from protoobject_policies.agent import shipped_agents
from protoobject_policies.config import presets
from protoobject_policies.errors import one_line
from protoobject_policies.training.record import differences, record_of

ENV = 'env = "toys:Sides-v0"\n'


def load(tmp_path, text, encoding="utf-8", **overrides):
    (tmp_path / "config.toml").write_bytes(text.encode(encoding))
    agent, settings = load_experiment(tmp_path / "config.toml", **overrides)
    with settings.learner(agent):
        return agent, settings


load_preset = cache(load_experiment)  # Some calibrate, which takes seconds.


@pytest.mark.parametrize("name", presets())
def test_each_preset_starts(name):
    agent, settings = load_preset(name)
    with settings.learner(agent) as learner:
        assert learner.params().shape == (agent.num_params,)


@pytest.mark.parametrize("name", shipped_agents())
def test_each_shipped_agent_has_the_preset_that_made_it(name):
    agent, settings = load_preset(name)
    shipped, made = (record_of(x, settings) for x in (Agent.load(name), agent))
    assert not list(differences(shipped, made, settings))


@pytest.mark.parametrize("env_id", ["toys:Sides-v0", "ALE/Pong-v5", "FastCarRacing-v3"])
def test_an_id_with_a_setting_of_evolutions_gets_the_papers_agent(env_id):
    agent, _ = load_experiment(env_id, population=8)
    assert type(agent.policy).__name__ == "AttentionPolicy"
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
        (
            'env = "CarRacing-v0"\nstart = "car-racing"\n[policy]\nname = "AttentionPolicy"',
            "mirror is",
        ),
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


WARM = 'env = "CarRacing-v0"\nstart = "car-racing"\n'
WRAPPER = '[[wrappers]]\nname = "ProtoObjectObservation"\n'


def test_a_configs_own_values_come_after_its_start_and_before_the_flags(tmp_path):
    text = f"{WARM}{WRAPPER}params = {[0.5] * 12}\n[blocks]\noutput_bias = [0, 1, -1]"
    agent, shipped = load(tmp_path, text)[0], Agent.load("car-racing")
    assert agent.wrapper_params.tolist() == [0.5] * 12
    assert agent.policy.block("output_bias").tolist() == [0, 1, -1]
    assert np.array_equal(agent.policy.block("output"), shipped.policy.block("output"))
    flagged = load(tmp_path, text, start="car-racing")[0]
    assert np.array_equal(flagged.get_params(), shipped.get_params())


def test_a_start_gives_its_options_to_the_same_id(tmp_path):
    toys.agent(delay=0.001).save(tmp_path / "old.npz")
    agent, _ = load_experiment("toys:Sides", start=tmp_path / "old.npz")
    assert agent.recipe.options == {"delay": 0.001}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{WARM}{WRAPPER}bits = 2", "car-racing.npz: its ProtoObjectObservation has bits 1"),
        (ENV + 'start = "old.npz"\nwrappers = [{ name = "ProtoObjectObservation" }, '
         '{ name = "ObjectVelocityObservation" }]', "old.npz: it observes 11 columns"),
        ('env = "Wage-v0"\nstart = "old.npz"', r"acts in Discrete\(2\), and this in Discrete\(3\)"),
        (f'{ENV}{WRAPPER}keep_others = "no"', "keep_others must be true or false"),
        ('env = "CarRacing-v0"\nenv_options = { continuous = "off" }', "true or false"),
    ],
)  # fmt: skip
def test_a_start_or_an_option_that_does_not_fit(tmp_path, text, message):
    toys.agent().save(tmp_path / "old.npz")
    with pytest.raises(ValueError, match=message):
        load(tmp_path, text)


@pytest.mark.parametrize("population", [4, 7, 24])
def test_a_preset_takes_another_optimiser(population):
    agent, settings = load_experiment("car-racing", optimizer="de", population=population)
    for search in settings.schedule().values():
        optimizer = search.optimizer(5, population, 1, np.random.default_rng(0))
        assert not search.optimizer_options
        for _ in range(2):
            vectors = optimizer.ask()
            optimizer.tell(vectors.sum(axis=1))
        assert vectors.shape == (population, 5)
    with settings.learner(agent):
        pass
