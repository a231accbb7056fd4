import numpy as np
import pytest

from lte import UserError, curriculum
from lte.tasks import Difficulty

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


def test_a_strategy_with_bad_weights_is_named():
    curriculum.register_curriculum("flat", lambda level, target, mix_fraction: np.ones(3))
    with pytest.raises(UserError, match=r"'flat' must return .* shape \(3, 2\)"):
        curriculum.probabilities("flat", LEVEL, TARGET, 0.2)


def test_a_users_own_strategy_may_be_called_adaptive():
    assert curriculum.is_adaptive("adaptive")
    curriculum.register_curriculum("adaptive", curriculum.naive)
    assert not curriculum.is_adaptive("adaptive")
