"""Curricula: how often training draws each difficulty, given the current level and the target."""

from collections.abc import Callable

import numpy as np

from lte.errors import UserError, unknown
from lte.tasks import Difficulty

# (level, target, mix_fraction) -> weights, indexed [length - 1, nesting - 1].
Strategy = Callable[[Difficulty, Difficulty, float], np.ndarray]


def only(difficulty: Difficulty, target: Difficulty | None = None) -> np.ndarray:
    """Weights, as large as the target, that draw nothing but one difficulty."""
    weights = np.zeros(target or difficulty)
    weights[difficulty.length - 1, difficulty.nesting - 1] = 1
    return weights


def baseline(level: Difficulty, target: Difficulty, mix_fraction: float) -> np.ndarray:
    return only(target)


def naive(level: Difficulty, target: Difficulty, mix_fraction: float) -> np.ndarray:
    return only(level, target)


def mix(level: Difficulty, target: Difficulty, mix_fraction: float) -> np.ndarray:
    return np.full(target, 1 / (target.length * target.nesting))


def combined(level: Difficulty, target: Difficulty, mix_fraction: float) -> np.ndarray:
    arguments = level, target, mix_fraction
    return mix_fraction * mix(*arguments) + (1 - mix_fraction) * naive(*arguments)


def adaptive(level: Difficulty, target: Difficulty, mix_fraction: float) -> np.ndarray:
    """`combined`, at the level that `training.learning_progress` picks, up or down."""
    return combined(level, target, mix_fraction)


STRATEGIES: dict[str, Strategy] = {
    strategy.__name__: strategy for strategy in (baseline, naive, mix, combined, adaptive)
}


def register_curriculum(name: str, strategy: Strategy) -> None:
    """Makes a strategy available as `curriculum.strategy`."""
    STRATEGIES[name] = strategy


def is_adaptive(name: str) -> bool:
    """Not so for a user's own strategy that has taken the name."""
    return STRATEGIES.get(name) is adaptive


def probabilities(
    name: str, level: Difficulty, target: Difficulty, mix_fraction: float
) -> np.ndarray:
    """The named strategy's weights, checked and scaled to sum to one."""
    if name not in STRATEGIES:
        raise unknown("strategy", name, STRATEGIES)
    weights = np.asarray(STRATEGIES[name](level, target, mix_fraction), float)
    if weights.shape != target or (weights < 0).any() or not 0 < weights.sum() < np.inf:
        raise UserError(
            f"strategy {name!r} must return non-negative weights of shape {tuple(target)}, "
            "not all zero"
        )
    return weights / weights.sum()


def num_levels(target: Difficulty) -> int:
    return target.length * target.nesting


def difficulty_at(level: int, target: Difficulty) -> Difficulty:
    """Level 0 is (1, 1). Length rises to the target's, then returns to 1 as nesting rises."""
    nesting, length = divmod(level, target.length)
    return Difficulty(length + 1, nesting + 1)


def level_of(length: np.ndarray, nesting: np.ndarray, target: Difficulty) -> np.ndarray:
    """The inverse of `difficulty_at`, for many difficulties at once."""
    return (nesting - 1) * target.length + length - 1
