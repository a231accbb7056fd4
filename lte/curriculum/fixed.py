"""The paper's four strategies."""

import numpy as np

from lte.tasks import Difficulty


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
