"""The environment that is trained on, saved and scored is the user's own, or it is refused."""

import json
import random
import warnings
from functools import reduce

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers as w
from gymnasium.utils.env_checker import data_equivalence

import toys
from gym_protoobjects import ProtoObjectObservation
from protoobject_policies import Agent, evaluate, evolve, load_experiment
from protoobject_policies.tasks.open_game import OpenGame
from protoobject_policies.tasks.recipe import Recipe
from protoobject_policies.values import decode, encode

gym.register(
    "Doubled-v0", toys.Wage, additional_wrappers=(w.RepeatAction.wrapper_spec(num_repeats=2),)
)
gym.register("Nested-v0", lambda **options: w.RepeatAction(gym.make("Wage-v0", **options), 3))
gym.register("Limited-v0", toys.Wage, max_episode_steps=17, order_enforce=False)


def box(shape):
    return gym.spaces.Box(0, 255, shape, np.uint8)


def cropped(env):
    return w.TransformObservation(
        env, lambda f: f[2:-1], box(env.observation_space.low[2:-1].shape)
    )


class Unrecorded(gym.ObservationWrapper):
    def __init__(self, env, shift=1):
        super().__init__(env)
        self._shift = shift

    def observation(self, frame):
        return np.roll(frame, self._shift, axis=1)


class Composite(gym.RewardWrapper):
    def __init__(self, env, repeats):
        super().__init__(w.RepeatAction(env, repeats))
        self.repeats = repeats

    def reward(self, reward):
        return -reward


LAYERS = [
    lambda env: w.RepeatAction(env, 2),
    lambda env: w.TimeLimit(env, 7),
    lambda env: w.TimeLimit(env, 11),
    lambda env: w.ClipReward(env, np.float32(-1), 2),
    lambda env: w.TransformReward(env, lambda reward: 1 - 0.3 * reward),
    lambda env: w.NormalizeReward(env, 0.9),
    lambda env: w.ResizeObservation(env, (14, 10)),
    lambda env: w.GrayscaleObservation(env, keep_dim=True),
    lambda env: w.DtypeObservation(env, np.int32),
    lambda env: w.RescaleObservation(env, np.float32(0), np.float32(1)),
    lambda env: w.DelayObservation(env, 2),
    lambda env: w.MaxAndSkipObservation(env, 2),
    lambda env: w.StickyAction(env, 0.4, (1, 3)),
    lambda env: w.RescaleAction(env, np.float32([-2, 0]), np.float32([3, 1])),
    lambda env: w.DiscretizeAction(env, (2, 3), multidiscrete=True),
    lambda env: Unrecorded(env, 5),
    lambda env: Composite(env, 2),
    w.RecordEpisodeStatistics,
    w.OrderEnforcing,
    cropped,
]


def stack(seed):
    rng = random.Random(seed)
    name = rng.choice(["Wage-v0", "Doubled-v0", "Nested-v0", "Limited-v0"])
    options = rng.choice([{}, {"max_episode_steps": 19}, {"max_episode_steps": -1}])
    options |= {"box": rng.random() < 0.5, "pay": (1, -2.5), "length": 60}

    def build(layers):
        return reduce(lambda env, layer: layer(env), layers, gym.make(name, **options))

    layers = []
    for layer in rng.choices(LAYERS, k=rng.randrange(6)):
        try:
            episode(ProtoObjectObservation(build([*layers, layer])))
        except ValueError, TypeError, AssertionError:
            continue  # Gymnasium itself does not take that stack.
        layers.append(layer)
    return lambda: build(layers)


def episode(env, seed=5):
    env.action_space.seed(seed)
    steps = [env.reset(seed=seed)[:1]]
    while not any(steps[-1][2:]):
        steps.append(env.step(env.action_space.sample())[:4])
    return tuple(steps)


def reloaded(agent, folder):
    agent.save(folder / "agent.npz")
    return Agent.load(folder / "agent.npz")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("block", range(4))
def test_random_stacks_of_wrappers_play_step_for_step(block, tmp_path):
    for seed in range(50 * block, 50 * block + 50):
        make = stack(seed)
        agent = reloaded(toys.agent_on(make(), bits=2), tmp_path)
        expected = episode(ProtoObjectObservation(make(), bits=2))
        assert data_equivalence(episode(agent.make_env()), expected, exact=True), seed


@pytest.mark.parametrize(
    "value",
    [
        (1, [2, (3,)]),
        {1: "a", "$": None},
        {2, 1},
        np.arange(6, dtype=np.uint8).reshape(2, 3),
        np.zeros((0, 2), np.float32),
        np.float32(0.1),
        np.dtype("int16"),
        np.float16,
        float,
        (slice(1, None), ...),
        gym.spaces.Discrete(3, start=1, dtype=np.int32),
        gym.vector.AutoresetMode.SAME_STEP,
    ],
    ids=repr,
)
def test_an_option_survives_json(value):
    again = decode(json.loads(json.dumps(encode(value))))
    assert type(again) is type(value)
    assert again == value if isinstance(value, set) else repr(again) == repr(value)


class Hidden(gym.RewardWrapper):
    def __init__(self, env, factor=1):
        super().__init__(env)
        self.times = factor

    def reward(self, reward):
        return reward * self.times


def changed(**attributes):
    env = gym.make("Wage-v0", length=500)
    vars(env.unwrapped).update(attributes)
    return env


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: changed(length=400), "Wage.length is 400, and then 500"),
        (lambda: changed(pay=[1]), "rewards differ at step 1"),
        (lambda: Hidden(gym.make("Wage-v0"), 3), "rewards differ.*Hidden.times"),
        (lambda: gym.make("Doubled-v0").unwrapped, "lacks the wrappers"),
    ],
)
def test_what_cannot_be_rebuilt_is_refused_with_its_cause(make, cause):
    with pytest.raises(ValueError, match=cause):
        toys.agent_on(make())


def test_a_function_that_is_no_formula_plays_but_is_refused_before_training(tmp_path):
    agent = toys.agent_on(w.TransformReward(gym.make("Wage-v0"), lambda r: r if r > 0 else 0))
    assert evaluate(agent, 1, **toys.in_thread()).mean == 120
    with pytest.raises(ValueError, match=r"func of TransformReward.*class of your own"):
        evolve(agent, tmp_path / "run", **toys.in_thread())
    assert not (tmp_path / "run").exists()


def test_a_formula_in_a_file_can_call_nothing_else():
    with pytest.raises(ValueError, match="cannot use 'load'"):
        decode({"$": "formula", "value": ["load", "secrets.npy"]})


class Capricious(toys.Wage):
    def reset(self, **options):
        self.pay = [random.SystemRandom().choice([1, 2])]
        return super().reset(**options)


gym.register("Capricious-v0", Capricious)


def test_a_game_that_does_not_repeat_itself_trains():
    agents = [toys.agent_on(gym.make("Capricious-v0")) for _ in range(20)]
    evolve(agents[0], generations=1, population=4, subspace=False, **toys.in_thread())


def test_the_proof_leaves_the_users_chance_alone():
    draws = []
    for _ in range(2):
        toys.agent_on(env := gym.make("Wage-v0"))
        draws.append(env.np_random.random())
    assert draws[0] != draws[1]


gym.register("Normal-v0", lambda: w.NormalizeReward(gym.make("Sides-v0")))


@pytest.mark.parametrize(
    "make", [lambda: w.NormalizeReward(gym.make("Sides-v0")), lambda: gym.make("Normal-v0")]
)
def test_running_statistics_do_not_break_resuming(make, tmp_path):
    settings = {"population": 6, "subspace": False, "validation_episodes": 2}
    for name, generations in [("whole", 4), ("broken", 2), ("broken", 4)]:
        agent = toys.agent_on(make())
        evolve(agent, tmp_path / name, generations=generations, **settings, **toys.in_thread())
    whole, broken = (np.load(tmp_path / name / "checkpoint.npz") for name in ("whole", "broken"))
    np.testing.assert_array_equal(whole["learner.fitness"], broken["learner.fitness"])


def test_minigrids_wrappers_from_python_and_from_a_config(tmp_path):
    from minigrid.wrappers import ImgObsWrapper, RGBImgPartialObsWrapper

    def make():
        return ImgObsWrapper(RGBImgPartialObsWrapper(gym.make("MiniGrid-Empty-5x5-v0"), 6))

    (tmp_path / "my.toml").write_text(
        'env = "MiniGrid-Empty-5x5"\nwrappers = [\n'
        '{ name = "minigrid.wrappers:RGBImgPartialObsWrapper", tile_size = 6 },\n'
        '{ name = "ProtoObjectObservation" }]'
    )
    expected = episode(ProtoObjectObservation(make()))
    for agent in (toys.agent_on(make()), load_experiment(tmp_path / "my.toml")[0]):
        assert data_equivalence(episode(reloaded(agent, tmp_path).make_env()), expected)


def test_stable_baselines_wrappers_and_a_score_of_all_lives(tmp_path):
    from stable_baselines3.common.atari_wrappers import AtariWrapper
    from stable_baselines3.common.monitor import Monitor

    def make():
        return Monitor(AtariWrapper(gym.make("ale_py:ALE/SpaceInvaders-v5"), screen_size=100))

    agent = reloaded(toys.agent_on(make()), tmp_path)
    assert data_equivalence(episode(agent.make_env()), episode(ProtoObjectObservation(make())))
    agent.policy.block("output_bias")[1] = 1  # Fire.
    clipped = 0
    env = agent.make_env()
    env.reset(seed=0)
    while not (step := env.step(1))[2]:
        clipped += step[1]
    score = evaluate(agent, 1, **toys.in_thread()).mean
    assert score % 5 == 0 and score > 5 * clipped > 0


def test_lists_in_a_config_become_what_a_wrapper_declares(tmp_path):
    (tmp_path / "my.toml").write_text(
        'env = "Wage-v0"\nenv_options = { box = true }\nwrappers = [\n'
        '{ name = "ResizeObservation", shape = [8, 8] },\n'
        '{ name = "RescaleAction", min_action = [0.0, 0.0], max_action = [2.0, 4.0] },\n'
        '{ name = "ProtoObjectObservation" }]'
    )
    agent = reloaded(load_experiment(tmp_path / "my.toml")[0], tmp_path)
    assert agent.make_env().action_space.high.tolist() == [2, 4]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gym.make("Wage-v0"), "length is 24, not 9"),
        (lambda: gym.make("Wage-v0", length=9, max_episode_steps=3), "max_episode_steps is 3"),
        (lambda: gym.make("Sides-v0"), "the id is Sides-v0"),
        (lambda: w.RepeatAction(gym.make("Wage-v0", length=9), 2), "RepeatAction on already"),
    ],
)
def test_an_agent_says_when_it_is_handed_another_game(make, message):
    agent = toys.agent_on(gym.make("Wage-v0", length=9))
    with pytest.warns(UserWarning, match=message):
        agent.wrap(make())
    with warnings.catch_warnings(action="error"):
        agent.wrap(gym.make("toys:Wage-v0", length=9, last=0, disable_env_checker=True))


@pytest.mark.parametrize("game", ["Breakout", "Seaquest", "MsPacman"])
def test_an_atari_seed_that_was_loaded_before_plays_the_same(game):
    recipe = Recipe(f"ALE/{game}-v5", {"max_episode_steps": 150})
    opened, plain = OpenGame(recipe), recipe.make()
    for seed in (1, 2, 1, 2):
        assert data_equivalence(episode(opened.fresh(), seed), episode(plain, seed), exact=True)


def test_one_load_gives_each_seed_its_own_sticky_actions_and_repeats_them():
    opened = OpenGame(Recipe("ALE/Boxing-v5"), one_load=True)

    def memory_after_zigzag(seed):
        env = opened.fresh()
        env.reset(seed=seed)
        for step in range(60):
            env.step(2 + step % 4)
        return env.unwrapped.ale.getRAM().tobytes()

    ends = [*map(memory_after_zigzag, range(12))]
    assert len(set(ends)) >= 11
    assert memory_after_zigzag(3) == ends[3]
