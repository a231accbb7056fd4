import numpy as np
import pytest

from lte import UserError, curriculum, load_config
from lte.config import resolve
from lte.tasks import Difficulty
from lte.training.run import Run
from lte.training.train import Hooks, train_runs

TARGET, LEVEL = Difficulty(3, 2), Difficulty(2, 1)


@pytest.mark.parametrize(
    "name, expected",
    [
        ("baseline", [[0, 0], [0, 0], [0, 1]]),
        ("naive", [[0, 0], [1, 0], [0, 0]]),
        ("mix", np.full((3, 2), 1 / 6)),
        ("combined", np.full((3, 2), 0.2 / 6) + [[0, 0], [0.8, 0], [0, 0]]),
    ],
)
def test_probabilities(name, expected):
    np.testing.assert_allclose(curriculum.probabilities(name, LEVEL, TARGET, 0.2), expected)


def test_length_rises_first_and_restarts_with_each_nesting():
    levels = [curriculum.difficulty_at(i, TARGET) for i in range(curriculum.num_levels(TARGET))]
    assert levels == [(1, 1), (2, 1), (3, 1), (1, 2), (2, 2), (3, 2)]


def test_in_the_length_order_nesting_is_the_targets_throughout():
    count = curriculum.num_levels(TARGET, "length")
    levels = [curriculum.difficulty_at(i, TARGET, "length") for i in range(count)]
    assert levels == [(1, 2), (2, 2), (3, 2)]


def test_a_strategy_with_bad_weights_is_named():
    curriculum.register_curriculum("flat", lambda level, target, mix_fraction: np.ones(3))
    with pytest.raises(UserError, match=r"'flat' must return .* shape \(3, 2\)"):
        curriculum.probabilities("flat", LEVEL, TARGET, 0.2)


def test_a_strategy_is_asked_once_for_a_block(tmp_path, monkeypatch):
    monkeypatch.setattr("lte.training.team._CALL_SECONDS", 0)  # One step at a time.
    rng, asked = np.random.default_rng(0), []
    curriculum.register_curriculum("random", lambda *a: asked.append(1) or rng.random(a[1]))
    run = Run(resolve(load_config("program:smoke", {"curriculum.strategy": "random"})), tmp_path)
    train_runs([run], Hooks(on_start=lambda run: asked.clear()))
    assert (run.progress.step, len(asked)) == (40, 3)  # After the first block's, at the start.
