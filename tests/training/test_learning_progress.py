import numpy as np
import pytest

import lte
from lte.config import resolve
from lte.data.sampling import Examples
from lte.evaluation.decode import Answers, Questions
from lte.store.run_folder import RunFolder
from lte.training import learning_progress, loop
from lte.training.run import Run
from lte.training.schedule import Progress
from tests.helpers import assert_same_run, final_arrays

ADAPTIVE = {"curriculum.strategy": "adaptive"}


def test_skill_is_the_mean_probability_of_whole_answers_without_their_padding():
    probes = Examples(None, None, np.array([1, 2, 2]), np.array([2, 1, 1]))
    loss = -np.log([[0.5, 0.5, 0.01], [0.2, 0.01, 0.01], [1, 0.8, 0.5]]).T
    reply = Questions(None, None, loss, np.array([2, 1, 3])), Answers(None, None, None, loss)
    skills = learning_progress.measure([probes], [reply], lte.Difficulty(2, 2))
    np.testing.assert_allclose(skills.reshape(2, 2), [[0, 0.25], [0.3, 0]])


def test_a_slope_fades_once_its_skill_stops_changing():
    progress = Progress()
    for skills in ([0.9, 0.0], [0.9, 0.1], [0.9, 0.3], [0.9, 0.6]):
        progress = learning_progress.after_probing(progress, np.array(skills))
    assert progress.slopes == pytest.approx((0.0926, 0.1467), abs=1e-4)


def test_adaptive_moves_from_easy_to_hard_and_learns(tmp_path):
    overrides = {"task.length": 4, "model.hidden_size": 32, "train.max_steps": 600}
    overrides |= {"train.window": 30, "train.batch_size": 16, "train.learning_rate": 0.01}
    result = lte.train(lte.load_config("memorize:smoke", overrides | ADAPTIVE), tmp_path)
    assert result["test"]["exact_match"] > 0.9
    records = RunFolder(tmp_path).metrics()
    shares = np.array([list(record["shares"].values()) for record in records])
    assert shares[1, 0] > 0.5 and shares[20:, 0].mean() < 0.25 < shares[20:, 3].mean()
    examples = np.diff([0, *(record["examples_seen"] for record in records)])
    assert examples[1] > 1.2 * examples[0]  # The shares were followed: more short examples fit.


@pytest.mark.parametrize("stop", [20, 23])
def test_adaptive_resumes_exactly(tmp_path, monkeypatch, stop):
    config = resolve(lte.load_config("program:smoke", ADAPTIVE))
    loop.train_stack([Run(config, tmp_path / "whole")], loop.Watcher())
    monkeypatch.setattr(loop, "_DISPATCH_SECONDS", 0)  # One step at a time.
    run = Run(config, tmp_path / "parts")
    loop.train_stack([run], loop.Watcher(lambda: run.progress.step == stop))
    assert run.folder.result() is None
    loop.train_stack([Run(config, tmp_path / "parts")], loop.Watcher())
    assert_same_run(tmp_path / "whole", tmp_path / "parts")


def test_adaptive_stacks_beside_runs_that_ask_less(tmp_path):
    tiny = {"model.hidden_size": 8, "model.num_layers": 1, "train.batch_size": 4}
    tiny |= {"train.check_every": 5, "train.max_steps": 10, "task.length": 3}
    tiny |= {"eval.validation_examples": 32, "eval.test_examples": 32}
    configs = [resolve(lte.load_config("memorize", tiny | more)) for more in ({}, ADAPTIVE)]
    stacked = [Run(config, tmp_path / f"stacked{i}") for i, config in enumerate(configs)]
    loop.train_stack(stacked, loop.Watcher(), width=2)
    for index, run in enumerate(stacked):
        loop.train_stack([alone := Run(run.config, tmp_path / f"alone{index}")], loop.Watcher())
        assert len(run.progress.slopes) == 3 * index
        np.testing.assert_allclose(run.progress.slopes, alone.progress.slopes, atol=1e-6)
        one, other = (final_arrays(r.folder.path)["params-output"] for r in (run, alone))
        np.testing.assert_allclose(one, other, atol=1e-4)


def test_progress_stored_without_slopes_opens():
    stored = {"step": 10, "examples": 90, "seconds": 1.0, "level": 1, "history": [0.5]}
    assert Progress.from_json(stored) == Progress(10, 90, 1.0, 1, history=(0.5,))
