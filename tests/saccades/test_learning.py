import os
import re
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import digits
from protoobject_policies import Agent, Reinforce, ReservoirPolicy, evaluate, load_experiment, train
from protoobject_policies.saccades import accuracy, analysis, experiments
from protoobject_policies.saccades.rollout import Rollout
from protoobject_policies.training.checkpoint import Checkpoint


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    folder = digits.write_idx_folder(tmp_path_factory.mktemp("digits"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROTOOBJECTS_MNIST", str(folder))
        yield folder


def untrained(neurons=200, **options):
    env = gym.make("SaccadeMNIST-v0", **{"fovea": 9, **options})
    return Agent(env, ReservoirPolicy(env.observation_space, env.action_space, neurons))


def learn(agent, out=None, **settings):
    brief = {"generations": 8, "anneal": 8, "batch": 256, "answer_step": 2.5}
    return train(agent, Reinforce(**{**brief, **settings}), out, progress=False)


def test_the_default_learns_and_its_saccades_are_what_helps():
    score = accuracy(learn(untrained()))
    assert sorted(score.labels) == sorted(digits.arrays()[3])
    assert score.mean > 0.8
    assert min(score.recall.values()) > 0.6
    assert accuracy(learn(untrained(), saccade_step=0)).mean < score.mean - 0.15


def test_the_papers_rule_learns():
    agent, settings = load_experiment(
        "saccade-5-paper", env_options={"digits": [0, 1, 2]}, generations=10
    )
    assert accuracy(train(agent, settings, progress=False)).mean > 0.65


def test_an_agent_that_can_stop_uses_fewer_glimpses_and_is_right_when_it_does():
    score = accuracy(learn(untrained(can_stop=True)))
    early = score.glimpses < 5
    assert early.mean() > 0.3
    assert (score.answers == score.labels)[early].mean() > 0.9


def test_a_demonstration_teaches_the_way_to_the_centre():
    def distance(guidance):
        agent = learn(untrained(glimpses=2), generations=2, guidance=guidance, saccade_noise=0.6)
        return np.hypot(*Rollout(agent, 500).play(seed=0).gazes[-1] - 13.5).mean()

    assert distance(0.1) < distance(0) - 1


def test_a_warm_start_from_three_digits_leaves_the_others_unprejudiced():
    first = learn(untrained(digits=[0, 1, 2]), generations=1)
    assert not first.policy.answer[3:].any()
    assert set(accuracy(first).answers) == {0, 1, 2}
    warm = untrained()
    warm.inherit(first)
    brief = {"generations": 1, "episodes": 5000}
    assert accuracy(learn(warm, **brief)).mean > accuracy(learn(untrained(), **brief)).mean


@pytest.mark.parametrize("rule", [{}, {"rule": "paper", "answer_step": 1e-3}])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, rule):
    settings = {"episodes": 600, "anneal": 10, "guidance": 0.1, "state_noise": 0.1, **rule}
    learn(untrained(30), tmp_path / "whole", generations=6, **settings)
    for generations in (2, 5, 6):
        learn(untrained(30), tmp_path / "parts", generations=generations, **settings)
    learn(untrained(30), tmp_path / "other", generations=6, seed=1, **settings)
    whole, parts, other = (
        Checkpoint.read(tmp_path / n).params for n in ("whole", "parts", "other")
    )
    np.testing.assert_array_equal(whole, parts)
    assert (whole != other).any()


def test_training_never_depends_on_the_test_images(tmp_path):
    x, y, x_test, y_test = digits.arrays()
    agents = []
    for name, images in (("a.npz", x_test), ("b.npz", 255 - x_test)):
        np.savez(tmp_path / name, x_train=x, y_train=y, x_test=images, y_test=y_test)
        agent = untrained(30, data=tmp_path / name, split="test")
        agents.append(learn(agent, episodes=500, validate_every=1))
    np.testing.assert_array_equal(*(agent.get_params() for agent in agents))


def test_one_glimpse_is_enough_to_train_on():
    assert accuracy(learn(untrained(glimpses=1), generations=1)).mean > 0.15


def test_what_reinforce_cannot_train_is_refused():
    x, y, *_ = digits.arrays()
    with pytest.raises(ValueError, match=r"np\.savez"):
        learn(untrained(images=x, labels=y))
    with pytest.raises(ValueError, match="needs a ReservoirPolicy"):
        learn(load_experiment("CarRacing-v0")[0])
    with pytest.raises(ValueError, match="observation_space"):
        learn(untrained().on(fovea=5))


@pytest.mark.parametrize(("name", "least"), [("saccade-5", 0.92), ("saccade-9", 0.96)])
def test_a_shipped_agent_matches_its_preset_and_reads_digits(name, least):
    agent = Agent.load(name)
    assert agent.describe() == load_experiment(name)[0].describe()
    assert accuracy(agent).mean > least


def test_the_discriminants_classify_as_scikit_learns():
    x, y, x_test, y_test = digits.arrays()
    x, x_test = (images[:, 6:22:2, 8:20:2].reshape(-1, 48) / 255 for images in (x, x_test))
    theirs = LinearDiscriminantAnalysis().fit(x, y)
    ours = analysis.discriminate((x, y), (x_test, y_test))
    assert ours.accuracy == pytest.approx(theirs.score(x_test, y_test), abs=0.002)
    assert abs(np.corrcoef(ours.points[:, 0], theirs.transform(x_test)[:, 0])[0, 1]) > 0.9999


def test_one_command_runs_every_experiment(tmp_path):
    experiments.main(tmp_path, seeds=2, scale=0.002)
    assert len(list(tmp_path.glob("*.png"))) == 5
    for name in experiments.EXPERIMENTS:
        assert re.search(r"\d\.\d ± \d", (tmp_path / f"{name}.md").read_text(encoding="utf-8"))


def test_the_example_ends_with_its_accuracy_or_one_clear_line(folder, tmp_path):
    def run(*args):
        script = Path(__file__).parents[2] / "examples" / "saccadic_mnist.py"
        command = [sys.executable, script, *args]
        env = {**os.environ, "PROTOOBJECTS_MNIST": str(tmp_path / "unused")}
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    done = run("--data", folder, "--fovea", "9", "--seed", "1", "--generations", "1")
    assert float(re.fullmatch(r"test accuracy (\d+\.\d)%", done.stdout.splitlines()[-1])[1]) > 30
    assert (tmp_path / "runs/saccades/fovea-9-seed-1.png").is_file()
    failed = run("--data", tmp_path)
    assert failed.returncode == 1
    assert re.fullmatch(r"error: .* lacks train-images.*\n", failed.stderr)


def test_evaluate_scores_the_test_images_in_order():
    agent = untrained(10)  # It answers 0 to everything.
    scores = evaluate(agent, 200, workers=1, progress=False).scores
    np.testing.assert_array_equal(scores, accuracy(agent, "test").labels[:200] == 0)
