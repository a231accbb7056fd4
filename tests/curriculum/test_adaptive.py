import numpy as np
import pytest

import lte
from lte.config import resolve
from lte.curriculum import Adaptive
from lte.data.sampling import Examples
from lte.inference.decode import Answers, Questions
from lte.runs.folder import RunFolder
from lte.runs.progress import Progress
from lte.training import checks
from lte.training.run import Run
from lte.training.train import Hooks, train_runs
from tests.helpers import assert_same_run, final_arrays

ADAPTIVE = {"curriculum.strategy": "adaptive"}


def test_skill_is_the_mean_probability_of_a_character_without_the_padding():
    probes = Examples(None, None, np.array([1, 2, 2]), np.array([2, 1, 1]))
    loss = -np.log([[0.9, 0.1, 0.01], [0.2, 0.01, 0.01], [1, 0.5, 0.25]]).T
    questions = Questions(None, None, loss, np.array([2, 1, 3]))
    reply = checks.Answered(
        checks.CheckSet(probes, None, None), questions, Answers(None, None, None, loss), []
    )
    np.testing.assert_allclose(checks.skills([reply], lte.Difficulty(2, 2)), [[0, 0.3], [0.35, 0]])


def test_the_level_follows_learning_and_forgetting_but_not_what_is_mastered_or_hopeless():
    state, levels, target = None, [], lte.Difficulty(3, 1)
    for skills in ([0.2, 0.2, 0.1], [0.6, 0.3, 0.1], [0.99, 0.4, 0.1], [0.1, 0.41, 0.1]):
        state = Adaptive().update(state, lte.Check(0, target, {}, np.array(skills)[:, None]))
        levels.append(Adaptive().weights(state, target, target, 0.2).argmax())
    assert levels == [0, 0, 1, 0]
    assert state["slopes"] == pytest.approx((-0.1263, 0.0387, 0))


@pytest.mark.slow
def test_adaptive_moves_from_easy_to_hard_and_learns(tmp_path):
    overrides = {"task.length": 4, "model.hidden_size": 32, "train.max_steps": 600}
    overrides |= {"train.window": 30, "train.batch_size": 16, "train.learning_rate": 0.01}
    result = lte.train(lte.load_config("memorize:smoke", overrides | ADAPTIVE), tmp_path)
    assert result["test"]["exact_match"] > 0.9
    records = RunFolder(tmp_path).metrics()
    shares = np.array([list(record["shares"].values()) for record in records])
    np.testing.assert_allclose(np.sort(shares), [[0.05, 0.05, 0.05, 0.85]] * len(records))
    lengths = 1 + shares.argmax(axis=1)
    assert lengths[0] == 1 and np.mean(lengths[20:] >= 3) > 0.7
    examples = np.diff([0, *(record["examples_seen"] for record in records)])
    assert examples[lengths == 1].min() > 1.5 * examples[lengths == 4].max()  # Short ones fit more.


@pytest.mark.parametrize("stop", [20, 23])
def test_adaptive_resumes_exactly(tmp_path, monkeypatch, stop):
    config = resolve(lte.load_config("program:smoke", ADAPTIVE))
    train_runs([Run(config, tmp_path / "whole")], Hooks())
    monkeypatch.setattr("lte.training.team._CALL_SECONDS", 0)  # One step at a time.
    run = Run(config, tmp_path / "parts")
    train_runs([run], Hooks(lambda: run.progress.step == stop))
    assert run.folder.result() is None
    train_runs([Run(config, tmp_path / "parts")], Hooks())
    assert_same_run(tmp_path / "whole", tmp_path / "parts")


def test_adaptive_stacks_beside_runs_that_ask_less(tmp_path):
    tiny = {"model.hidden_size": 8, "model.num_layers": 1, "train.batch_size": 4}
    tiny |= {"train.check_every": 5, "train.max_steps": 15, "task.length": 3}
    tiny |= {"eval.validation_examples": 32, "eval.test_examples": 32}
    configs = [resolve(lte.load_config("memorize", tiny | more)) for more in ({}, ADAPTIVE)]
    stacked = [Run(config, tmp_path / f"stacked{i}") for i, config in enumerate(configs)]
    train_runs(stacked, Hooks(), width=2)
    for index, run in enumerate(stacked):
        train_runs([alone := Run(run.config, tmp_path / f"alone{index}")], Hooks())
        slopes = [(r.progress.curriculum or {"slopes": []})["slopes"] for r in (run, alone)]
        assert len(slopes[0]) == 3 * index
        np.testing.assert_allclose(*slopes, atol=1e-6)
        one, other = (final_arrays(r.folder.path)["params-output"] for r in (run, alone))
        np.testing.assert_allclose(one, other, atol=1e-4)


def test_progress_stored_without_slopes_opens():
    stored = {"step": 10, "examples": 90, "seconds": 1.0, "level": 1, "history": [0.5]}
    assert Progress.from_json(stored) == Progress(10, 90, 1.0, 1, history=(0.5,))
